"""Regular expressions. DuckDB runs them wherever its answer is Java's."""

import re
from collections.abc import Callable
from typing import LiteralString

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build, converted, each, fail, share
from freshness_assets.compiler.scalars.fallbacks import Fallback
from freshness_assets.compiler.scalars.java_regex import (
    LINE_ENDS,
    compiled,
    replacement_parts,
    translate,
)
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import known, optional
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError

_TEXTS = t.ArrayType(t.STRING)
_GROUP = optional(known(t.INT))
_INSTR = Fallback("backtracking", "regexp_instr", (t.STRING, t.STRING), t.INT)
_EXTRACT_ALL = Fallback("backtracking", "regexp_extract_all", (t.STRING, t.STRING, t.INT), _TEXTS)
_REPLACE = Fallback("backtracking", "regexp_replace", (t.STRING,) * 3, t.STRING)
_SPLIT = Fallback("backtracking", "split", (t.STRING, t.STRING, t.INT), _TEXTS)
_DIFFERENCES: dict[str, LiteralString] = {
    r"\$": "contains({ends}, right('.' || {0}, 1))",
    r"\\[bB]": "strlen({0}) <> length({0})",
}
_NO_LIMIT = constant(-1)


@function("rlike regexp regexp_like", t.STRING, t.STRING)
def _rlike(text: Scalar, pattern: Scalar) -> Scalar:
    return _either(
        text,
        _re2(pattern),
        lambda given, re2: build(t.BOOLEAN, "regexp_matches({}, {})", given, re2),
        lambda given: build(t.BOOLEAN, "{} > 0", _INSTR(given, pattern)),
    )


@function("regexp_instr", t.STRING, t.STRING)
def _regexp_instr(text: Scalar, pattern: Scalar) -> Scalar:
    template = (
        "CASE WHEN NOT regexp_matches({0}, {1}) THEN 0 "
        "ELSE length(regexp_extract({0}, '^((?s:.*?))(?:' || {1} || ')', 1)) + 1 END"
    )
    return _either(
        text,
        _re2(pattern),
        lambda given, re2: converted(t.INT, template, given, re2),
        lambda given: _INSTR(given, pattern),
    )


@function("regexp_extract", t.STRING, t.STRING, _GROUP)
def _regexp_extract(text: Scalar, pattern: Scalar, group: int | None = 1) -> Scalar:
    if group is None:
        return constant(None, t.STRING)
    if failure := _missing_group(pattern, group):
        template = "CASE {} WHEN TRUE THEN {} WHEN FALSE THEN '' END"
        return build(t.STRING, template, _rlike(text, pattern), failure)
    first = "CASE WHEN len({0}) = 0 THEN '' ELSE {0}[1] END"
    return _either(
        text,
        _re2(pattern) if group <= 9 else None,
        lambda given, re2: build(t.STRING, "regexp_extract({}, {}, {})", given, re2, group),
        lambda given: build(t.STRING, first, _EXTRACT_ALL(given, pattern, constant(group))),
    )


@function("regexp_substr", t.STRING, t.STRING)
def _regexp_substr(text: Scalar, pattern: Scalar) -> Scalar:
    return build(t.STRING, "nullif({}, '')", _regexp_extract(text, pattern, 0))


@function("regexp_extract_all", t.STRING, t.STRING, _GROUP)
def _regexp_extract_all(text: Scalar, pattern: Scalar, group: int | None = 1) -> Scalar:
    if group is None:
        return constant(None, _TEXTS)
    if _missing_group(pattern, group):
        raise DefinitionError(f"The pattern has no group {group}.\nGroup 0 is the whole match.")

    def native(given: Scalar, re2: str) -> Scalar:
        found = build(_TEXTS, "regexp_extract_all({}, {}, {})", given, re2, group)
        return each(found, lambda part: build(t.STRING, "coalesce({}, '')", part))

    return _either(
        text,
        _re2(pattern, repeated=True),
        native,
        lambda given: _EXTRACT_ALL(given, pattern, constant(group)),
    )


@function("regexp_count", t.STRING, t.STRING)
def _regexp_count(text: Scalar, pattern: Scalar) -> Scalar:
    return converted(t.INT, "len({})", _regexp_extract_all(text, pattern, 0))


