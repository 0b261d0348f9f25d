"""Applies deletes, updates and inserts of single rows, touching only the files that hold them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from freshness_assets.commands.dml.new_rows import Rules, new_rows
from freshness_assets.commands.dml.work import StatementAttempt
from freshness_assets.compiler.plan import Column, Node
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.problems import FreshnessError
from freshness_assets.tables import scan
from freshness_assets.tables.delta import protocol
from freshness_assets.tables.delta.log import DeltaSnapshot
from freshness_assets.tables.parquet import CHANGE_TYPE
from freshness_assets.tables.removal import remove_rows
from freshness_assets.tables.snapshot import DataFile, StoredField
from freshness_assets.tables.transaction import Transaction
from freshness_assets.tables.upkeep import CHANGE_FOLDER
from freshness_assets.tables.writing import write_layout

POSITION = f"{scan.FILE}, {scan.ROW}"
"""The start of the select list of a query that picks rows of `Edits.relation`."""

_FILE, _ROW = identifier(scan.FILE), identifier(scan.ROW)
_UNION = " UNION ALL "
_METRICS = {
    "MERGE": {f"numTargetRows{kind}": kind for kind in ("Inserted", "Updated", "Deleted")},
    "UPDATE": {"numUpdatedRows": "Updated"},
    "DELETE": {"numDeletedRows": "Deleted"},
    "WRITE": {"numOutputRows": "Inserted", "numDeletedRows": "Deleted"},
}
"""Delta's names, in a table's history, for the rows that each operation counts."""


class Edits:
    """Each query runs once, when it is given, so that a random one is still applied as one."""

    def __init__(self, work: StatementAttempt, table: DeltaSnapshot) -> None:
        self.work = work
        self.table = table
        self.rules = Rules.of(table, work.context.graph.datasets.get(table.name))
        self._columns = joined(identifier(column.name) for column in table.schema)
        self._deleted: list[Sql] = []
        self._updated: list[Sql] = []
        self._inserted: list[Sql] = []

    @cached_property
    def relation(self) -> str:
        """A name in Databricks SQL for the table's rows with their positions."""
        schema = (*self.table.schema, t.Field(scan.FILE, t.INT), t.Field(scan.ROW, t.BIGINT))
        rows = scan.rows(self.work.connection, self.table, positions=True)
        return self.work.offer("target", schema, rows)

    def delete(self, node: Node) -> int:
        file, row = (column.id for column in node.columns)
        query = sql(
            "SELECT {} AS {}, {} AS {} FROM ({})", file, _FILE, row, _ROW, self.work.select(node)
        )
        return self._keep(self._deleted, query)

    def update(self, node: Node, given: Mapping[str, Column]) -> int:
        file, row = (column.id for column in node.columns[:2])
        rows = new_rows(self.work, self.rules, node, given, [file, row])
        query = sql("SELECT * RENAME ({} AS {}, {} AS {}) FROM ({})", file, _FILE, row, _ROW, rows)
        return self._keep(self._updated, query)

    def insert(self, rows: Sql) -> int:
        return self._keep(self._inserted, rows)

    def commit(self, operation: str) -> None:
        """Commits nothing if no row was touched."""
        if not (self._deleted or self._updated or self._inserted):
            return
        touched = self._touched_files()
        self._updated = [self._with_stored_variants(kept, touched) for kept in self._updated]
        stored = [self._values(kept) for kept in (*self._updated, *self._inserted)]
        table, connection = self.table, self.work.connection
        usual = self.work.context.graph.settings.deletion_vectors
        most_marked = 1 if protocol.marks_deletes(table.properties, usual) else 0
        gone = remove_rows(connection, table, self._positions() or None, most_marked)
        rows = joined(filter(None, [gone.survivors, *stored]), _UNION)
        added = write_layout(connection, table.location, rows, table.layout) if rows else ()
        feed = touched and protocol.is_on(table.properties, protocol.CHANGE_FEED)
        kinds = {"Deleted": self._deleted, "Updated": self._updated, "Inserted": self._inserted}
        metrics = {
            name: str(sum(map(self.work.count, kinds[kind])))
            for name, kind in _METRICS.get(operation, {}).items()
        }
        transaction = Transaction(
            operation,
            added,
            gone.files,
            info={"operationMetrics": metrics},
            marked=gone.marked,
            change_files=self._change_files(touched) if feed else (),
        )
        self.work.commit(table.name, table, transaction)

    def _keep(self, kind: list[Sql], query: Sql) -> int:
        kept = self.work.keep(query)
        count = self.work.count(kept)
        if count:
            kind.append(kept)
        return count

    def _values(self, kept: Sql) -> Sql:
        return sql("SELECT {} FROM {}", self._columns, kept)

    def _positions(self, kept: Sequence[Sql] = ()) -> Sql:
        tables = kept or (*self._deleted, *self._updated)
        return joined((sql("SELECT {}, {} FROM {}", _FILE, _ROW, name) for name in tables), _UNION)

    def _touched_files(self) -> dict[int, DataFile]:
        if not self._deleted and not self._updated:
            return {}
        query = sql(
            "SELECT {0}, count(*) > count(DISTINCT {1}) FROM ({2}) GROUP BY ALL ORDER BY ALL",
            _FILE,
            _ROW,
            self._positions(),
        )
        found = self.work.connection.execute(query).fetchall()
        if any(repeated for _, repeated in found):
            raise FreshnessError(
                f"Several source rows match one row of {self.table.name}, so MERGE cannot tell "
                "which should change it.\nKeep one source row for each key, with QUALIFY "
                "row_number() OVER (…) = 1."
            )
        return {index: self.table.files[index] for index, _ in found}

    def _with_stored_variants(self, kept: Sql, touched: Mapping[int, DataFile]) -> Sql:
        """Updated rows, in which a VARIANT that did not change keeps the types that JSON lacks."""
        names = [c.name for c in self.table.schema if t.VARIANT in t.nested_types(c.type)]
        if not names:
            return kept

        def stored(verbatim: bool) -> Sql:
            files = list(touched.values())
            rows = scan.rows(self.work.connection, self.table, names, files, True, verbatim)
            template = "SELECT * REPLACE ({0}[{1} + 1] AS {1}) FROM ({2})"
            return sql(template, literal(list(touched)), _FILE, rows)

        choice = (
            "CASE WHEN new.{0} IS NOT DISTINCT FROM old.{0} THEN raw.{0} ELSE new.{0} END AS {0}"
        )
        return self.work.keep(
            sql(
                "SELECT new.* REPLACE ({choices}) FROM {kept} AS new JOIN ({old}) AS old"
                " USING ({file}, {row}) JOIN ({raw}) AS raw USING ({file}, {row})",
                choices=joined(sql(choice, identifier(name)) for name in names),
                kept=kept,
                old=stored(verbatim=False),
                raw=stored(verbatim=True),
                file=_FILE,
                row=_ROW,
            )
        )

    def _old_rows(self, touched: Mapping[int, DataFile], positions: Sql) -> Sql:
        files = list(touched.values())
        return sql(
            "SELECT {columns} FROM ({rows}) AS stored SEMI JOIN ({positions}) AS edited"
            " ON edited.{file} = {indexes}[stored.{file} + 1] AND edited.{row} = stored.{row}",
            columns=self._columns,
            rows=scan.rows(
                self.work.connection, self.table, files=files, positions=True, verbatim=True
            ),
            positions=positions,
            indexes=literal(list(touched)),
            file=_FILE,
            row=_ROW,
        )

    def _change_files(self, touched: Mapping[int, DataFile]) -> tuple[DataFile, ...]:
        def before(kept: Sql) -> Sql:
            return self._old_rows(touched, self._positions([kept]))

        labelled = [
            *(("delete", before(kept)) for kept in self._deleted),
            *(("update_preimage", before(kept)) for kept in self._updated),
            *(("update_postimage", self._values(kept)) for kept in self._updated),
            *(("insert", self._values(kept)) for kept in self._inserted),
        ]
        selects = (
            sql("SELECT *, {} AS {} FROM ({})", literal(label), identifier(CHANGE_TYPE), rows)
            for label, rows in labelled
        )
        layout = replace(
            self.table.layout,
            schema=(*self.table.schema, t.Field(CHANGE_TYPE, t.STRING)),
            stored=(*self.table.layout.stored, StoredField(CHANGE_TYPE)),
        )
        query = joined(selects, _UNION)
        return write_layout(
            self.work.connection, self.table.location, query, layout, folder=CHANGE_FOLDER
        )
