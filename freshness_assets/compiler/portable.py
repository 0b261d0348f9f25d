"""A query's own text, made to mean the same on another engine that speaks Spark's SQL."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from freshness_assets.compiler import tree
from freshness_assets.compiler.parser import parse_whole
from freshness_assets.compiler.parsing import queries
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
    cursor = Cursor(query.text, query.origin)
    root = parse_whole(cursor, queries.query)
    edits = [*_table_edits(cursor, root, query, known_as), *_clock_edits(cursor, now)]
    text = query.text
    for start, end, replacement in sorted(edits, reverse=True):
        text = f"{text[:start]} {replacement} {text[end:]}"
    return text


def _table_edits(
    cursor: Cursor, root: tree.Syntax, query: Query, known_as: Callable[[TableName], str]
) -> Iterator[Edit]:
    for node, ctes in walk(root):
        if isinstance(node, tree.TableReference) and not names_cte(node, ctes):
            if id(node) not in cursor.mentions:
                raise DefinitionError("For an engine, write SELECT * FROM for TABLE.", node.at)
            start, end, aliased = cursor.mentions[id(node)]
            alias = "" if aliased else f" AS {quote_name(node.parts[-1])}"
            yield start, end, known_as(query.tables[table_key(node)]) + alias


def _clock_edits(cursor: Cursor, now: datetime) -> Iterator[Edit]:
    micros = (now - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
    tokens = cursor.tokens
    for position, token in enumerate(tokens):
        if token.key in _CLOCK and tokens[position - 1].key not in (".", "AS"):
            is_call = (tokens[position + 1].key, tokens[position + 2].key) == ("(", ")")
            if is_call or token.key in _WITHOUT_PARENTHESES:
                end = tokens[position + 2 * is_call].end
                yield token.start, end, _CLOCK[token.key].format(micros)
