"""A flow's rows as change events: a key, a sequence, and the values or a delete."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from freshness_assets.compiler.analysis import Catalog, analyze_expression
from freshness_assets.compiler.functions.comparisons import in_spark_order
from freshness_assets.compiler.plan import Column, Node, Projection, Scalar, Scan, Values, reference
from freshness_assets.compiler.render import render
from freshness_assets.compiler.scalars import casts
from freshness_assets.definitions import types as t
from freshness_assets.definitions.datasets import AutoCdc, ColumnChoice, Dataset, Flow
from freshness_assets.definitions.queries import Query
from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.duck.types import cast
from freshness_assets.problems import DefinitionError, FreshnessError, did_you_mean
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.expectations import Checks
from freshness_assets.refresh.incremental.exact_cast import exact_cast
from freshness_assets.refresh.record import Checked
from freshness_assets.refresh.streams.cdc.replaced_rows import without_replaced_rows
from freshness_assets.refresh.streams.staging import fetch, staged
from freshness_assets.refresh.streams.target import merged_schema

START, END = "__START_AT", "__END_AT"
_SEQUENCE = "SEQUENCE BY"


@dataclass(frozen=True)
class EventLayout:
    """Events have the columns `seq`, `deleted`, and `v0`, `v1`, … for `fields`."""

    fields: t.Schema
    sequence: t.DataType
    keys: tuple[int, ...]
    tracked: tuple[int, ...]
    scd_type: int
    ignore_nulls: bool

    @property
    def schema(self) -> t.Schema:
        return t.Field(_SEQUENCE, self.sequence), *self.fields

    @property
    def values(self) -> list[Sql]:
        return [sql("v{}", position) for position in range(len(self.fields))]

    @property
    def key_columns(self) -> list[Sql]:
        return [sql("v{}", position) for position in self.keys]

    def ordered(self) -> Sql:
        """`seq` as it is sorted and compared: a NULL inside a struct comes first."""
        return in_spark_order(Scalar(sql("seq"), self.sequence)).sql

    def output(self, rows: Sql) -> Node:
        """`rows`, as `rows_of` gives them, as a plan with the table's column names."""
        pairs = zip(self.values, self.fields, strict=True)
        columns = [Column(value, f.name, f.type, f.width) for value, f in pairs]
        if self.scd_type == 2:
            columns.append(Column(sql("start_at"), START, self.sequence))
            columns.append(Column(sql("end_at"), END, self.sequence))
        ids = joined(column.id for column in columns)
        return Values(tuple(columns), sql("SELECT {} FROM ({})", ids, rows))

    def typed(self, values: Sequence[Sql], sequence: Sql, deleted: Sql) -> Sql:
        """The select list of events."""
        pairs = zip(values, self.fields, self.values, strict=True)
        return sql(
            "{} AS seq, {} AS deleted, {}",
            cast(sequence, self.sequence),
            deleted,
            joined(sql("{} AS {}", cast(value, field.type), name) for value, field, name in pairs),
        )


