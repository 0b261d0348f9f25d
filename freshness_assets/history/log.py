"""Reading and writing the event log, and the small state that triggers keep beside it."""

import json
import os
import socket
import time
from contextlib import AbstractContextManager
from dataclasses import asdict, fields, replace
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from freshness_assets.definitions.settings import Settings
from freshness_assets.history.database import Database
from freshness_assets.history.entries import Cause, ExpectationCount, HistoryEntry

E = TypeVar("E", bound=HistoryEntry)

_PRUNE_EVERY_SECONDS = 3600
_ANY_TARGET = "(kind = :kind OR kind LIKE :kind || '@%')"


class History:
    """Safe across threads and processes. Every method may raise `HistoryUnavailable`.

    Targets that share a database do not steer each other. What one stores has "@target" after its
    kind or key, and it sees that and what was stored without a target.
    """

    def __init__(self, database: Database, retention: timedelta, target: str | None = None) -> None:
        self._suffix = f"@{target}" if target else ""
        self._database = database
        self._retention = retention
        self._pruned_at = 0.0

    @staticmethod
    def of(settings: Settings) -> "History":
        place = settings.history_url or settings.state_folder / "history.db"
        return _shared(place, settings.history_retention, settings.target, os.getpid())

    def put(self, entry: HistoryEntry) -> None:
        """Add an entry, or replace the one with its id."""
        body = json.dumps(asdict(replace(entry, worker=entry.worker or this_worker())), default=str)
        with self.exclusive():
            # Positions order the log, because clocks jump. They are at least the time in
            # microseconds, so that they still rise after the log was emptied.
            position = max(self.position() + 1, time.time_ns() // 1000)
            self._database.execute(
                "INSERT INTO freshness_entries VALUES (:id, :kind, :subject, :started_at,"
                " :ended_at, :position, :body) ON CONFLICT (id) DO UPDATE SET started_at ="
                " :started_at, ended_at = :ended_at, position = :position, body = :body",
                **vars(entry),
                kind=entry.kind + self._suffix,
                position=position,
                body=body,
            )
            self._prune()

    def entries(
        self,
        kind: type[E],
        subject: str | None = None,
        *,
        limit: int | None = None,
        unfinished: bool = False,
        after: int | None = None,
    ) -> list[E]:
        """Entries, the most recently put first. `after` is an earlier `position()`.

        Without a `subject`, they are those of every target.
        """
        where = _ANY_TARGET if subject is None else "kind = :kind AND subject = :subject"
        where += " AND ended_at IS NULL" * unfinished
        where += "" if after is None else " AND position > :after"
        query = f"SELECT position, body FROM freshness_entries WHERE {where}"
        query += " ORDER BY position DESC" + ("" if limit is None else " LIMIT :limit")
        rows = []
        for stored in {kind.kind, kind.kind + ("" if subject is None else self._suffix)}:
            rows += self._database.execute(
                query, kind=stored, subject=subject, after=after, limit=limit
            )
        return [_decode(kind, body) for _, body in sorted(rows, reverse=True)[:limit]]

    def get(self, kind: type[E], entry_id: str) -> E | None:
        query = f"SELECT body FROM freshness_entries WHERE id = :id AND {_ANY_TARGET}"
        rows = self._database.execute(query, id=entry_id, kind=kind.kind)
        return _decode(kind, rows[0][0]) if rows else None

    def position(self) -> int:
        """A number that rises with every `put`."""
        return self._database.execute("SELECT max(position) FROM freshness_entries")[0][0] or 0

    def state(self, key: str) -> Any:
        """The JSON value kept under `key`, or None."""
        query = "SELECT value FROM freshness_state WHERE key IN (:key, :own) ORDER BY key DESC"
        rows = self._database.execute(query, key=key, own=key + self._suffix)
        return json.loads(rows[0][0]) if rows else None

    def set_state(self, key: str, value: Any) -> None:
        """Keep a JSON value, or with None forget it."""
        key += self._suffix
        if value is None:
            self._database.execute("DELETE FROM freshness_state WHERE key = :key", key=key)
            return
        self._database.execute(
            "INSERT INTO freshness_state VALUES (:key, :value)"
            " ON CONFLICT (key) DO UPDATE SET value = excluded.value",
            key=key,
            value=json.dumps(value),
        )

    def exclusive(self) -> AbstractContextManager[None]:
        """Hold other writers off while reading, deciding and writing. Keep it short."""
        return self._database.exclusive()

    def _prune(self) -> None:
        now = time.time()
        if abs(now - self._pruned_at) > min(_PRUNE_EVERY_SECONDS, self._retention.total_seconds()):
            self._pruned_at = now
            self._database.execute(
                "DELETE FROM freshness_entries WHERE ended_at < :expiry",
                expiry=now - self._retention.total_seconds(),
            )


def this_worker() -> str:
    return os.environ.get("FRESHNESS_WORKER") or f"{socket.gethostname()}:{os.getpid()}"


@cache
def _shared(place: str | Path, retention: timedelta, target: str | None, process: int) -> History:
    """One to a process: a connection does not survive a fork."""
    return History(Database(place), retention, target)


def _decode(kind: type[E], body: str) -> E:
    stored = json.loads(body)
    stored["cause"] = _known(Cause, stored["cause"])
    if "expectations" in stored:
        stored["expectations"] = [_known(ExpectationCount, e) for e in stored["expectations"]]
    return _known(kind, stored)


T = TypeVar("T")


def _known(kind: type[T], stored: dict[str, Any]) -> T:
    """Build a dataclass from the fields it has, so that a later release's additions do no harm."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(
        **{k: tuple(v) if isinstance(v, list) else v for k, v in stored.items() if k in names}
    )
