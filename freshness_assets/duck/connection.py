"""DuckDB connections: one database to a process and setting, one cursor to a piece of work."""

import os
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from threading import Lock, Thread, current_thread
from weakref import WeakKeyDictionary

from freshness_assets.definitions.settings import Settings
from freshness_assets.duck.text import literal, sql
from freshness_assets.libraries import DuckConnection, duckdb

Prepare = Callable[[DuckConnection], None]

_NO_EXTENSIONS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
}
# DuckDB counts only its own memory. Of a roomy limit, some is left for Python and Arrow.
_ROOMY_BYTES = 2 * 10**9
_OWN_SHARE = 0.85
_opening = Lock()
_threads: "WeakKeyDictionary[DuckConnection, Thread]" = WeakKeyDictionary()


def connect(
    settings: Settings, now: datetime | None = None, prepare: Prepare | None = None
) -> DuckConnection:
    """A new connection in the project's time zone, with the clock pinned at `now`.

    Connections share one memory limit and one catalog. TEMP tables and registered objects are
    private to a connection and go when it is closed. `prepare` runs once for the database.
    """
    with _opening:
        connection = _database(settings.memory_limit, os.getpid(), prepare).cursor()
        _threads[connection] = current_thread()
    connection.execute(
        sql(
            "SET TimeZone = {}; SET VARIABLE freshness_now = {}",
            literal(settings.time_zone),
            literal(now) if now else sql("now()"),
        )
    )
    return connection


def interrupt(threads: Collection[Thread]) -> None:
    """Stop the queries that are running on the connections which those threads opened."""
    with _opening:
        connections = [found for found, thread in _threads.items() if thread in threads]
    for connection in connections:
        with suppress(duckdb.ConnectionException):  # It is closed.
            connection.interrupt()


def sealed() -> DuckConnection:
    """A database of its own, which reaches no file, for questions that come up while planning."""
    return duckdb.connect(config={**_NO_EXTENSIONS, "threads": 1, "enable_external_access": False})


@cache
def _database(memory_limit: str | None, process: int, prepare: Prepare | None) -> DuckConnection:
    """Opening a database costs more than a small refresh. A forked child needs its own."""
    # DuckDB makes this folder when it first spills, and removes it on closing.
    spill = Path(_temporary_folder(), f"freshness-spill-{process}-{os.urandom(4).hex()}")
    config: dict[str, str | bool | int | float | list[str]] = {
        **_NO_EXTENSIONS,
        "python_enable_replacements": False,
        "temp_directory": str(spill),
    }
    if memory_limit:
        config["memory_limit"] = memory_limit
    database = duckdb.connect(config=config)
    if memory_limit:
        [(size,)] = database.execute("SELECT parse_formatted_bytes(?)", [memory_limit]).fetchall()
        if size >= _ROOMY_BYTES:
            database.execute(sql("SET memory_limit = {}", literal(f"{int(size * _OWN_SHARE)}B")))
    if prepare:
        prepare(database)
    return database


def _temporary_folder() -> str:
    """Python finds none on a full disk, where a query that does not spill can still run."""
    try:
        return tempfile.gettempdir()
    except FileNotFoundError:
        return os.environ.get("TMPDIR") or "/tmp"
