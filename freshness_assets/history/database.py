"""The event log's database: a SQLite file, or PostgreSQL when several machines share it."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any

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
)


class HistoryUnavailable(FreshnessError):
    """The log cannot be read or written. No table depends on it."""


class Database:
    """One connection, shared by threads and opened again when it is lost. Parameters are `?`."""

    def __init__(self) -> None:
        self._lock = RLock()
        self._connection: Any = None
        self._depth = 0

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        with self._lock:
            try:
                if not self._depth and (self._connection is None or self._is_lost()):
                    self._reopen()
                return self._run(statement, parameters)
            except self._errors() as error:
                self._close()
                raise HistoryUnavailable(self._explain(error)) from error

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """A transaction that no other process's overlaps. It may be nested."""
        with self._lock:
            outermost = not self._depth
            if outermost:
                self._begin()
            self._depth += 1
            try:
                yield
                if outermost:
                    self.execute("COMMIT")
            except BaseException:
                if outermost:
                    self._close()
                raise
            finally:
                self._depth -= 1

    def _reopen(self) -> None:
        self._close()
        self._connection = self._open()
        if self._stored_format() is None:
            self._begin()
            for statement in _TABLES:
                self._run(statement, ())
            self._run(
                "INSERT INTO freshness_state VALUES ('format', ?) ON CONFLICT DO NOTHING",
                (str(FORMAT_VERSION),),
            )
            self._run("COMMIT", ())
        if (stored := self._stored_format()) != FORMAT_VERSION:
            self._close()
            raise HistoryUnavailable(
                f"The run history has format {stored}, and this release reads {FORMAT_VERSION}.\n"
                "Upgrade freshness-assets."
            )

    def _stored_format(self) -> int | None:
        try:
            rows = self._run("SELECT value FROM freshness_state WHERE key = 'format'", ())
        except self._errors():
            return None
        return int(rows[0][0]) if rows else None

    def _close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None

    def _run(self, statement: str, parameters: Sequence[object]) -> list[tuple[Any, ...]]:
        if self._connection is None:
            raise HistoryUnavailable("The run history's connection was lost.\nTry again.")
        cursor = self._connection.cursor()
        cursor.execute(self._spell(statement), tuple(parameters))
        return cursor.fetchall() if cursor.description else []

    def _spell(self, statement: str) -> str:
        return statement

    def _open(self) -> Any:
        raise NotImplementedError

    def _is_lost(self) -> bool:
        raise NotImplementedError

    def _begin(self) -> None:
        raise NotImplementedError

    def _errors(self) -> tuple[type[Exception], ...]:
        raise NotImplementedError

    def _explain(self, error: Exception) -> str:
        raise NotImplementedError


class Sqlite(Database):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._inode = 0

    def _open(self) -> sqlite3.Connection:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self._path, _PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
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
        self._inode = self._path.stat().st_ino
        return connection

    def _is_lost(self) -> bool:
        """Users may delete `.freshness/` at any time."""
        try:
            return self._path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    def _begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def _errors(self) -> tuple[type[Exception], ...]:
        return sqlite3.Error, OSError

    def _explain(self, error: Exception) -> str:
        return (
            f"The run history in {self._path} cannot be used: {error}.\n"
            "Free some space, make its folder writable, or delete the file: no table depends on it."
        )


class Postgres(Database):
    def __init__(self, url: str) -> None:
        super().__init__()
        self._url = url

    def _open(self) -> Any:
        connection = _psycopg().connect(self._url, connect_timeout=10)
        connection.autocommit = True
        return connection

    def _is_lost(self) -> bool:
        return bool(self._connection.closed)

    def _begin(self) -> None:
        self.execute("BEGIN; SELECT pg_advisory_xact_lock(?)", (_ADVISORY_LOCK,))

    def _spell(self, statement: str) -> str:
        return statement.replace("?", "%s")

    def _errors(self) -> tuple[type[Exception], ...]:
        return (_psycopg().Error,)

    def _explain(self, error: Exception) -> str:
        # The driver quotes a URL that it cannot parse, password and all.
        malformed = "invalid dsn" in str(error)
        cause = "its URL is malformed" if malformed else str(error).strip().partition("\n")[0]
        return (
            f"The run history in PostgreSQL cannot be used: {cause}.\n"
            "Check `history_url` in freshness.yml, and that the server is up."
        )


def _psycopg() -> Any:
    try:
        import psycopg2
    except ImportError:
        raise HistoryUnavailable(
            "`history_url` needs a PostgreSQL driver.\nInstall freshness-assets[cluster]."
        ) from None
    return psycopg2
