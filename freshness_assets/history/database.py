"""The event log's database: a SQLite file, or PostgreSQL when several machines share it."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from threading import RLock
from typing import Any

from freshness_assets.libraries import sqlalchemy
from freshness_assets.problems import FreshnessError

FORMAT_VERSION = 1
_PATIENCE_SECONDS = 60
_ADVISORY_LOCK = 0x66726573

_TABLES = (
    "CREATE TABLE IF NOT EXISTS freshness_state (key TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS freshness_entries (id TEXT PRIMARY KEY, kind TEXT NOT NULL,"
    " subject TEXT NOT NULL, started_at DOUBLE PRECISION NOT NULL, ended_at DOUBLE PRECISION,"
    " position BIGINT NOT NULL, body TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS freshness_by_subject"
    " ON freshness_entries (kind, subject, position)",
    "CREATE INDEX IF NOT EXISTS freshness_by_position ON freshness_entries (position)",
    "CREATE INDEX IF NOT EXISTS freshness_by_end ON freshness_entries (ended_at)",
    f"INSERT INTO freshness_state VALUES ('format', '{FORMAT_VERSION}') ON CONFLICT DO NOTHING",
)


class HistoryUnavailable(FreshnessError):
    """The log cannot be read or written. No table depends on it."""


class Database:
    """At a file's path or a PostgreSQL URL. Threads take turns, and parameters are `:name`."""

    def __init__(self, place: Path | str) -> None:
        self._place = place
        self._lock = RLock()
        self._transaction: sqlalchemy.Connection | None = None
        self._inode = 0

    def execute(self, statement: str, **parameters: object) -> list[Any]:
        with self._connected() as connection:
            result = connection.execute(_clause(statement), parameters)
            return list(result) if result.returns_rows else []

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """A transaction that no other process's overlaps. It may be nested."""
        with self._connected() as connection:
            if self._transaction:
                yield
                return
            with self._locked(connection):
                yield

    @contextmanager
    def _connected(self) -> Iterator["sqlalchemy.Connection"]:
        with self._lock:
            try:
                if self._transaction:
                    yield self._transaction
                    return
                if self._file_was_replaced():
                    self._engine.dispose()
                with self._engine.connect() as connection:
                    if not connection.info.get("prepared"):
                        self._prepare(connection)
                    yield connection
            except sqlalchemy.exc.SQLAlchemyError as error:
                self._engine.dispose()
                raise self._unavailable(getattr(error, "orig", error)) from error

    @contextmanager
    def _locked(self, connection: "sqlalchemy.Connection") -> Iterator[None]:
        postgres = f"BEGIN; SELECT pg_advisory_xact_lock({_ADVISORY_LOCK})"
        connection.exec_driver_sql("BEGIN IMMEDIATE" if isinstance(self._place, Path) else postgres)
        self._transaction = connection
        try:
            yield
            connection.exec_driver_sql("COMMIT")
        except BaseException:
            connection.invalidate()
            raise
        finally:
            self._transaction = None

    def _prepare(self, connection: "sqlalchemy.Connection") -> None:
        if not sqlalchemy.inspect(connection).has_table("freshness_state"):
            with self._locked(connection):
                for statement in _TABLES:
                    connection.exec_driver_sql(statement)
        query = "SELECT value FROM freshness_state WHERE key = 'format'"
        if (stored := int(connection.exec_driver_sql(query).scalar_one())) != FORMAT_VERSION:
            raise HistoryUnavailable(
                f"The run history has format {stored}, and this release reads {FORMAT_VERSION}.\n"
                "Upgrade freshness-assets."
            )
        connection.info["prepared"] = True

    @cached_property
    def _engine(self) -> "sqlalchemy.Engine":
        url = "sqlite://" if isinstance(self._place, Path) else "postgresql+psycopg2://"
        try:
            return sqlalchemy.create_engine(
                url,
                creator=self._open,
                poolclass=sqlalchemy.QueuePool,
                isolation_level="AUTOCOMMIT",
            )
        except ImportError:
            raise HistoryUnavailable(
                "`history_url` needs a PostgreSQL driver.\nInstall freshness-assets[cluster]."
            ) from None

    def _open(self) -> Any:
        if not isinstance(path := self._place, Path):
            return self._engine.dialect.loaded_dbapi.connect(self._place, connect_timeout=10)
        with suppress(OSError):  # Opening the file reports it.
            path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(path, _PATIENCE_SECONDS, check_same_thread=False)
        # Switching a new file to WAL ignores the time-out when another process is doing so too.
        for remaining in reversed(range(100)):
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if not remaining or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                time.sleep(0.05)
        connection.execute("PRAGMA synchronous = NORMAL")
        self._inode = _inode(path)
        return connection

    def _file_was_replaced(self) -> bool:
        """Users may delete `.freshness/` at any time."""
        return isinstance(self._place, Path) and _inode(self._place) != self._inode

    def _unavailable(self, error: object) -> HistoryUnavailable:
        if isinstance(self._place, Path):
            return HistoryUnavailable(
                f"The run history in {self._place} cannot be used: {error}.\nFree some space, "
                "make its folder writable, or delete the file: no table depends on it."
            )
        # The driver quotes a URL that it cannot parse, password and all.
        malformed = "invalid dsn" in str(error)
        cause = "its URL is malformed" if malformed else str(error).strip().partition("\n")[0]
        return HistoryUnavailable(
            f"The run history in PostgreSQL cannot be used: {cause}.\n"
            "Check `history_url` in freshness.yml, and that the server is up."
        )


@lru_cache(maxsize=64)
def _clause(statement: str) -> "sqlalchemy.TextClause":
    return sqlalchemy.text(statement)


def _inode(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_ino
    return 0
