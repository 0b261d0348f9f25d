"""Picking values out of JSON text: `col:path`, `get_json_object` and their like.

Inside this family, a piece of JSON is a scalar of type VARIANT, which DuckDB holds as JSON.
"""

import json
import re
from collections.abc import Callable, Sequence
from itertools import takewhile

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.expressions import (
    build,
    converted,
    derived,
    each,
    fail,
    share,
)
from freshness_assets.compiler.scalars.fallbacks import Fallback
from freshness_assets.compiler.scalars.kinds import uncollated
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import exactly
from freshness_assets.compiler.tree import PathStep
from freshness_assets.definitions import types as t
from freshness_assets.duck.json_numbers import masked, unmasked
from freshness_assets.duck.text import sql
from freshness_assets.duck.variant_tags import escaped
from freshness_assets.problems import DefinitionError

PIECES = t.ArrayType(t.VARIANT)
STRING_PATTERN = r'"((?:[^"\\]|\\.)*)"'

_EITHER_QUOTE = STRING_PATTERN + r"""|'((?:[^'"\\]|\\.)*)'"""
# What DuckDB would take and Spark does not, without named numbers and with them.
_NOT_JSON = (r",\s*[\]}]|(?:^|[\[:,\s-])(?i:nan|inf)", r",\s*[\]}]|[\[:,\s-](?:nan|inf)")
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\['([^']*)'\]|\["([^"]*)"\]|\[\*\]""")
_START = Fallback("json_text", "json_start", (t.STRING,), t.STRING)
_JAVA_DOUBLES = Fallback("json_text", "java_doubles", (t.STRING,), t.STRING)
_ODD_DOUBLE = r"[\[:,]-?(?:\d{8,}\.\d|0\.000|[\d.]+[eE]|NaN|Infinity)"
_PLAIN_STEP = r"\.[^.\[*]+|\[\d+\]"
_PLAIN_PATH = rf"\$({_PLAIN_STEP})*"


def strict_document(text: Scalar, named_numbers: bool = False) -> Scalar:
    """The text as JSON, or NULL. Only with `named_numbers` may it hold NaN or Infinity."""
    template = (
        "CASE WHEN regexp_matches({0}, {1}) "
        "AND regexp_matches(regexp_replace({0}, {2}, '0', 'g'), {1}) THEN NULL "
        "ELSE TRY_CAST({0} AS JSON) END"
    )
    return build(t.VARIANT, template, text, _NOT_JSON[named_numbers], STRING_PATTERN)


def leading_document(text: Scalar, named_numbers: bool = False) -> Scalar:
    """For a text that is not JSON as a whole: Spark reads one value, and ignores what follows.

    The call to Python is written once. DuckDB would compute a repeated one for every row.
    """
    start = strict_document(Scalar(sql("json_start"), t.STRING), named_numbers)
    return build(t.VARIANT, "invoke(lambda json_start: {}, {})", start, _START(text))


def document(text: Scalar, named_numbers: bool = False) -> Scalar:
    """Except in `parse_json`, Spark also takes strings in single quotes."""

    def either(shared: Scalar) -> Scalar:
        requoted = build(
            t.STRING, "regexp_replace({}, {}, {}, 'g')", shared, _EITHER_QUOTE, r'"\1\2"'
        )
        readings = [strict_document(given, named_numbers) for given in (shared, requoted)]
        return build(
            t.VARIANT, "coalesce({}, {})", readings, leading_document(shared, named_numbers)
        )

    return share(either, text)


def loose_document(text: Scalar) -> Scalar:
    """`get_json_object` and `json_tuple` also take a raw tab or line break inside a string."""
    template = (
        "array_to_string(list_transform(regexp_extract_all({}, {}), lambda piece: if("
        "starts_with(piece, '\"'), replace(replace(replace(piece, chr(9), '\\t'), chr(10), '\\n'),"
        " chr(13), '\\r'), piece)), '')"
    )

    def either(shared: Scalar) -> Scalar:
        escaped = build(t.STRING, template, shared, f'(?s){STRING_PATTERN}|[^"]+|"')
        return build(t.VARIANT, "coalesce({}, {})", document(shared), strict_document(escaped))

    return share(either, text)


def with_exact_numbers(step: Callable[[Scalar], Scalar], variant: Scalar) -> Scalar:
    """`step(variant)` without rounding its decimals. The step gives text, a piece or pieces."""
    found = step(with_masked_numbers(variant))
    return each(found, unmasked_piece) if found.type == PIECES else unmasked_piece(found)


def with_masked_numbers(piece: Scalar) -> Scalar:
    return share(lambda json: derived(masked(json.sql), t.VARIANT, [json]), piece)


def unmasked_piece(piece: Scalar) -> Scalar:
    text = share(lambda json: derived(unmasked(json.sql), t.STRING, [json]), piece)
    return converted(piece.type, "{}", text)


