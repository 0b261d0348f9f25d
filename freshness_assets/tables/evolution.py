"""Which changes of schema leave a table's earlier files readable."""

from collections.abc import Collection, Sequence

from freshness_assets.definitions import types as t
from freshness_assets.tables.snapshot import PhysicalLayout, StoredField, parts_of

RESHAPED = "freshnessReshapedColumns"
"""The key, in a commit's information, of the columns for which it rewrote every file, unchanged
but for a column or field that was renamed or dropped."""

_DIGITS = {t.TINYINT: 10, t.SMALLINT: 10, t.INT: 10, t.BIGINT: 20}


def extends(
    new: PhysicalLayout, old: PhysicalLayout, columns: Collection[str] | None = None
) -> bool:
    """Whether files written in the old layout mean the same when read in the new one.

    With `columns`, only those of the new layout's columns are to be read.
    """
    if new.by_id and not old.by_id:
        return False
    read = range(len(new.schema)) if columns is None else [new.position(c) for c in columns]
    schema, stored = tuple(new.schema[n] for n in read), [new.stored[n] for n in read]
    moved = _stored_partitions(new) ^ _stored_partitions(old)
    if columns is not None:
        moved &= {place.name for place in stored}
    return not moved and _fits(old.schema, old.stored, schema, stored)


def _stored_partitions(layout: PhysicalLayout) -> set[str]:
    places = zip(layout.schema, layout.stored, strict=True)
    return {place.name for field, place in places if field.name in layout.partition_columns}


def _fits(
    old: t.Schema, old_stored: Sequence[StoredField], new: t.Schema, stored: Sequence[StoredField]
) -> bool:
    """Whether each column that both schemas name is stored alike, in a type no narrower."""
    later = {column.name: (column.type, place) for column, place in zip(new, stored, strict=True)}
    for column, was in zip(old, old_stored, strict=True):
        if column.name in later:
            kind, place = later[column.name]
            # Turning column mapping on gives a column an id, and leaves its name in the files.
            if was.name != place.name or was.id not in (None, place.id):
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
