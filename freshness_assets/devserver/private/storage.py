"""Dagster's SQLite storages on pooled connections, where it opens one for every event."""

from functools import cache
from typing import Any, Self

import sqlalchemy as db
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.runs import SqliteRunStorage
from dagster._core.storage.schedules import SqliteScheduleStorage


@cache
def _engine(url: str) -> db.Engine:
    engine = db.create_engine(url, max_overflow=-1, connect_args={"timeout": 30})

    @db.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # A power cut may then lose the last events, but cannot damage the file.
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_size_limit = 8000000")

    @db.event.listens_for(engine, "after_cursor_execute")
    def remember(connection: db.Connection, cursor: Any, *_: Any) -> None:
        connection.info.setdefault("cursors", []).append(cursor)

    @db.event.listens_for(engine, "checkin")
    def release(connection: Any, record: Any) -> None:
        # A cursor left half read would show the connection's next user an old snapshot.
        for cursor in record.info.pop("cursors", ()) if connection else ():
            cursor.close()

    return engine


class PooledRunStorage(SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(_prepared(SqliteRunStorage, config_value["base_dir"]), inst_data)

    def connect(self) -> Any:
        return _engine(self._conn_string).begin()


class PooledScheduleStorage(SqliteScheduleStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> Self:
        return cls(_prepared(SqliteScheduleStorage, config_value["base_dir"]), inst_data)

    def connect(self) -> Any:
        return _engine(self._conn_string).begin()


@cache
def _prepared(storage: Any, folder: str) -> str:
    """The database's URL. Its schema is checked once, though every tick opens the instance."""
    return str(storage.from_local(folder)._conn_string)


class PooledEventLogStorage(ConsolidatedSqliteEventLogStorage):
    """One database for all runs, where the default makes a 140 KB file for each."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._watcher: SqlPollingEventWatcher | None = None
        self._asset_columns: dict[str, bool] = {}
        super().__init__(base_dir, inst_data)

    def _connect(self) -> Any:
        return _engine(self._conn_string).begin()

    def has_table(self, table_name: str) -> bool:
        return db.inspect(_engine(self._conn_string)).has_table(table_name)

    # Asked several times for every event, and answered by reading the table's schema.
    def _has_asset_key_col_on_connection(self, conn: Any, column_name: str) -> bool:
        if column_name not in self._asset_columns:
            self._asset_columns[column_name] = super()._has_asset_key_col_on_connection(
                conn, column_name
            )
        return self._asset_columns[column_name]

    # The inherited watch waits for the main file to change, but events go to its write-ahead log.
    def watch(self, run_id: str, cursor: str | None, callback: Any) -> None:
        self._watcher = self._watcher or SqlPollingEventWatcher(self)
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Any) -> None:
        if self._watcher:
            self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        if self._watcher:
            self._watcher.close()
