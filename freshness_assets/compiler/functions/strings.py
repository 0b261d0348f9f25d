"""Joining, cutting, searching and changing strings. Positions count characters from 1."""

from collections.abc import Callable
from typing import LiteralString

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.expressions import build, converted, derived, each, fail
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import define, function
from freshness_assets.compiler.scalars.signatures import ANY, known, many, one_of, optional
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import joined, literal, sql
from freshness_assets.problems import DefinitionError

TEXT_OR_BYTES = one_of(t.STRING, t.BINARY)
_TEXTS = t.ArrayType(t.STRING)
_TWO = [t.STRING, t.STRING]
_SPACE = constant(" ")
_OWN_TITLE_CASE = "ßǆǉǌǳﬀﬁﬂﬃﬄﬅﬆ"

define("contains", _TWO, t.BOOLEAN, "contains({}, {})")
define("startswith", _TWO, t.BOOLEAN, "starts_with({}, {})")
define("endswith", _TWO, t.BOOLEAN, "ends_with({}, {})")
define("ascii", [t.STRING], t.INT, "ascii({})")
define(
    "chr char",
    [t.BIGINT],
    t.STRING,
    "CASE WHEN {0} < 0 THEN '' ELSE chr(CAST({0} % 256 AS INTEGER)) END",
)
define("repeat", [t.STRING, t.INT], t.STRING, "repeat({}, {})")
define("space", [t.INT], t.STRING, "repeat(' ', {})")
define("translate", [t.STRING] * 3, t.STRING, "translate({}, {}, {})")
define("quote", [t.STRING], t.STRING, "'''' || replace({}, '''', '\\''') || ''''")
define(
    "find_in_set",
    _TWO,
    t.INT,
    "CASE WHEN {0} || {1} IS NOT NULL "
    "THEN coalesce(list_position(string_split({1}, ','), {0}), 0) END",
)
define(
    "substring_index",
    [t.STRING, t.STRING, t.INT],
    t.STRING,
    "CASE WHEN {0} || {1} || {2} IS NULL THEN NULL WHEN {1} = '' OR {2} = 0 THEN '' "
    "WHEN {2} > 0 THEN concat_ws({1}, string_split({0}, {1})[:{2}]) "
    "ELSE invoke(lambda p: concat_ws({1}, p[greatest(len(p) + {2} + 1, 1):]), "
    "string_split({0}, {1})) END",
)
define(
    "luhn_check",
    [t.STRING],
    t.BOOLEAN,
    "regexp_full_match({0}, '[0-9]+') AND list_sum(list_transform(string_split(reverse({0}), ''), "
    "lambda d, i: ascii(if(i % 2 = 0, translate(d, '123456789', '246813579'), d)) - 48)) % 10 = 0",
)
define(
    "soundex",
    [t.STRING],
    t.STRING,
    "CASE WHEN NOT regexp_matches({0}, '^[A-Za-z]') THEN {0} ELSE invoke(lambda codes: "
    "upper({0}[1]) || rpad(replace(concat_ws('', list_filter(codes, "
    "lambda c, i: i > 1 AND c <> codes[i - 1])), '0', ''), 3, '0'), string_split(translate("
    "upper({0}[1]) || translate(upper(regexp_replace({0}[2:], '[^A-Za-z]', 'A', 'g')), 'HW', ''), "
    "'ABCDEFGHIJKLMNOPQRSTUVWXYZ', '01230120022455012623010202'), '')) END",
)


@function("concat ||", many(ANY))
def concat(*values: Scalar) -> Scalar:
    if any(isinstance(value.type, t.ArrayType) for value in values):
        parts = unify(values)
    elif values and all(value.type == t.BINARY for value in values):
        parts = list(values)
    else:
        parts = [cast(value, t.STRING) for value in values] or [constant("")]
    text = sql("({})", joined((part.sql for part in parts), " || "))
    return derived(text, parts[0].type, parts)


@function("concat_ws", t.STRING, many(one_of(t.STRING, _TEXTS)))
def _concat_ws(separator: Scalar, *values: Scalar) -> Scalar:
    return build(t.STRING, "concat_ws({}, {})", separator, values or "")


@function("elt", t.INT, TEXT_OR_BYTES, many(TEXT_OR_BYTES))
def _elt(index: Scalar, *given: Scalar) -> Scalar:
    result = t.BINARY if all(value.type == t.BINARY for value in given) else t.STRING
    values = [cast(value, result) for value in given]
    template = "CASE WHEN {0} < 1 OR {0} > {1} THEN {2} ELSE [{3}][{0}] END"
    return build(result, template, index, len(values), fail("elt has no value ", index), values)


@function("length len char_length character_length", TEXT_OR_BYTES)
def length(value: Scalar) -> Scalar:
    return converted(t.INT, "length({})" if value.type == t.STRING else "octet_length({})", value)


