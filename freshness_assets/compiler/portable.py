"""A query's own text, made to mean the same on another engine that speaks Spark's SQL."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from freshness_assets.compiler import tree
from freshness_assets.compiler.parser import parse_query
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.compiler.references import names_cte, table_key, walk
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.problems import DefinitionError

Edit = tuple[int, int, str]

_CLOCK = {
    **dict.fromkeys(("CURRENT_TIMESTAMP", "NOW", "GETDATE"), "timestamp_micros({})"),
    **dict.fromkeys(("CURRENT_DATE", "CURDATE"), "to_date(timestamp_micros({}))"),
    "LOCALTIMESTAMP": "CAST(timestamp_micros({}) AS TIMESTAMP_NTZ)",
    "UNIX_TIMESTAMP": "({}L div 1000000)",
}
_WITHOUT_PARENTHESES = ("CURRENT_TIMESTAMP", "CURRENT_DATE")


def portable_text(query: Query, known_as: Callable[[TableName], str], now: datetime) -> str:
    """Each table gets the name that the engine knows it by, and the clock stands at `now`."""
    edits = [*_table_edits(query, known_as), *_clock_edits(Cursor(query.text, query.origin), now)]
    text = query.text
    for start, end, replacement in sorted(edits, reverse=True):
        text = f"{text[:start]} {replacement} {text[end:]}"
    return text


def _table_edits(query: Query, known_as: Callable[[TableName], str]) -> Iterator[Edit]:
    parent = None
    for node, ctes in walk(parse_query(query.text, query.origin)):
        if isinstance(node, tree.TableReference) and not names_cte(node, ctes):
            if node.span is None:
                raise DefinitionError("For an engine, write SELECT * FROM for TABLE.", node.at)
            alias = "" if isinstance(parent, tree.Renamed) else f" AS {quote_name(node.parts[-1])}"
            yield *node.span, known_as(query.tables[table_key(node)]) + alias
        parent = node


def _clock_edits(cursor: Cursor, now: datetime) -> Iterator[Edit]:
    micros = (now - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    while not cursor.done:
        before, token = cursor.key(-1), cursor.take()
        is_clock = token.key in _CLOCK and before not in (".", "AS")
        if is_clock and (cursor.accept("( )") or token.key in _WITHOUT_PARENTHESES):
            yield token.start, cursor.peek(-1).end, _CLOCK[token.key].format(micros)
