"""SQL for bags of rows: SELECTs whose columns are named by id, where None is the empty bag."""

from collections.abc import Iterable, Sequence

from freshness_assets.compiler.plan import Column, Scalar, reference
from freshness_assets.compiler.scalars.kinds import is_atomic
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, sql, union_all
from freshness_assets.duck.types import cast

Columns = Sequence[Column]

WEIGHT = sql("weight")
"""How many copies of a row a change adds, or if negative, removes."""


def listed(items: Iterable[Sql]) -> Sql:
    """A select list. SQL has no empty one, but a key can be empty."""
    return joined(items) or sql("NULL::INTEGER AS no_columns")


def ids(columns: Columns) -> Sql:
    return listed(column.id for column in columns)


def references(columns: Columns) -> tuple[Scalar, ...]:
    return tuple(map(reference, columns))


def union(bags: Iterable[Sql | None]) -> Sql | None:
    """Of bags that have the same columns in the same order."""
    present = [bag for bag in bags if bag]
    if len(present) > 1:
        return union_all(present)
    return present[0] if present else None


def or_empty(rows: Sql | None, columns: Columns) -> Sql:
    return rows or sql("SELECT {} WHERE FALSE", listed(map(_null, columns)))


def padded(rows: Sql | None, present: Columns, columns: Columns) -> Sql | None:
    """`columns`, which are NULL unless `rows` has them among its own, `present`."""
    known = {column.id for column in present}
    values = listed(column.id if column.id in known else _null(column) for column in columns)
    return rows and sql("SELECT {} FROM ({})", values, rows)


def renamed(rows: Sql | None, old: Columns, new: Columns) -> Sql | None:
    values = listed(sql("{} AS {}", a.id, b.id) for a, b in zip(old, new, strict=True))
    return rows and sql("SELECT {} FROM ({})", values, rows)


def by_id(rows: Sql, columns: Columns) -> Sql:
    """Rows that have a table's column names, as a bag."""
    values = listed(sql("{} AS {}", identifier(c.name), c.id) for c in columns)
    return sql("SELECT {} FROM ({})", values, rows)


def by_name(rows: Sql, columns: Columns) -> Sql:
    """A bag with a table's column names."""
    values = listed(sql("{} AS {}", c.id, identifier(c.name)) for c in columns)
    return sql("SELECT {} FROM ({})", values, rows)


def weighted(added: Sql | None, removed: Sql | None, columns: Columns) -> Sql:
    """Both bags as one, with a `WEIGHT` of 1 or -1."""
    signed = (
        rows and sql("SELECT {}, {} AS {} FROM ({})", ids(columns), sign, WEIGHT, rows)
        for rows, sign in ((added, 1), (removed, -1))
    )
    return union(signed) or sql("SELECT *, 0 AS {} FROM ({})", WEIGHT, or_empty(None, columns))


def netted(rows: Sql, columns: Columns) -> Sql:
    """Weighted rows with each distinct row once, leaving out those whose weights cancel."""
    return sql(
        "SELECT {ids}, sum({w})::BIGINT AS {w} FROM ({rows}) GROUP BY {by} HAVING sum({w}) <> 0",
        ids=ids(columns),
        w=WEIGHT,
        rows=rows,
        by=joined(identity(columns)),
    )


def copies(rows: Sql, columns: Columns, sign: int = 1) -> Sql:
    """The bag of the netted rows whose weight has that sign."""
    return sql(
        "SELECT {ids} FROM (SELECT *, unnest(range({w})) FROM ({rows}) WHERE {w} > 0)",
        ids=ids(columns),
        w=sql("({} * {})", WEIGHT, sign),
        rows=rows,
    )


def without(rows: Sql | None, others: Sql | None, columns: Columns) -> Sql | None:
    """`rows EXCEPT ALL others`, telling apart all that `identity` does."""
    if not (rows and others):
        return rows
    return copies(netted(weighted(rows, others, columns), columns), columns)


def identity(columns: Columns) -> list[Sql]:
    """Values that are all equal in two rows only if no query could tell the rows apart.

    Equality alone will not do: 0.0 equals -0.0, and a month equals 30 days.
    """
    values = [column.id for column in columns]
    for column in columns:
        if column.type in t.FLOATING:
            values.append(_is_minus_zero(column))
        elif any(k in t.FLOATING or is_interval(k) for k in t.nested_types(column.type)):
            values.append(sql("CAST({} AS VARCHAR)", column.id))
    return values


def row_hash(columns: Columns) -> Sql:
    """64 bits to sum over a bag. DuckDB's own takes [] for NULL, and a wide decimal's -1 for 0."""

    def hashed(column: Column) -> Sql:
        is_wide = isinstance(column.type, t.DecimalType) and column.type.precision > 18
        return cast(column.id, t.STRING) if is_wide or not is_atomic(column.type) else column.id

    signs = [_is_minus_zero(column) for column in columns if column.type in t.FLOATING]
    return sql("hash(hash({}))", joined([*map(hashed, columns), *signs]) or 0)


def is_interval(data_type: t.DataType) -> bool:
    return isinstance(data_type, t.IntervalType)


def _is_minus_zero(column: Column) -> Sql:
    return sql("({0} = 0 AND signbit({0}))", column.id)


def _null(column: Column) -> Sql:
    return sql("{} AS {}", cast(sql("NULL"), column.type), column.id)
