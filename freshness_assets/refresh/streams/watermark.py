"""How far event time has come: watermark = max(earlier watermark, newest event time - delay)."""

from collections.abc import Sequence
from dataclasses import dataclass

from freshness_assets.duck.text import Sql, sql


@dataclass(frozen=True)
class Advance:
    """A watermark before and after one batch, in microseconds. It is None until a row has come."""

    before: int | None = None
    after: int | None = None

    @classmethod
    def past(cls, before: int | None, newest: int | None, delay: int) -> "Advance":
        if newest is None:
            return cls(before, before)
        reached = (newest // 1000 - delay // 1000) * 1000  # Spark keeps it in milliseconds.
        return cls(before, reached if before is None else max(before, reached))

    @classmethod
    def of_all(cls, advances: Sequence["Advance"]) -> "Advance":
        """Where streams meet, the slowest decides."""
        return cls(_least([a.before for a in advances]), _least([a.after for a in advances]))

    def is_late(self, micros: Sql) -> Sql:
        return _reached(micros, self.before)

    def has_ended(self, micros: Sql) -> Sql:
        return _reached(micros, self.after)


def _least(times: Sequence[int | None]) -> int | None:
    known = [time for time in times if time is not None]
    return min(known) if known and len(known) == len(times) else None


def _reached(micros: Sql, watermark: int | None) -> Sql:
    return sql("FALSE") if watermark is None else sql("(({} <= {}) IS TRUE)", micros, watermark)
