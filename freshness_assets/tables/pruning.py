"""Skips files that cannot hold the rows sought, judging by the log alone."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

from freshness_assets.definitions import types as t
from freshness_assets.tables.scan import partition_text
from freshness_assets.tables.snapshot import DataFile, Snapshot

_LAST_CHARACTER = "\U0010ffff"
# Some writers pass decimals through a double.
_DECIMAL_ERROR = Decimal("1e-14")
# Writers cut timestamps to milliseconds.
_TIMESTAMP_ERROR = timedelta(milliseconds=1)


@dataclass(frozen=True)
class Bounds:
    """No value is outside [low, high]; None is no limit. `values`, `nulls`: it may hold such."""

    low: Any = None
    high: Any = None
    nulls: bool = True
    values: bool = True


@dataclass(frozen=True)
class Between:
    """Values from `low` to `high` inclusive, where None is no limit, and perhaps NULL."""

    low: Any = None
    high: Any = None
    nulls: bool = False

    def meets(self, file: Bounds) -> bool:
        below = self.high is not None and file.low is not None and self.high < file.low
        above = self.low is not None and file.high is not None and self.low > file.high
        return (self.nulls and file.nulls) or (file.values and not below and not above)


@dataclass(frozen=True)
class OneOf:
    """These values. None among them stands for NULL."""

    values: Collection[Any]

    @cached_property
    def _sorted(self) -> list[Any]:
        return sorted(value for value in self.values if value is not None)

    def meets(self, file: Bounds) -> bool:
        if file.nulls and len(self._sorted) < len(self.values):
            return True
        first = 0 if file.low is None else bisect_left(self._sorted, file.low)
        found = first < len(self._sorted)
        return file.values and found and (file.high is None or self._sorted[first] <= file.high)


def prune(
    snapshot: Snapshot,
    wanted: Mapping[str, Between | OneOf],
    files: Sequence[DataFile] | None = None,
) -> tuple[DataFile, ...]:
    """The files that may hold a row that meets every condition. Values are as DuckDB fetches them.

    A condition on a column that `is_prunable` refuses is ignored.
    """
    kept = snapshot.files if files is None else files
    for column, condition in wanted.items():
        if is_prunable(snapshot.schema[snapshot.layout.position(column)].type):
            read = _bounds_reader(snapshot, column)
            kept = [file for file in kept if condition.meets(read(file))]
    return tuple(kept)


def bounds(snapshot: Snapshot, file: DataFile, column: str) -> Bounds:
    return _bounds_reader(snapshot, column)(file)


def is_prunable(data_type: t.DataType) -> bool:
    """Never floats, since statistics leave NaN out."""
    exact = (*t.INTEGRAL, t.STRING, t.BOOLEAN, t.DATE, t.TIMESTAMP, t.TIMESTAMP_NTZ)
    return data_type in exact or isinstance(data_type, t.DecimalType)


def _bounds_reader(snapshot: Snapshot, column: str) -> Callable[[DataFile], Bounds]:
    layout = snapshot.layout
    position = layout.position(column)
    name, kind = layout.stored[position].name, layout.schema[position].type
    if not is_prunable(kind):
        return lambda file: Bounds()
    partition = layout.schema[position].name in layout.partition_columns
    work_out = _partition_bounds if partition else _stats_bounds
    key = f"{name} {kind}"

    def read(file: DataFile) -> Bounds:
        known = file.derived.get(key)
        if known is None:
            try:
                known = work_out(file, name, kind)
            except (ValueError, TypeError, ArithmeticError, AttributeError):
                known = Bounds()
            file.derived[key] = known
        return known

    return read


def _partition_bounds(file: DataFile, name: str, kind: t.DataType) -> Bounds:
    text = partition_text(file, name, kind)
    if text is None:
        return Bounds(values=False)
    value = _value(text, kind)
    return Bounds(value, value, nulls=False)


def _stats_bounds(file: DataFile, name: str, kind: t.DataType) -> Bounds:
    low, high, null_count = (
        (file.stats.get(section) or {}).get(name)
        for section in ("minValues", "maxValues", "nullCount")
    )
    total = file.stats.get("numRecords")
    unbounded = low is None and high is None
    return Bounds(
        None if low is None else _loosened(_value(low, kind), -1),
        None if high is None else _loosened(_value(high, kind), 1),
        nulls=null_count != 0,
        values=not (unbounded and total is not None and null_count == total),
    )


def _value(logged: Any, kind: t.DataType) -> Any:
    if kind in t.INTEGRAL:
        return int(str(logged))
    if kind == t.BOOLEAN:
        return bool(("false", "true").index(str(logged).lower()))
    if kind == t.DATE:
        return date.fromisoformat(logged)
    if kind in (t.TIMESTAMP, t.TIMESTAMP_NTZ):
        moment = datetime.fromisoformat(logged)
        if kind == t.TIMESTAMP_NTZ:
            return moment.replace(tzinfo=None)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if kind == t.STRING:
        return logged + ""
    return Decimal(logged)


def _loosened(value: Any, direction: int) -> Any:
    """Move a logged minimum down, or a maximum up, by as much as its writer may have been off."""
    match value:
        case datetime():
            return value + direction * _TIMESTAMP_ERROR
        case Decimal():
            return value + direction * abs(value) * _DECIMAL_ERROR
        case str() if direction > 0:
            # Spark cuts a long maximum short and marks the cut with a character that is not last.
            return value.rstrip("\x7f\ufffd") + _LAST_CHARACTER
    return value
