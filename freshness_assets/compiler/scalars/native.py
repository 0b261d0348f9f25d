"""Calls to DuckDB's own functions, which a user asks for with a prefix."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from freshness_assets.compiler.plan import Scalar, Volatility
from freshness_assets.compiler.scalars.casts import with_plain_variants
from freshness_assets.compiler.scalars.expressions import converted, volatile
from freshness_assets.compiler.scalars.signatures import LambdaArgument
from freshness_assets.definitions import types as t
from freshness_assets.duck import types as duck
from freshness_assets.duck.connection import sealed
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.libraries import duckdb
from freshness_assets.problems import DefinitionError

if TYPE_CHECKING:
    from duckdb.sqltypes import DuckDBPyType

DUCKDB_PREFIX = "duckdb_"
_TYPES: dict[str, t.DataType] = {
    **{str(each): each for each in (t.BOOLEAN, *t.INTEGRAL, *t.FLOATING, t.DATE)},
    "integer": t.INT,
    "varchar": t.STRING,
    "uuid": t.STRING,
    "blob": t.BINARY,
    "timestamp": t.TIMESTAMP_NTZ,
    "timestamp with time zone": t.TIMESTAMP,
    "utinyint": t.SMALLINT,
    "usmallint": t.INT,
    "uinteger": t.BIGINT,
    "ubigint": t.DecimalType(20, 0),
    "hugeint": t.DecimalType(38, 0),
}


def call_native(name: str, arguments: Sequence[Scalar | LambdaArgument]) -> Scalar:
    """DuckDB says what type the call has, and whether it always gives the same answer."""
    values = [with_plain_variants(each) for each in arguments if isinstance(each, Scalar)]
    if len(values) < len(arguments):
        raise DefinitionError("A DuckDB function cannot be given a lambda function.")
    samples = (
        value.sql if value.constant else duck.cast(sql("unknown"), value.type) for value in values
    )
    if name not in native_functions():
        raise DefinitionError(f"DuckDB has no scalar function {name}.")
    with sealed() as connection:
        probe = "SELECT {}({}) FROM (SELECT CAST(NULL AS VARCHAR) AS unknown)"
        try:
            (found,) = connection.sql(sql(probe, identifier(name), joined(samples))).types
        except duckdb.Error as error:
            raise DefinitionError(str(error).partition("\n\nLINE")[0]) from error
    result = converted(_spark_type(found), "{}({})", identifier(name), values)
    return result if native_functions()[name] else volatile(result, Volatility.RANDOM)


@cache
def native_functions() -> Mapping[str, bool]:
    """DuckDB's scalar functions, and whether each always gives the same answer."""
    listing = sql(
        "SELECT function_name, bool_and(stability IS NOT DISTINCT FROM 'CONSISTENT') "
        "FROM duckdb_functions() WHERE function_type IN ('scalar', 'macro') GROUP BY ALL"
    )
    with sealed() as connection:
        return dict(connection.execute(listing).fetchall())


def _spark_type(found: "DuckDBPyType") -> t.DataType:
    if found.id in _TYPES:
        return _TYPES[found.id]
    if found.id not in ("decimal", "list", "map", "struct"):
        raise DefinitionError(f"The function returns a {found}, which Databricks has no type for.")
    parts: dict[str, Any] = dict(found.children)
    if found.id == "decimal":
        return t.DecimalType(parts["precision"], parts["scale"])
    inner = [t.Field(name, _spark_type(part)) for name, part in parts.items()]
    if found.id == "struct":
        return t.StructType(tuple(inner))
    return t.ArrayType(inner[0].type) if found.id == "list" else t.MapType(*(f.type for f in inner))
