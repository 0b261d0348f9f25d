"""Keeps a stream that began in format 1, which did not pad CHAR(n), on the keys that it stored.

Its rows and its state hold 'a' where a read now gives 'a  '. So until a full refresh, it reads
those columns as plain strings without their padding.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.staging import fetch
from freshness_assets.refresh.streams.state import StreamState
from freshness_assets.tables import scan
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Snapshot

ShortChars = Mapping[str, list[str]]
"""Names of columns, by the name of their table."""


def short_chars(attempt: RefreshAttempt, state: StreamState) -> ShortChars:
    """Decided once, from the sources as the stream last saw them."""
    if state.short_chars is not None or not state.flows:
        return state.short_chars or {}
    found = [
        (str(name), *column)
        for name, source in attempt.sources.items()
        for column in _char_columns(attempt, source)
    ]
    if not any(is_short for _, _, is_short, _ in found):
        return {}
    columns: dict[str, list[str]] = {}
    for table, column, is_short, is_padded in found:
        # One with neither kind of value may be joined to one with short values.
        if is_short or not is_padded:
            columns.setdefault(table, []).append(column)
    return columns


def without_padding(rows: Sql, columns: Sequence[str]) -> Sql:
    trimmed = joined(sql("rtrim({0}, ' ') AS {0}", identifier(name)) for name in columns)
    return sql("SELECT * REPLACE ({}) FROM ({})", trimmed, rows) if columns else rows


def _char_columns(attempt: RefreshAttempt, source: Snapshot) -> Iterator[tuple[str, bool, bool]]:
    """Each one's name, whether it held a short value, and whether it held a padded one."""
    seen = attempt.record and attempt.record.sources.get(source.name)
    for field in (field for field in source.schema if field.width):
        with suppress(HistoryLost):
            if seen and seen.id == source.id and seen.version < source.version:
                earlier = source.at(seen.version)
                if field.name in (f.name for f in earlier.schema if f.type == t.STRING):
                    yield _lengths(attempt, earlier, field)
                    continue
        yield _lengths(attempt, source, field)


def _lengths(attempt: RefreshAttempt, table: Snapshot, field: t.Field) -> tuple[str, bool, bool]:
    query = sql(
        "SELECT bool_or(length({0}) < {1}), bool_or(ends_with({0}, ' ')) FROM ({2})",
        identifier(field.name),
        field.width or 0,
        scan.rows(attempt.connection, table, [field.name]),
    )
    [(is_short, is_padded)] = fetch(attempt, query)
    return field.name, bool(is_short), bool(is_padded)
