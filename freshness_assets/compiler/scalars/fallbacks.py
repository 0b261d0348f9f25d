"""Functions that DuckDB lacks, which Python computes over whole Arrow arrays.

Adding one to DuckDB imports NumPy and Arrow, so that waits until a query is planned with it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from os import getpid
from threading import Lock
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import identifier
from freshness_assets.duck.types import type_sql
from freshness_assets.libraries import DuckConnection


@dataclass(frozen=True)
class Fallback:
    """The function `name` of `compiler.kernels.<module>`. A NULL argument makes its result NULL."""

    module: str
    name: str
    parameters: tuple[t.DataType, ...]
    returns: t.DataType
    side_effects: ClassVar[bool] = False

    def __call__(self, *arguments: Scalar) -> Scalar:
        with _lock:
            if self not in _needed:
                _needed.append(self)
                for database, (process, owners) in list(_databases.items()):
                    if process == getpid():
                        _install(database, owners, [self])
        return build(self.returns, "{}({})", identifier(f"spark_{self.name}"), arguments)

    def kernel(self) -> Callable[..., Any]:
        return getattr(import_module(f"freshness_assets.compiler.kernels.{self.module}"), self.name)


_lock = Lock()
_needed: list[Fallback] = []
_databases: "WeakKeyDictionary[DuckConnection, tuple[int, list[DuckConnection]]]" = (
    WeakKeyDictionary()
)


def prepare(connection: DuckConnection) -> None:
    """Let a database's first connection, and its cursors, run scalars planned before or after."""
    with _lock:
        if connection not in _databases:
            _databases[connection] = (getpid(), [])
            _install(connection, _databases[connection][1], _needed)


def _install(
    database: DuckConnection, owners: "list[DuckConnection]", wanted: Sequence[Fallback]
) -> None:
    """A cursor of its own disturbs no running query. The function dies with it, so it is kept."""
    import duckdb.func

    for fallback in wanted:
        try:
            owner = database.cursor()
        except duckdb.ConnectionException:
            return  # The database has been closed.
        owners.append(owner)
        owner.create_function(
            f"spark_{fallback.name}",
            fallback.kernel(),
            [owner.sqltype(type_sql(parameter)) for parameter in fallback.parameters],
            owner.sqltype(type_sql(fallback.returns)),
            type=duckdb.func.PythonUDFType.ARROW,
            side_effects=fallback.side_effects,
        )
