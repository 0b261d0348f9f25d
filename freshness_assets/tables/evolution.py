"""Which changes of schema leave a table's earlier files readable."""

from collections.abc import Sequence

from freshness_assets.definitions import types as t
from freshness_assets.tables.snapshot import PhysicalLayout, StoredField, parts_of

RESHAPED = "freshnessReshapedColumns"
"""The key, in a commit's information, of the columns for which it rewrote every file, unchanged
but for a column or field that was renamed or dropped."""

_DIGITS = {t.TINYINT: 10, t.SMALLINT: 10, t.INT: 10, t.BIGINT: 20}


def extends(new: PhysicalLayout, old: PhysicalLayout) -> bool:
    """Whether files written in the old layout mean the same when read in the new one."""
    same_partitioning = set(new.partition_columns) == set(old.partition_columns)
    return same_partitioning and _fits(old.schema, old.stored, new.schema, new.stored)


def _fits(
    old: t.Schema, old_stored: Sequence[StoredField], new: t.Schema, stored: Sequence[StoredField]
) -> bool:
    """Whether each column that both schemas name is stored alike, in a type no narrower."""
    later = {column.name: (column.type, place) for column, place in zip(new, stored, strict=True)}
    for column, was in zip(old, old_stored, strict=True):
        if column.name in later:
            kind, place = later[column.name]
            if (was.name, was.id) != (place.name, place.id):
                return False
            if parts_of(kind) and type(kind) is type(column.type):
                if not _fits(parts_of(column.type), was.children, parts_of(kind), place.children):
                    return False
            elif not widens(column.type, kind):
                return False
    return True


def widens(old: t.DataType, new: t.DataType) -> bool:
    """Delta's type widening: every value of the old type is one of the new."""
    if old == t.VOID or (old, new) == (t.DATE, t.TIMESTAMP_NTZ):
        return True
    if isinstance(old, t.Primitive) and old in _DIGITS:
        if isinstance(new, t.DecimalType):
            return new.precision - new.scale >= _DIGITS[old]
        if new == t.DOUBLE:
            return old != t.BIGINT
    if isinstance(old, t.DecimalType) and isinstance(new, t.DecimalType):
        return new.scale >= old.scale and new.precision - new.scale >= old.precision - old.scale
    ladders = (ladder for ladder in (t.INTEGRAL, t.FLOATING) if old in ladder and new in ladder)
    return old == new or any(ladder.index(old) < ladder.index(new) for ladder in ladders)
