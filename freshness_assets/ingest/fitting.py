"""The tests for whether a value that was read from text is all that the text says."""

from dataclasses import dataclass

from freshness_assets.compiler.scalars.kinds import is_numeric
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.ingest.inference.text_forms import (
    CODE_PATTERN,
    LIST_PATTERN,
    WHOLE_PATTERN,
    matches_pattern,
    trimmed,
)
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.text_values import (
    is_rounded,
)


@dataclass(frozen=True)
class Converted:
    """SQL for a converted value, and a test that is true where some of the original is lost.

    `mismatch` is None where nothing can be lost.
    """

    value: Sql
    mismatch: Sql | None = None


@dataclass(frozen=True)
class TextRules:
    """How one column's text is read."""

    options: ReadOptions
    declared: bool
    """The user gave its type. Otherwise a code such as 007 is not taken for a number."""
    decimal_commas: bool
    """Whether 3,4 can be a number, and not only a list."""
    locale: Sql | None = None
    """Where it holds, 1,234 is a fraction and 01/02/2026 is in January."""
    value_tag: str | None = None
    """As in `RawScan`."""


def checked_value(
    text: Sql, value: Sql, target: t.DataType, rules: TextRules, may_be_code: bool
) -> Converted:
    """A value read from text. A fraction with too many digits is both rounded and rescued."""
    if is_numeric(target) and may_be_code and not rules.declared:
        lists = [] if rules.decimal_commas else [LIST_PATTERN, r"\d+,(\d\d?|\d{4,})"]
        no_number = matches_pattern(trimmed(text), "|".join([CODE_PATTERN, *lists]))
        value = sql("CASE WHEN NOT {} THEN {} END", no_number, value)
    if not is_numeric(target) or target in t.INTEGRAL:
        return Converted(value, is_lost(text, value))
    rounded = is_rounded(text, sql("number"), target)
    unfit = sql("regexp_full_match({}, {})", trimmed(text), literal(WHOLE_PATTERN))
    if target in t.FLOATING:
        unfit = sql("({} OR isinf(number) OR number = 0)", unfit)
    kept = sql("CASE WHEN {} AND {} THEN NULL ELSE number END", rounded, unfit)
    # DROPMALFORMED would drop the whole row for the sake of its last digits.
    drops = rules.options.mode == "DROPMALFORMED" and rules.declared
    lost = sql(
        "CASE WHEN number IS NULL THEN {} <> '' ELSE {} END",
        *(trimmed(text), sql("{} AND {}", rounded, unfit) if drops else rounded),
    )
    template = "invoke(lambda number: {}, {})"
    return Converted(sql(template, kept, value), sql(template, lost, value))


def from_base64(text: Sql) -> Converted:
    """JSON holds bytes so."""
    value = sql("TRY(from_base64({}))", text)
    return Converted(value, is_lost(text, value))


def is_lost(text: Sql, value: Sql) -> Sql:
    return sql("CASE WHEN {} IS NULL THEN {} <> '' END", value, trimmed(text))
