"""Compares one query's outcome with Spark's: its rows in any order, and its columns' types."""

import re

from benchmarks.golden.files import RecordedStatement
from benchmarks.golden.printing import printed
from benchmarks.golden.replaying import Replay
from freshness_assets.problems import FreshnessError

MATCHING = ("same", "both raise")
VERDICTS = (*MATCHING, "refused", "raw error", "different", "accepted", "skipped")

_BROKEN_TRANSLATION = re.compile(r"(?:Binder|Parser|Catalog|INTERNAL|Not implemented) Error: ")
_DUCKDBS_WORDS = re.compile(r"\b[A-Z][\w ]+ Error: ")
_FRACTIONAL = re.compile(r"-?\d+(?:(?:\.\d+)?[eE][-+]?\d+|\.\d+)")


def judge(query: RecordedStatement, replay: Replay) -> tuple[str, str]:
    """The verdict, and our rows or our message."""
    try:
        result = replay.run(query.sql)
    except FreshnessError as error:
        if (_BROKEN_TRANSLATION if query.raises else _DUCKDBS_WORDS).search(str(error)):
            return "raw error", str(error)
        return "both raise" if query.raises else "refused", str(error)
    except Exception as error:  # Counted, so that one crash does not end the run.
        return "raw error", repr(error)
    pairs = zip(result.rows.columns, result.schema, strict=True)
    columns = [[printed(value, field.type) for value in values] for values, field in pairs]
    text = "\n".join(map("\t".join, zip(*columns, strict=True)))
    types = [str(field.type) for field in result.schema]
    if query.raises:
        return "accepted", text
    is_same = _rows(text, types) == _rows(query.spark, types) and _has_types(query.schema, types)
    return "same" if is_same else "different", f"{types}\n{text}"


def _has_types(schema: str, types: list[str]) -> bool:
    """The names in Spark's schema may hold anything, so only the types between them are sought."""
    unbounded = re.sub(r"(?:var)?char\(\d+\)(?=[,>])", "string", schema)
    pattern = ",".join(f".*:{re.escape(name)}" for name in types)
    return bool(re.fullmatch(f"(?s)struct<{pattern}>", unbounded))


def _rows(text: str, types: list[str]) -> list[list[str]]:
    """A FLOAT counts to 6 digits and a DOUBLE to 12. The files hide every number after a #."""
    digits = [6 if "float" in name else 12 if "double" in name else 0 for name in types]
    rows = []
    for line in filter(str.strip, re.split(r"[\r\n]", re.sub(r"#\d+", "#x", text))):
        cells = line.rstrip().split("\t")
        rows.append([*map(_rounded, cells, digits), *cells[len(digits) :]])
    return sorted(rows)


def _rounded(cell: str, digits: int) -> str:
    return _FRACTIONAL.sub(lambda found: f"{float(found[0]):.{digits}g}", cell) if digits else cell