@function("octet_length", TEXT_OR_BYTES)
def _octet_length(value: Scalar) -> Scalar:
    return length(cast(value, t.BINARY))


@function("bit_length", TEXT_OR_BYTES)
def _bit_length(value: Scalar) -> Scalar:
    return build(t.INT, "{} * 8", _octet_length(value))


@function("upper ucase", t.STRING)
def upper(text: Scalar) -> Scalar:
    """Java spells out the letters that have no single capital."""
    spelt = text
    for letter in "ßŉǰΐΰﬀﬁﬂﬃﬄﬅﬆ":
        spelt = build(t.STRING, "replace({}, {}, {})", spelt, letter, letter.upper())
    template = "upper(CASE WHEN strlen({0}) = length({0}) THEN {0} ELSE {1} END)"
    return build(t.STRING, template, text, spelt)


@function("lower lcase", t.STRING)
def lower(text: Scalar) -> Scalar:
    """A capital sigma that ends a word, and a dotted capital I, have their own small forms."""
    template = (
        "lower(CASE WHEN strlen({0}) = length({0}) THEN {0} ELSE "
        "regexp_replace(replace({0}, 'İ', {1}), '(\\pL)Σ(\\PL|$)', '\\1ς\\2', 'g') END)"
    )
    return build(t.STRING, template, text, "İ".lower())


@function("initcap", t.STRING)
def _initcap(text: Scalar) -> Scalar:
    words = build(_TEXTS, "string_split({}, ' ')", lower(text))
    template = "coalesce({1}[list_position({2}, {0}[1])], upper({0}[1])) || {0}[2:]"
    titles, letters = literal([c.title() for c in _OWN_TITLE_CASE]), literal([*_OWN_TITLE_CASE])
    capitalised = each(words, lambda word: build(t.STRING, template, word, titles, letters))
    return build(t.STRING, "replace(array_to_string({}, ' '), {}, 'İ')", capitalised, "I\u0307")


@function("reverse", ANY)
def _reverse(value: Scalar) -> Scalar:
    if isinstance(value.type, t.ArrayType):
        return build(value.type, "list_reverse({})", value)
    if value.type == t.BINARY:
        pairs = build(_TEXTS, "regexp_extract_all(hex({}), '..')", value)
        return build(t.BINARY, "unhex(array_to_string(list_reverse({}), ''))", pairs)
    # DuckDB would keep an accent behind its letter.
    template = (
        "CASE WHEN regexp_full_match({0}, '[ -~]*') THEN reverse({0}) "
        "ELSE array_to_string(list_reverse(string_split({0}, '')), '') END"
    )
    return build(t.STRING, template, cast(value, t.STRING))


@function("substring substr", TEXT_OR_BYTES, t.INT, optional(t.INT))
def substring(value: Scalar, start: Scalar, count: Scalar | None = None) -> Scalar:
    start = build(t.INT, "CASE WHEN {0} = 0 THEN 1 ELSE {0} END", start)
    count = build(t.INT, "CASE WHEN {0} < 0 THEN 0 ELSE {0} END", count or constant(2**31 - 1))
    if value.type == t.STRING:
        return build(t.STRING, "substring({}, {}, {})", value, start, count)
    template = (
        "unhex(substring(hex({0}), 2 * {1} - CAST({1} > 0 AS BIGINT), 2 * CAST({2} AS BIGINT)))"
    )
    return build(t.BINARY, template, value, start, count)


@function("left", TEXT_OR_BYTES, t.INT)
def _left(value: Scalar, count: Scalar) -> Scalar:
    return substring(value, constant(1), count)


@function("right", t.STRING, t.INT)
def _right(text: Scalar, count: Scalar) -> Scalar:
    return build(t.STRING, "right({0}, CASE WHEN {1} < 0 THEN 0 ELSE {1} END)", text, count)


@function("overlay", TEXT_OR_BYTES, TEXT_OR_BYTES, t.INT, optional(t.INT))
def _overlay(value: Scalar, inserted: Scalar, start: Scalar, count: Scalar | None = None) -> Scalar:
    template = "{0} + CASE WHEN {1} < 0 THEN {2} ELSE {1} END"
    end = build(t.INT, template, start, count or constant(-1), length(inserted))
    return concat(_left(value, build(t.INT, "{} - 1", start)), inserted, substring(value, end))


@function("replace", t.STRING, t.STRING, optional(t.STRING))
def _replace(text: Scalar, old: Scalar, new: Scalar | None = None) -> Scalar:
    return build(t.STRING, "replace({}, {}, {})", text, old, new or "")


@function("split_part", t.STRING, t.STRING, t.INT)
def _split_part(text: Scalar, separator: Scalar, index: Scalar) -> Scalar:
    template = (
        "CASE WHEN {0} IS NULL OR {1} IS NULL OR {2} IS NULL THEN NULL WHEN {2} = 0 THEN {3} "
        "WHEN {1} = '' THEN if(abs({2}) = 1, {0}, '') ELSE split_part({0}, {1}, {2}) END"
    )
    return build(t.STRING, template, text, separator, index, fail("split_part counts from 1."))


