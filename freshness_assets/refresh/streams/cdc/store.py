"""The events applied so far, in a few private Parquet files that are each sorted by key."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from freshness_assets.duck.text import Sql, joined, literal, sql
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.cdc.events import EventLayout
from freshness_assets.refresh.streams.cdc.versions import deciding_events
from freshness_assets.tables.writing import write_parquet

_GROWTH = 4


@dataclass(frozen=True)
class EventStore:
    """Segments are (name, number of events), each several times the size of the next."""

    attempt: RefreshAttempt
    layout: EventLayout
    segments: tuple[tuple[str, int], ...]
    truncation: str | None
    """The file that holds the sequence of the latest truncate."""

    def events(self) -> Sql:
        return self._read(self.segments)

    def live(self, events: Sql) -> Sql:
        """Those of `events` that come after the latest truncate."""
        if self.truncation is None:
            return events
        return sql(
            "SELECT * FROM ({0}) WHERE {1} > (SELECT {1} FROM {2})",
            *(events, self.layout.ordered(), self._parquet(self.truncation)),
        )

    def truncating(self, sequence: Sql) -> "EventStore":
        name, _ = self._write(sequence)
        return replace(self, truncation=name)

    def adding(self, events: Sql, count: int) -> "EventStore":
        if not count:
            return self
        kept = list(self.segments)
        while kept and kept[-1][1] < count * _GROWTH:
            count += kept.pop()[1]
        merged = sql("({}) UNION ALL ({})", events, self._read(self.segments[len(kept) :]))
        deciding = deciding_events(self.live(merged), self.layout)
        keys = joined(self.layout.key_columns)
        segment = self._write(sql("SELECT * FROM ({}) ORDER BY {}", deciding, keys))
        return replace(self, segments=(*kept, segment))

    def _read(self, segments: Sequence[tuple[str, int]]) -> Sql:
        """Older files may lack columns, or hold them in narrower types."""
        layout, null = self.layout, sql("NULL")
        blank = layout.typed([null] * len(layout.fields), null, sql("FALSE"))
        selects = [sql("SELECT {} WHERE FALSE", blank)]
        selects += [sql("SELECT * FROM {}", self._parquet(name)) for name, _ in segments]
        typed = layout.typed(layout.values, sql("seq"), sql("deleted"))
        return sql("SELECT {} FROM ({})", typed, joined(selects, " UNION ALL BY NAME "))

    def _parquet(self, name: str) -> Sql:
        path = (self.attempt.private / name).for_duckdb(self.attempt.connection)
        return sql(
            "read_parquet({}, hive_partitioning = false, can_have_nan = true)", literal(path)
        )

    def _write(self, rows: Sql) -> tuple[str, int]:
        name = f"events-{secrets.token_hex(8)}.parquet"
        return name, write_parquet(self.attempt.connection, self.attempt.private / name, rows)
