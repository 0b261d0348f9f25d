"""The tables that a text names, found without parsing it: for scripts and broken definitions."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.loading.assembly import Assembly
from freshness_assets.loading.ddl.files import ParsedStatement
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.paths import table_location

_MENTION = re.compile(
    r"""
    \b(?:
        (?P<writes>
            into | update | overwrite | delete\s+from | saveAsTable | insertInto | toTable | writeTo
            | (?:create|replace|refresh|alter|drop|truncate|restore)
              \s+(?:materialized\s+|streaming\s+)?(?:table|view)
        )(?:\s+table\b)?(?:\s+if(?:\s+not)?\s+exists)?
        | (?:from|join|using)(?:\s+stream\b)? | view | table | stream | read | read_stream
    )
    [\s("'\\]+(?!(?:select|with|set)\b)(?P<name>(?:`?[\w-]+`?\.){0,2}(?:`[\w-]+`|\w+))
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Mention(NamedTuple):
    table: TableName
    writes: bool
    qualified: bool


def mentions(text: str, catalog: str, schema: str) -> Iterator[Mention]:
    """A name that is built at run time is missed, and a word that only looks like one is not."""
    for match in _MENTION.finditer(text):
        with suppress(FreshnessError):
            name = TableName.parse(match["name"], catalog, schema)
            yield Mention(name, bool(match["writes"]), "." in match["name"])


def broken_reads(
    graph: Graph, assembly: Assembly, entries: Iterable[ParsedStatement]
) -> dict[TableName, tuple[TableName | FileRead, ...]]:
    """What each broken dataset reads: as parsed if it could be, and else as its text suggests."""
    reads: dict[TableName, list[TableName | FileRead]] = {name: [] for name in graph.broken}
    for name in reads.keys() & assembly.datasets.keys():
        dataset = assembly.datasets[name]
        reads[name] += (*dataset.reads, *dataset.files, *dataset.topics)
    for entry in entries:
        if entry.name and entry.name in reads and entry.content is None:
            reads[entry.name] += _guessed_reads(graph, entry.name, entry.statement.text)
    return {name: tuple(dict.fromkeys(found)) for name, found in reads.items()}


def _guessed_reads(graph: Graph, name: TableName, text: str) -> Iterator[TableName]:
    """A bare word counts only if it is a table, as it may be a column, a function or a CTE."""
    settings = graph.settings
    known = {*graph.datasets, *graph.broken, *graph.sources}
    for schema in dict.fromkeys((settings.schema, name.schema or settings.schema)):
        for table, writes, qualified in mentions(text, name.catalog or settings.catalog, schema):
            if not writes and (qualified or table in known or _has_folder(graph, table)):
                yield table


def _has_folder(graph: Graph, name: TableName) -> bool:
    with suppress(FreshnessError):
        folder = table_location(graph.settings, name).local
        return bool(folder and os.path.isdir(folder))
    return False
