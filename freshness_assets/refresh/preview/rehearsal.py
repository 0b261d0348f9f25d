"""Real refreshes whose writes all go to a temporary folder, and what they do to a table's rows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from freshness_assets.definitions import types as t
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.history.entries import Cause
from freshness_assets.ingest.inference.widening import widens_to
from freshness_assets.refresh.attempt import Write
from freshness_assets.refresh.comparison import RowDifference, differing_rows
from freshness_assets.refresh.connection import explaining_errors, open_engine
from freshness_assets.refresh.dataset import refresh_once
from freshness_assets.refresh.runner import after_rewinds
from freshness_assets.tables import scan
from freshness_assets.tables.errors import CommitConflict
from freshness_assets.tables.snapshot import DataFile, Snapshot
from freshness_assets.tables.warehouse import Warehouse

SAMPLE_ROWS = 3
_MOST_RACES = 10


@dataclass(frozen=True)
class Rehearsed:
    before: Snapshot | None
    """What a query reads today, which may be the table of a target that is deferred to."""
    after: Snapshot
    write: Write | None


class Rehearsal:
    """Each dataset is refreshed once, and reads what those before it left.

    A view that names an engine is computed here, since the engine would write to the warehouse.
    Nothing is delivered to a sink.
    """

    def __init__(self, graph: Graph, folder: Path, allow_breaking: bool) -> None:
        datasets = {name: replace(d, engine=None, sink=None) for name, d in graph.datasets.items()}
        settings = replace(graph.settings, scratch=folder)
        self._graph = replace(graph, settings=settings, datasets=datasets)
        self._warehouse = Warehouse.of(settings)
        self._allow_breaking = allow_breaking
        self._pinned: dict[TableName, Snapshot] = {}
        self._done: dict[TableName, Rehearsed] = {}

    def refresh(self, name: TableName) -> Rehearsed:
        """A server may commit to the table meanwhile. Then it starts again from there."""
        for _ in range(_MOST_RACES):
            if name not in self._done:
                with suppress(CommitConflict):
                    self._done[name] = self._attempt(name)
        return self._done.get(name) or self._attempt(name)

    def difference(self, rehearsed: Rehearsed) -> RowDifference:
        """A column that only one side has is NULL in the other. Shared files are not read."""
        before, after = rehearsed.before, rehearsed.after
        schema = _covering(before.schema if before else (), after.schema)
        shared: set[DataFile] = set()
        if before and (before.id, before.location) == (after.id, after.location):
            kept = after.schema[: len(before.schema)] == before.schema
            shared = set(before.files).intersection(after.files) if kept else shared
        origin = self._graph.datasets[after.name].origin
        with explaining_errors(origin), open_engine(self._graph.settings) as connection:

            def rows(table: Snapshot) -> Sql:
                files = [file for file in table.files if file not in shared]
                return _aligned(scan.rows(connection, table, files=files), table.schema, schema)

            old = rows(before) if before else sql("SELECT * FROM ({}) WHERE FALSE", rows(after))
            return differing_rows(connection, schema, old, rows(after), SAMPLE_ROWS)

    def _attempt(self, name: TableName) -> Rehearsed:
        graph, warehouse = self._graph, self._warehouse
        for parent in graph.parents(name):
            if parent not in self._pinned:
                self._pinned[parent] = warehouse.require(parent)
        sources = {parent: self._pinned[parent] for parent in graph.parents(name)}
        target = warehouse.own(name)
        before = target or warehouse.latest(name)
        done = refresh_once(
            graph,
            graph.datasets[name],
            after_rewinds(graph, target, sources, Cause()),
            sources,
            allow_breaking=self._allow_breaking,
        )
        self._pinned[name] = done.table
        return Rehearsed(before, done.table, done.write)


def _covering(before: t.Schema, after: t.Schema) -> t.Schema:
    """The columns of both. Values of two types that have no wider one are compared as text."""
    fields = {field.name.lower(): field for field in after}
    for old in before:
        new = fields.setdefault(old.name.lower(), old)
        if old.type != new.type and not widens_to(old.type, new.type):
            wide = old.type if widens_to(new.type, old.type) else t.STRING
            fields[old.name.lower()] = replace(new, type=wide)
    return tuple(fields.values())


def _aligned(rows: Sql, has: t.Schema, schema: t.Schema) -> Sql:
    present = {field.name.lower(): identifier(field.name) for field in has}
    values = (cast(present.get(field.name.lower(), sql("NULL")), field.type) for field in schema)
    return sql("SELECT {} FROM ({})", joined(values), rows)
