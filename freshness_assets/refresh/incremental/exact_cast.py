"""Widens a column of rows that cannot be computed again, and fails sooner than round a value."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import fail
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, sql
from freshness_assets.duck.types import cast, type_sql
from freshness_assets.ingest.inference.widening import evolved


def exact_cast(value: Sql, given: t.DataType, wanted: t.DataType, column: str) -> Sql:
    """`value`, of the type `given`, as `wanted`. The SQL raises at a value that would change."""
    # New fields of a struct are only filled with NULL, so they are no part of the comparison.
    own = evolved(given, wanted, False)
    if given == t.VOID or own == wanted:
        return cast(value, wanted)
    refusal = fail(
        f'The column "{column}" cannot go from {given} to {wanted}, which would change the value ',
        Scalar(value, given),
        f". Nothing was written.\nCast it to {given} in the query, give it a new name, or start "
        "again with `freshness refresh --full`.",
    )
    return sql(
        "CASE WHEN TRY_CAST(TRY_CAST({0} AS {1}) AS {2}) IS DISTINCT FROM CAST({0} AS {2})"
        " THEN {3} ELSE CAST({0} AS {1}) END",
        *(value, type_sql(wanted), type_sql(own), refusal.sql),
    )
