"""Functions that Python computes for DuckDB, over whole Arrow arrays.

Adding one to DuckDB imports NumPy and Arrow, so that waits until some SQL is written with it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import getpid
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier
from freshness_assets.duck.types import type_sql
from freshness_assets.libraries import DuckConnection


@dataclass(frozen=True)
class PythonFunction:
    """A NULL argument makes its result NULL. `load` gives the code, when it is first needed."""

    name: str
    load: Callable[[], Callable[..., Any]]
    parameters: tuple[t.DataType, ...]
    returns: t.DataType
    side_effects: bool = False

    def installed(self) -> Sql:
        """Its name, which from now on every prepared database knows."""
        with _lock:
            if self.name not in _needed:
                _needed[self.name] = self
                for database, (process, owners) in list(_databases.items()):
                    if process == getpid():
                        _install(database, owners, [self])
        return identifier(self.name)


_lock = Lock()
_needed: dict[str, PythonFunction] = {}
_databases: "WeakKeyDictionary[DuckConnection, tuple[int, list[DuckConnection]]]" = (
    WeakKeyDictionary()
)


def prepare(connection: DuckConnection) -> None:
    """Let a database's first connection, and its cursors, run SQL written before or after."""
    with _lock:
        if connection not in _databases:
            _databases[connection] = (getpid(), [])
            _install(connection, _databases[connection][1], _needed.values())


def _install(
    database: DuckConnection, owners: "list[DuckConnection]", wanted: Iterable[PythonFunction]
) -> None:
    """A cursor of its own disturbs no running query. The function dies with it, so it is kept."""
    import duckdb.func

    for function in wanted:
        try:
            owner = database.cursor()
        except duckdb.ConnectionException:
            return  # The database has been closed.
        owners.append(owner)
        owner.create_function(
            function.name,
            function.load(),
            [owner.sqltype(type_sql(parameter)) for parameter in function.parameters],
            owner.sqltype(type_sql(function.returns)),
            type=duckdb.func.PythonUDFType.ARROW,
            side_effects=function.side_effects,
        )