@dataclass(frozen=True)
class Feed:
    """One flow's CDC clauses, resolved against the columns of its source."""

    flow: Flow
    node: Node
    cdc: AutoCdc
    columns: tuple[Column, ...]
    """Those that go into the table."""
    sequence: Scalar
    deletes: Sql
    truncates: Sql

    @classmethod
    def of(cls, dataset: Dataset, flow: Flow, node: Node, catalog: Catalog) -> "Feed":
        assert flow.cdc is not None
        cdc, node = flow.cdc, _with_declared_keys(node, dataset, flow.cdc)
        source = node.columns
        _require_columns(flow, node, "KEYS", cdc.keys)
        _require_columns(flow, node, "COLUMNS", cdc.columns.names)
        _require_columns(flow, node, "TRACK HISTORY", cdc.track_history.names)
        by_name = {column.name.lower(): column for column in source}
        columns = tuple(by_name[name] for name in _chosen(cdc.columns, list(by_name)))
        _check_clauses(flow, cdc, {column.name.lower() for column in columns})
        sequence = analyze_expression(cdc.sequence_by, source, catalog)
        conditions = (
            _condition(node, catalog, clause) for clause in (cdc.delete_when, cdc.truncate_when)
        )
        return cls(flow, node, cdc, columns, sequence, *conditions)

    @property
    def rules(self) -> dict[str, Any]:
        """What the stored rows depend on, and so cannot be edited without a full refresh."""
        history = self.cdc.track_history
        return {
            "KEYS": sorted(key.lower() for key in self.cdc.keys),
            "SCD TYPE": self.cdc.scd_type,
            "IGNORE NULL UPDATES": self.cdc.ignore_null_updates,
            "TRACK HISTORY": [history.excluded, sorted(name.lower() for name in history.names)],
        }

    @property
    def sequenced_by(self) -> list[str]:
        return sorted(column.name.lower() for column in self.sequence.reads)

    def checks(self, dataset: Dataset, catalog: Catalog) -> Checks:
        """NOT NULL is left to the table, since an update may leave values out."""
        return Checks.of(replace(dataset, columns=()), self.node.columns, catalog)

    def events(
        self,
        attempt: RefreshAttempt,
        scan: Callable[[Scan], Sql],
        layout: EventLayout,
        onto: Checked,
        misfits: Sequence[str],
    ) -> tuple[Sql, Checked]:
        """With one more column, `truncates`. Expectations judge the inserts and updates."""
        rows, _ = staged(attempt, render(self.node, scan))
        self._require_sequences(attempt, rows)
        keys = [c.id for c in self.columns if c.name.lower() in self.rules["KEYS"]]
        rows = without_replaced_rows(rows, self.node, [*keys, self.sequence.sql], self.deletes)
        removes = sql("({} OR {})", self.deletes, self.truncates)
        checks = self.checks(attempt.dataset, attempt.catalog)
        if checks:
            upserts = sql("SELECT * FROM ({}) WHERE NOT {}", rows, removes)
            onto = checks.apply(attempt, upserts, onto)
        applied = sql("SELECT * FROM ({}) WHERE {} OR ({})", rows, removes, checks.kept)
        self._require_keys(attempt, applied, misfits)
        given = {column.name.lower(): column for column in self.columns}
        values = [
            exact_cast(column.id, column.type, field.type, field.name)
            if (column := given.get(field.name.lower()))
            else sql("NULL")
            for field in layout.fields
        ]
        sequence = exact_cast(self.sequence.sql, self.sequence.type, layout.sequence, _SEQUENCE)
        values = [
            value if i in layout.keys else sql("CASE WHEN NOT {} THEN {} END", self.deletes, value)
            for i, value in enumerate(values)
        ]
        events = sql(
            "SELECT {}, {} AS truncates FROM ({}) WHERE {} OR ({})",
            layout.typed(values, sequence, self.deletes),
            *(self.truncates, rows, removes, checks.kept),
        )
        return events, onto

    def _require_keys(self, attempt: RefreshAttempt, rows: Sql, misfits: Sequence[str]) -> None:
        """Keys that did not fit their column are all NULL, and would merge into one row."""
        by_name = {column.name.lower(): column.id for column in self.node.columns}
        rescues = [
            c for c in self.node.columns if "rescue" in c.name.lower() and c.type == t.STRING
        ]
        for key in (key for key in self.cdc.keys if key.lower() in misfits and not rescues):
            query = "SELECT 1 FROM ({}) WHERE {} IS NULL AND NOT {} LIMIT 1"
            if fetch(attempt, sql(query, rows, by_name[key.lower()], self.truncates)):
                raise self._null_key(key, ", or may not have.")
        for column in rescues:
            for key in self.cdc.keys:
                # A rescued value under any name but another column's may be the key's own.
                others = ["_file_path", *(name for name in by_name if name != key.lower())]
                query = sql(
                    "SELECT {0} FROM ({1}) WHERE {2} IS NULL AND NOT {3} AND NOT"
                    " list_has_all({4}, json_keys(TRY_CAST(lower({0}) AS JSON))) LIMIT 1",
                    *(column.id, rows, by_name[key.lower()], self.truncates, literal(others)),
                )
                for (rescued,) in fetch(attempt, query):
                    raise self._null_key(key, f": {rescued[:200]}")

    def _null_key(self, key: str, ending: str) -> FreshnessError:
        return FreshnessError(
            f"The key {key} is NULL where a file's value did not fit its type{ending}\n"
            "Nothing was applied. Give the key a wider type with schemaHints and refresh its "
            "source with --full, or filter such rows out.",
            self.flow.origin,
        )

    def _require_sequences(self, attempt: RefreshAttempt, rows: Sql) -> None:
        by_name = {column.name.lower(): column.id for column in self.columns}
        key = joined(sql("{}::VARCHAR", by_name[name.lower()]) for name in self.cdc.keys)
        query = sql("SELECT {} FROM ({}) WHERE {} IS NULL LIMIT 1", key, rows, self.sequence.sql)
        for found in fetch(attempt, query):
            raise FreshnessError(
                f"SEQUENCE BY {self.cdc.sequence_by.text.strip()} is NULL for the key "
                f"{list(found)}, so the event has no place in the order. Nothing was applied.\n"
                "Filter such events out in a view, or give them a value with coalesce().",
                self.flow.origin,
            )