def escaped_piece(piece: Scalar) -> Scalar:
    """A piece of the user's JSON as a VARIANT, in which no string is taken for a tagged value."""
    return derived(escaped(piece.sql), t.VARIANT, [piece])


def as_text(piece: Scalar) -> Scalar:
    """A string without its quotes, NULL for null, and anything else as JSON."""

    def text(shared: Scalar) -> Scalar:
        number = cast(converted(t.DOUBLE, "{}", shared), t.STRING)
        template = (
            "CASE WHEN regexp_matches({0}, '^-?[0-9]+[.eE]') THEN {1}"
            " WHEN starts_with({0}, '[') OR starts_with({0}, '{{') THEN {2}"
            " ELSE json_extract_string({0}, '$') END"
        )
        nested = _as_java_writes(build(t.STRING, "json_extract_string({}, '$')", shared))
        return build(t.STRING, template, shared, number, nested)

    return share(text, piece)


def _as_java_writes(nested: Scalar) -> Scalar:
    template = "CASE WHEN regexp_matches({0}, {1}) THEN {2} ELSE {0} END"
    return share(lambda n: build(t.STRING, template, n, _ODD_DOUBLE, _JAVA_DOUBLES(n)), nested)


def at_last_key(piece: Scalar, key: Scalar) -> Scalar:
    """Of a repeated key, `json_tuple` takes the last value that is not null."""
    template = "list_filter({}, lambda e: CAST(e AS VARCHAR) <> 'null')[-1]"
    last = build(t.VARIANT, template, all_at_key(piece, key))
    return unless_repeated(piece, at_key(piece, key), last)


def all_at_key(piece: Scalar, key: Scalar) -> Scalar:
    template = (
        "list_where(json_extract({0}, '$.*'),"
        " list_transform(json_keys({0}), lambda k: k IS NOT DISTINCT FROM {1}))"
    )
    return build(PIECES, template, piece, key)


def unless_repeated(piece: Scalar, usual: Scalar, otherwise: Scalar) -> Scalar:
    """`usual`, unless the piece is an object that has a key twice."""
    template = "CASE WHEN list_unique({0}) < len({0}) THEN {1} ELSE {2} END"
    keys = build(t.ArrayType(t.STRING), "json_keys({})", piece)
    return build(usual.type, template, keys, otherwise, usual)


def at_key(piece: Scalar, key: Scalar) -> Scalar:
    if key.constant and isinstance(key.constant.value, str):
        return at_path(piece, [PathStep(key.constant.value)])
    template = "json_extract({0}, '$.*')[list_position(json_keys({0}), {1})]"
    return build(t.VARIANT, template, piece, key)


def at_path(piece: Scalar, steps: Sequence[PathStep]) -> Scalar:
    """Keys must match exactly. With `[*]`, the result is an array of all the matches."""
    many = any(step.key is None for step in steps)
    path = "$" + "".join(map(_spelled, steps))
    return build(PIECES if many else t.VARIANT, "json_extract({}, {})", piece, path)


def parse_path(path: str) -> list[PathStep] | None:
    if not path.startswith("$") or _STEP.sub("", path[1:]):
        return None
    return [
        PathStep(int(found[2]) if found[2] else found[found.lastindex] if found.lastindex else None)
        for found in _STEP.finditer(path, 1)
    ]


def at_computed_path(piece: Scalar, path: Scalar) -> Scalar:
    """For a path that differs from row to row."""
    return build(
        t.VARIANT,
        "CASE WHEN regexp_full_match({1}, {2})"
        " THEN json_extract({0}, regexp_replace({1}, '\\.([^.\\[]+)', '.\"\\1\"', 'g'))"
        " WHEN starts_with({1}, '$') THEN {3} END",
        piece,
        path,
        _PLAIN_PATH,
        fail("A computed JSON path can hold only .key and [index], unlike ", path),
    )


def extract(value: Scalar, steps: Sequence[PathStep]) -> Scalar:
    """`value:path`: a VARIANT of a VARIANT, and a string of a string."""
    if value.type == t.VARIANT:
        if any(step.key is None for step in steps):
            raise DefinitionError("[*] does not apply to a VARIANT.\nUse variant_explode.")
        return with_exact_numbers(lambda variant: at_path(variant, steps), value)
    if uncollated(value.type) != t.STRING:
        raise DefinitionError(
            f"A :path needs a STRING or a VARIANT, not {str(value.type).upper()}.\n"
            "A struct's field follows a dot."
        )
    return as_text(_followed(document(cast(value, t.STRING), named_numbers=True), steps))


