"""The value of a constant expression, for arguments that must be known while planning."""

from freshness_assets.compiler.plan import Constant, Scalar
from freshness_assets.compiler.scalars.expressions import raised_message
from freshness_assets.duck.connection import sealed
from freshness_assets.duck.python_functions import prepare
from freshness_assets.duck.text import literal, sql
from freshness_assets.libraries import duckdb
from freshness_assets.problems import DefinitionError


def fold(value: Scalar, time_zone: str = "UTC") -> Constant | None:
    """Its value in Python, or None if it depends on a row, the clock or chance."""
    if value.constant or value.reads or value.volatility:
        return value.constant

    with sealed() as connection:
        prepare(connection)
        connection.execute(sql("SET TimeZone = {}", literal(time_zone)))
        try:
            return Constant(connection.execute(sql("SELECT {}", value.sql)).fetchall()[0][0])
        except duckdb.BinderException:
            return None  # It reads a lambda's variable.
        except duckdb.Error as error:
            raise DefinitionError(raised_message(str(error))) from error