def event_layout(dataset: Dataset, feeds: Sequence[Feed], earlier: t.Schema = ()) -> EventLayout:
    """`earlier` is the `schema` of the layout in which events were stored so far."""
    for clause, value in feeds[0].rules.items():
        if other := next((feed for feed in feeds if feed.rules[clause] != value), None):
            raise DefinitionError(
                f"The flows into {dataset.name} differ in {clause}.\nGive them all the same.",
                other.flow.origin,
            )
    schemas = [earlier]
    for feed in feeds:
        columns = (t.Field(c.name, c.type, width=c.width) for c in feed.columns)
        schemas.append((t.Field(_SEQUENCE, feed.sequence.type), *columns))
    sequence, *fields = merged_schema(dataset, schemas)
    names, cdc = [field.name.lower() for field in fields], feeds[0].cdc
    return EventLayout(
        tuple(fields),
        sequence.type,
        tuple(names.index(key) for key in feeds[0].rules["KEYS"]),
        tuple(names.index(name) for name in _chosen(cdc.track_history, names)),
        cdc.scd_type,
        cdc.ignore_null_updates,
    )


def _with_declared_keys(node: Node, dataset: Dataset, cdc: AutoCdc) -> Node:
    """Keys that become equal in their declared type are one key."""
    keys = {key.lower() for key in cdc.keys}
    declared = {c.name.lower(): c.type for c in dataset.columns if c.name.lower() in keys}
    values = [
        casts.cast(reference(c), declared.get(c.name.lower()) or c.type) for c in node.columns
    ]
    columns = tuple(
        column if value.column else Column(sql("key{}", n), column.name, value.type)
        for n, (column, value) in enumerate(zip(node.columns, values, strict=True))
    )
    return node if columns == node.columns else Projection(columns, node, tuple(values))


def _chosen(choice: ColumnChoice, names: Sequence[str]) -> list[str]:
    """`names` and the result are in lower case."""
    listed = [name.lower() for name in choice.names]
    if choice.excluded:
        return [name for name in names if name not in listed]
    return [name for name in dict.fromkeys(listed) if name in names]


def _condition(node: Node, catalog: Catalog, clause: Query | None) -> Sql:
    if clause is None:
        return sql("FALSE")
    value = analyze_expression(clause, node.columns, catalog)
    if value.type not in (t.BOOLEAN, t.VOID):
        raise DefinitionError(
            f"APPLY AS … WHEN {clause.text.strip()} is of type {value.type}, not a condition.\n"
            "Compare it with something, as in operation = 'DELETE'.",
            clause.origin,
        )
    return sql("({} IS TRUE)", value.sql)


def _require_columns(flow: Flow, node: Node, clause: str, names: Sequence[str]) -> None:
    source = [column.name for column in node.columns]
    for name in names:
        if name.lower() not in map(str.lower, source):
            hint = did_you_mean(name, source) or f"\nIt has {', '.join(source)}."
            raise DefinitionError(
                f'{clause} names "{name}", which is not a column of the flow\'s source.{hint}',
                flow.origin,
            )


def _check_clauses(flow: Flow, cdc: AutoCdc, stored: set[str]) -> None:
    fault = None
    if left_out := [key for key in cdc.keys if key.lower() not in stored]:
        fault = f'COLUMNS leaves out the key "{left_out[0]}".\nKeep every key in the table.'
    elif cdc.scd_type == 2 and cdc.truncate_when:
        fault = "APPLY AS TRUNCATE is only for SCD TYPE 1.\nRemove it."
    elif cdc.scd_type == 2 and stored & {START.lower(), END.lower()}:
        fault = f"The source already has {START} or {END}.\nLeave them out with COLUMNS * EXCEPT."
    if fault:
        raise DefinitionError(fault, flow.origin)