@function("instr", t.STRING, t.STRING)
def _instr(text: Scalar, sought: Scalar) -> Scalar:
    return converted(t.INT, "strpos({}, {})", text, sought)


@function("locate position charindex", t.STRING, t.STRING, optional(t.INT))
def _locate(sought: Scalar, text: Scalar, start: Scalar | None = None) -> Scalar:
    if start is None:
        return _instr(text, sought)
    template = (
        "CASE WHEN {2} IS NULL THEN 0 WHEN {0} IS NULL OR {1} IS NULL THEN NULL "
        "WHEN {2} < 1 THEN 0 WHEN {0} = '' THEN 1 "
        "ELSE coalesce(nullif(strpos(substring({1}, {2}), {0}), 0) + {2} - 1, 0) END"
    )
    return converted(t.INT, template, sought, text, start)


def _trimming(template: LiteralString) -> Callable[..., Scalar]:
    """With two arguments, the characters to remove come first."""
    return lambda *given: build(t.STRING, template, given[-1], [_SPACE, *given][-2])


function("trim", t.STRING, optional(t.STRING))(_trimming("trim({}, {})"))
function("ltrim", t.STRING, optional(t.STRING))(_trimming("ltrim({}, {})"))
function("rtrim", t.STRING, optional(t.STRING))(_trimming("rtrim({}, {})"))


@function("btrim", t.STRING, optional(t.STRING))
def _btrim(text: Scalar, characters: Scalar = _SPACE) -> Scalar:
    return build(t.STRING, "trim({}, {})", text, characters)


def _padding(template: LiteralString) -> Callable[..., Scalar]:
    def body(value: Scalar, width: Scalar, filler: Scalar | None = None) -> Scalar:
        if value.type == t.BINARY and (filler is None or filler.type == t.BINARY):
            digits = (build(t.STRING, "hex({})", v) for v in (value, filler or constant(b"\0")))
            doubled = build(t.INT, "{} * 2", width)
            return build(t.BINARY, "unhex({})", body(next(digits), doubled, next(digits)))
        text, fill = cast(value, t.STRING), cast(filler or _SPACE, t.STRING)
        padded = build(t.STRING, template, text, width, fill)
        return build(t.STRING, "if({} = '', {}, {})", fill, _left(text, width), padded)

    return body


function("lpad", TEXT_OR_BYTES, t.INT, optional(TEXT_OR_BYTES))(_padding("lpad({}, {}, {})"))
function("rpad", TEXT_OR_BYTES, t.INT, optional(TEXT_OR_BYTES))(_padding("rpad({}, {}, {})"))


@function("levenshtein", t.STRING, t.STRING, optional(t.INT))
def _levenshtein(left: Scalar, right: Scalar, limit: Scalar | None = None) -> Scalar:
    """DuckDB counts bytes, so other text is first respelt with one byte to a character."""
    template = (
        "CASE WHEN strlen({0} || {1}) = length({0} || {1}) THEN levenshtein({0}, {1}) ELSE "
        "invoke(lambda used: invoke(lambda codes: CASE WHEN length(used) > 127 THEN {2} ELSE "
        "levenshtein(translate({0}, used, codes), translate({1}, used, codes)) END, {3}), "
        "array_to_string(list_sort(list_distinct(string_split({0} || {1}, ''))), '')) END"
    )
    failure = fail("levenshtein compares texts of at most 127 different characters.")
    distance = converted(t.INT, template, left, right, failure, "".join(map(chr, range(1, 128))))
    if limit is None:
        return distance
    return build(t.INT, "CASE WHEN {0} > {1} THEN -1 WHEN {0} <= {1} THEN {0} END", distance, limit)


@function("mask", t.STRING, *[optional(known(t.STRING))] * 4)
def _mask(text: Scalar, *given: str | None) -> Scalar:
    """The masks of capitals, small letters, digits and the rest; NULL keeps a character."""
    if any(mask is not None and len(mask) != 1 for mask in given):
        raise DefinitionError("Each mask must be one character, or NULL.")
    masks = [constant(mask, t.STRING) for mask in (*given, *("X", "x", "n", None)[len(given) :])]
    template = (
        "coalesce(CASE WHEN regexp_matches({0}, '\\p{{Lu}}') THEN {1} "
        "WHEN regexp_matches({0}, '\\p{{Ll}}') THEN {2} "
        "WHEN regexp_matches({0}, '\\p{{Nd}}') THEN {3} WHEN {0} <> '' THEN {4} END, {0})"
    )
    letters = build(_TEXTS, "string_split({}, '')", text)
    masked = each(letters, lambda letter: build(t.STRING, template, letter, *masks))
    return build(t.STRING, "array_to_string({}, '')", masked)