@function("regexp_replace", t.STRING, t.STRING, t.STRING, optional(known(t.INT)))
def _regexp_replace(text: Scalar, pattern: Scalar, new: Scalar, start: int | None = 1) -> Scalar:
    if start is None:
        return constant(None, t.STRING)
    if start != 1:
        if start < 1 or re.search(r"(?<!\[)\^|\\[AbB]|\(\?<", _text(pattern) or "^"):
            raise DefinitionError(
                "With a position, regexp_replace needs one from 1, "
                "and a constant pattern without ^, \\b or look-behind."
            )
        rest = _regexp_replace(build(t.STRING, "substring({}, {})", text, start), pattern, new)
        return build(t.STRING, "left({}, {}) || {}", text, start - 1, rest)
    rewrite = _rewrite(pattern, new)
    template = "regexp_replace({}, {}, {}, 'g')"
    return _either(
        text,
        None if rewrite is None else _re2(pattern, repeated=True),
        lambda given, re2: build(t.STRING, template, given, re2, rewrite or ""),
        lambda given: _REPLACE(given, pattern, new),
    )


@function("split", t.STRING, t.STRING, optional(t.INT))
def split(text: Scalar, pattern: Scalar, limit: Scalar = _NO_LIMIT) -> Scalar:
    written = _text(pattern)
    if written == "":
        template = (
            "CASE WHEN {1} > 0 AND {1} < length({0}) THEN list_append("
            "string_split({0}, '')[:{1} - 1], {0}[{1}:]) WHEN {1} IS NOT NULL "
            "THEN if({0} = '', [''], string_split({0}, '')) END"
        )
        return build(_TEXTS, template, text, limit)
    unlimited = limit.constant is not None and limit.constant.value in (0, -1)
    if unlimited and written and re.fullmatch(r"(?:[^][\\.$|(){}^?*+]|\\[^\w])+", written):
        return build(_TEXTS, "string_split({}, {})", text, re.sub(r"\\(.)", r"\1", written))
    anchored = re.search(r"(?<!\[)\^|\\A", written or "")
    return _either(
        text,
        _re2(pattern, repeated=True) if unlimited and not anchored else None,
        lambda given, re2: build(_TEXTS, "regexp_split_to_array({}, {})", given, re2),
        lambda given: _SPLIT(given, pattern, limit),
    )


def _either(
    text: Scalar,
    re2: str | None,
    native: Callable[[Scalar, str], Scalar],
    fallback: Callable[[Scalar], Scalar],
) -> Scalar:
    """Rows on which the engines differ take the fallback."""
    if re2 is None:
        return fallback(text)
    differing = [test for mark, test in _DIFFERENCES.items() if re.search(mark, re2)]
    if not differing:
        return native(text, re2)

    def choose(given: Scalar) -> Scalar:
        usual = native(given, re2)
        differs = build(t.BOOLEAN, " OR ".join(differing), given, ends=LINE_ENDS)
        template = "CASE WHEN {} THEN {} ELSE {} END"
        return build(usual.type, template, differs, fallback(given), usual)

    return share(choose, text)


def _text(value: Scalar) -> str | None:
    found = value.constant and value.constant.value
    return found if isinstance(found, str) else None


def _re2(pattern: Scalar, repeated: bool = False) -> str | None:
    """Where a pattern is searched for again and again, the engines differ on empty matches."""
    written = _text(pattern)
    if written is None:
        return None
    may_be_empty = compiled(written).search("") or re.search(r"\\[bB]", written)
    return None if repeated and may_be_empty else translate(written).re2


def _missing_group(pattern: Scalar, group: int) -> Scalar | None:
    written = _text(pattern)
    if written is None or 0 <= group <= compiled(written).groups:
        return None
    return fail(f"The pattern '{written}' has no group {group}. Group 0 is the whole match.")


def _rewrite(pattern: Scalar, replacement: Scalar) -> str | None:
    """The replacement as RE2 spells it, if it can."""
    written, new = _text(pattern), _text(replacement)
    if written is None or new is None:
        return None
    parts = replacement_parts(new, compiled(written))
    if any(isinstance(part, int) and part > 9 for part in parts):
        return None
    return "".join(f"\\{p}" if isinstance(p, int) else p.replace("\\", "\\\\") for p in parts)