@function("get_json_object", t.STRING, t.STRING)
def _get_json_object(text: Scalar, path: Scalar) -> Scalar:
    if path.constant is None:
        return as_text(share(_first_at_computed_path, loose_document(text), path))
    steps = parse_path(str(path.constant.value))
    if steps is None or PathStep("*") in steps:
        return constant(None, t.STRING)
    wildcards = sum(step.key is None for step in steps)
    if wildcards > 1:
        raise DefinitionError("get_json_object takes one [*] at most.\nUse from_json.")
    if not wildcards:
        return as_text(_first_match(loose_document(text), steps))
    star = steps.index(PathStep(None))
    array = _first_match(loose_document(text), steps[:star])
    found = each(at_path(array, [PathStep(None)]), lambda e: _first_match(e, steps[star + 1 :]))
    if steps[-1].key is not None:
        found = build(PIECES, "list_filter({}, lambda e: CAST(e AS VARCHAR) <> 'null')", found)
    template = (
        "CAST(CASE len({0}) WHEN 0 THEN NULL WHEN 1 THEN {0}[1] ELSE to_json({0}) END AS VARCHAR)"
    )
    return _as_java_writes(build(t.STRING, template, found))


def _first_match(piece: Scalar, steps: Sequence[PathStep]) -> Scalar:
    """`at_path`, except that of a repeated key it follows the first value that leads somewhere."""
    keys = [step.key for step in steps if isinstance(step.key, str)]
    if not keys:
        return at_path(piece, steps) if steps else piece
    written = [constant(f".{s.key}" if isinstance(s.key, str) else _spelled(s)) for s in steps]
    quoted = [constant(json.dumps(key, ensure_ascii=False)) for key in keys]

    def first(shared: Scalar) -> Scalar:
        template = "len(string_split({}, {})) > 2"
        twice = [build(t.BOOLEAN, template, shared, key) for key in quoted]
        may_repeat = build(t.BOOLEAN, "list_bool_or([{}])", twice)
        listed = build(t.ArrayType(t.STRING), "[{}]", written)
        return _or_later_match(at_path(shared, steps), may_repeat, shared, listed)

    return share(first, piece)


def _first_at_computed_path(piece: Scalar, path: Scalar) -> Scalar:
    steps = build(t.ArrayType(t.STRING), "regexp_extract_all({}, {})", path, _PLAIN_STEP)
    is_path = build(t.BOOLEAN, "starts_with({}, '$')", path)
    return _or_later_match(at_computed_path(piece, path), is_path, piece, steps)


def _or_later_match(found: Scalar, may_repeat: Scalar, piece: Scalar, steps: Scalar) -> Scalar:
    """`steps` are texts such as `.key` and `[0]`."""
    template = (
        "CASE WHEN {0} <> 'null' THEN {0} WHEN {1} THEN coalesce(list_reduce({3},"
        " lambda pieces, step: flatten(list_transform(pieces, lambda p: CASE WHEN step[1] = '['"
        " THEN [json_extract(p, '$' || step)] ELSE list_transform(list_filter("
        "list_zip(json_keys(p), json_extract(p, '$.*')), lambda e: '.' || e[1] = step),"
        " lambda e: e[2]) END)), [{2}]).list_filter(lambda p: p <> 'null')[1], {0}) ELSE {0} END"
    )
    return build(t.VARIANT, template, found, may_repeat, piece, steps)


@function("json_array_length", exactly(t.STRING))
def _array_length(text: Scalar) -> Scalar:
    template = "CASE json_type({0}) WHEN 'ARRAY' THEN json_array_length({0}) END"
    return converted(t.INT, template, document(text))


@function("json_object_keys", exactly(t.STRING))
def _object_keys(text: Scalar) -> Scalar:
    template = "CASE json_type({0}) WHEN 'OBJECT' THEN json_keys({0}) END"
    return build(t.ArrayType(t.STRING), template, document(text))


def _followed(piece: Scalar, steps: Sequence[PathStep]) -> Scalar:
    single = list(takewhile(lambda step: step.key is not None, steps))
    for step in single:
        is_loose = isinstance(step.key, str) and not step.exact
        piece = _at_key_in_any_case(piece, step) if is_loose else at_path(piece, [step])
    if len(single) == len(steps):
        return piece

    def matches(array: Scalar) -> Scalar:
        rest = steps[len(single) + 1 :]
        found = each(at_path(array, [PathStep(None)]), lambda element: _followed(element, rest))
        return build(
            t.VARIANT, "CASE json_type({}) WHEN 'ARRAY' THEN to_json({}) END", array, found
        )

    return share(matches, piece)


def _at_key_in_any_case(piece: Scalar, step: PathStep) -> Scalar:
    return build(
        t.VARIANT,
        "coalesce(json_extract({0}, {1}), json_extract({0}, '$.*')"
        "[list_position(list_transform(json_keys({0}), lambda e: lower(e)), {2})])",
        piece,
        "$" + _spelled(step),
        str(step.key).lower(),
    )


def _spelled(step: PathStep) -> str:
    if isinstance(step.key, str):
        return '."' + step.key.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return "[*]" if step.key is None else f"[{step.key}]"
