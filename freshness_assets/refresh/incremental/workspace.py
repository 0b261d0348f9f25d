"""Where one refresh keeps what it computes: temporary tables, which spill like any other."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy

from freshness_assets.duck.text import Sql, sql
from freshness_assets.libraries import DuckConnection
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.bags import WEIGHT, Columns
from freshness_assets.refresh.incremental.change import Change, Settled
from freshness_assets.refresh.incremental.index_runs import Hashes
from freshness_assets.refresh.incremental.indexes import Indexes
from freshness_assets.storage.location import Location

_numbers = count()


@dataclass(frozen=True)
class Workspace:
    connection: DuckConnection
    private: Location
    """The table's folder for private files."""
    indexes: Indexes
    recomputed: list[str] = field(default_factory=list)
    """The operators that had to be computed from all of their source rows."""
    _sizes: dict[Sql, int] = field(default_factory=dict)

    @classmethod
    def of(cls, attempt: RefreshAttempt) -> "Workspace":
        return cls(attempt.connection, attempt.private, attempt.indexes)

    def hashes(self, rows: Sql, key: Columns) -> Hashes:
        """The hash of `key` in each row, by which an index finds it."""
        query = sql("SELECT {} AS hashed FROM ({})", bags.row_hash(key), rows)
        return numpy.asarray(self.connection.execute(query).fetchnumpy()["hashed"], numpy.uint64)

    def fetch(self, query: Sql) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def keep(self, rows: Sql | None) -> Sql | None:
        """Compute the rows now. The result is None if there are none."""
        return self.keep_counted(rows)[0]

    def keep_counted(self, rows: Sql | None) -> tuple[Sql | None, int]:
        if rows is None:
            return None, 0
        if rows in self._sizes:
            return rows, self._sizes[rows]
        name = sql("kept_{}", next(_numbers))
        [(size,)] = self.fetch(sql("CREATE TEMP TABLE {} AS {}", name, rows))
        kept = sql("SELECT * FROM {}", name)
        self._sizes[kept] = size
        return (kept if size else None), size

    def settle(self, change: Change, columns: Columns) -> Settled:
        if isinstance(change, Settled):
            return change
        if change.added and change.removed:
            return self.settle_weighted(
                bags.weighted(change.added, change.removed, columns), columns
            )
        added, rows_added = self.keep_counted(change.added)
        removed, rows_removed = self.keep_counted(change.removed)
        return Settled(added, removed, rows_added, rows_removed)

    def settle_signed(self, rows: Sql, columns: Columns) -> Settled:
        """For rows of weight 1 or -1 that are likely all of one sign, and so need no netting."""
        change = self._split(rows, columns)
        if change.added and change.removed:
            return self.settle(Change(change.added, change.removed), columns)
        return change

    def settle_weighted(self, rows: Sql, columns: Columns) -> Settled:
        return self._split(bags.netted(rows, columns), columns)

    def _split(self, rows: Sql, columns: Columns) -> Settled:
        kept, distinct = self.keep_counted(rows)
        if kept is None:
            return Settled()
        totals = "SELECT sum(greatest({0}, 0)), sum(greatest(-{0}, 0)) FROM ({1})"
        [(gained, lost)] = self.fetch(sql(totals, WEIGHT, kept))

        def bag(sign: int) -> Sql:
            if gained + lost > distinct:
                return bags.copies(kept, columns, sign)
            return sql("SELECT {} FROM ({}) WHERE {} = {}", bags.ids(columns), kept, WEIGHT, sign)

        return Settled(bag(1) if gained else None, bag(-1) if lost else None, gained, lost)
