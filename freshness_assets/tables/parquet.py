"""Calls of DuckDB's Parquet reader that take their schema from the table, not from the files."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import type_sql
from freshness_assets.duck.variant_tags import ENCODED, encoded
from freshness_assets.libraries import DuckConnection
from freshness_assets.tables.calendars import (
    Calendar,
    calendars_of,
    rebased_date,
    rebased_timestamp,
)
from freshness_assets.tables.errors import UnsupportedFeature
from freshness_assets.tables.footers import footers_of
from freshness_assets.tables.snapshot import DataFile, Snapshot, StoredField, parts_of
from freshness_assets.tables.stored_values import Conversion, Leaf, verbatim_variant
from freshness_assets.tables.variant_encoding import variant_json

CHANGE_TYPE = "_change_type"


class _Style(NamedTuple):
    """How some files hold the columns that are read."""

    stored: tuple[StoredField, ...]
    zoneless: bool = False
    marks_variants: bool = False
    calendar: Calendar = Calendar()
    verbatim: bool = False

    def file_type(self, data_type: t.DataType, stored: StoredField) -> Sql:
        pairs = zip(parts_of(data_type), stored.children, strict=True)
        parts = [(child.name, self.file_type(part.type, child)) for part, child in pairs]
        match data_type:
            case t.StructType():
                members = (sql("{} {}", identifier(name), kind) for name, kind in parts)
                return sql("STRUCT({})", joined(members))
            case t.ArrayType():
                return sql("{}[]", parts[0][1])
            case t.MapType():
                return sql("MAP({}, {})", parts[0][1], parts[1][1])
            case t.VARIANT:
                return sql("VARIANT") if self.marks_variants else ENCODED
        return (
            sql("TIMESTAMP") if data_type == t.TIMESTAMP and self.zoneless else type_sql(data_type)
        )

    def value(self, column: Sql, data_type: t.DataType, stored: StoredField) -> Sql:
        leaves: dict[t.DataType, Leaf] = {t.VARIANT: self._json}
        if self.calendar.legacy_dates:
            leaves[t.DATE] = rebased_date
        if self.zoneless or self.calendar.legacy_timestamps:
            leaves[t.TIMESTAMP] = self._timestamp
        return Conversion(leaves, storing=False).of(column, data_type, stored)

    def _timestamp(self, value: Sql) -> Sql:
        # A cast would take a zoneless timestamp to be in the connection's zone.
        value = sql("make_timestamptz(epoch_us({}))", value)
        legacy = self.calendar.legacy_timestamps
        return rebased_timestamp(value, self.calendar.zone) if legacy else value

    def _json(self, value: Sql) -> Sql:
        if self.verbatim:
            return verbatim_variant(encoded(value) if self.marks_variants else value)
        return variant_json(value, self.marks_variants)


def parquet_source(
    connection: DuckConnection,
    snapshot: Snapshot,
    files: Sequence[DataFile],
    positions: Sequence[int],
    change_type: bool = False,
    verbatim: bool = False,
) -> Sql:
    """A relation of the columns at `positions`, with `file_index` and `file_row_number`.

    A column that a file lacks is NULL, a narrower one is widened, and a stray one is left out.
    """
    groups: dict[_Style, dict[int, str]] = defaultdict(dict)
    styles = _styles(connection, snapshot, files, positions)
    for index, (file, style) in enumerate(zip(files, styles, strict=True)):
        groups[style._replace(verbatim=verbatim)][index] = snapshot.locate(file.path).for_duckdb(
            connection, file.size
        )
    columns = [(source_column(p), snapshot.schema[p].type) for p in positions]
    selects = (_select(columns, style, paths, change_type) for style, paths in groups.items())
    return sql("({})", joined(selects, " UNION ALL "))


def source_column(position: int) -> Sql:
    return sql("c{}", position)


def _styles(
    connection: DuckConnection,
    snapshot: Snapshot,
    files: Sequence[DataFile],
    positions: Sequence[int],
) -> list[_Style]:
    """Footers are read only where the log leaves room for doubt."""
    layout = snapshot.layout
    stored = tuple(layout.stored[position] for position in positions)
    read = t.StructType(tuple(layout.schema[position] for position in positions))
    zoned = t.TIMESTAMP in t.nested_types(read) and _time_zone(connection) != "UTC"
    variants = t.VARIANT in t.nested_types(read)
    dated = [
        place
        for column, place in zip(read.fields, stored, strict=True)
        if not {t.DATE, t.TIMESTAMP}.isdisjoint(t.nested_types(column.type))
    ]
    calendars = calendars_of(connection, snapshot, files, dated)
    if not (layout.by_id or zoned or variants):
        return [_Style(stored, calendar=calendar) for calendar in calendars]
    footers = footers_of(connection, snapshot, files)
    if variants and any(footer.shredded and not footer.marks_variants for footer in footers):
        raise UnsupportedFeature(
            f"{snapshot.name} has files in the preview form of variantShredding, which is not "
            "supported.\nLeave its variant columns out of the query, or rewrite the table."
        )
    return [
        _Style(
            tuple(map(footer.resolve, stored)) if layout.by_id else stored,
            zoned and footer.zoneless,
            variants and footer.marks_variants,
            calendar,
        )
        for footer, calendar in zip(footers, calendars, strict=True)
    ]


def _time_zone(connection: DuckConnection) -> str:
    return str(connection.execute("SELECT current_setting('TimeZone')").fetchall()[0][0])


def _select(
    columns: Sequence[tuple[Sql, t.DataType]],
    style: _Style,
    paths: dict[int, str],
    change_type: bool,
) -> Sql:
    entries, outputs = [], []
    for (column, kind), stored in zip(columns, style.stored, strict=True):
        entries.append(_entry(stored.name, column, style.file_type(kind, stored)))
        outputs.append(sql("{} AS {}", style.value(column, kind, stored), column))
    if change_type or not entries:
        entries.append(_entry(CHANGE_TYPE, CHANGE_TYPE, sql("VARCHAR")))
        outputs.append(identifier(CHANGE_TYPE))
    index = sql("file_index::BIGINT")
    if max(paths) >= len(paths):
        index = sql("{}[{} + 1]::BIGINT", literal(list(paths)), index)
    # Without can_have_nan a filter skips NaN rows; with hive_partitioning a folder called k=9
    # would overwrite the column k.
    return sql(
        "SELECT {}, {} AS file_index, file_row_number FROM read_parquet({}, schema = MAP {{{}}},"
        " hive_partitioning = false, can_have_nan = true)",
        joined(outputs),
        index,
        literal(list(paths.values())),
        joined(entries),
    )


def _entry(stored_name: str, name: str, kind: Sql) -> Sql:
    return sql(
        "{}: {{name: {}, type: {}, default_value: NULL}}",
        *map(literal, (stored_name, name, kind)),
    )
