"""Reads the dates and timestamps that Spark wrote in its legacy calendar, Julian before 1582."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.libraries import DuckConnection
from freshness_assets.tables.errors import reading_files
from freshness_assets.tables.snapshot import DataFile, Snapshot, StoredField

_SPARK = "org.apache.spark."
_OUR_FILE = re.compile(r"part-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}-\d+\.parquet$")
_MODERN = re.compile(r"(19|[2-9]\d)\d\d-")
_UTC = ("UTC", "Etc/UTC", "GMT", "Etc/GMT", "Z", "+00:00")


class Calendar(NamedTuple):
    """What a file's footer says of its calendar. `zone` is that of the session that wrote it."""

    legacy_dates: bool = False
    legacy_timestamps: bool = False
    zone: str = ""


_GREGORIAN = Calendar()


def calendars_of(
    connection: DuckConnection,
    snapshot: Snapshot,
    files: Sequence[DataFile],
    columns: Sequence[StoredField],
) -> list[Calendar]:
    """Each file's calendar, as far as it matters to `columns`, which hold dates or timestamps."""
    unread = [f for f in files if columns and Calendar not in f.derived and _in_doubt(f, columns)]
    if unread:
        paths = [snapshot.locate(file.path).for_duckdb(connection, file.size) for file in unread]
        query = sql(
            "SELECT list_filter(parquet_kv_metadata, lambda e: contains(e.key::VARCHAR, {})),"
            " list_contains(list_transform(parquet_schema, lambda e: e.type), 'INT96')"
            " FROM parquet_full_metadata({})",
            literal(_SPARK),
            literal(paths),
        )
        with reading_files():
            found = connection.execute(query).fetchall()
        for file, (entries, int96) in zip(unread, found, strict=True):
            file.derived[Calendar] = calendar_of({e["key"]: e["value"] for e in entries}, int96)
    return [file.derived.get(Calendar, _GREGORIAN) if columns else _GREGORIAN for file in files]


def _in_doubt(file: DataFile, columns: Sequence[StoredField]) -> bool:
    """The two calendars agree from 1900 on, in every zone."""
    if _OUR_FILE.search(file.path):
        return False
    lowest = file.stats.get("minValues") or {}
    return not all(_MODERN.match(str(lowest.get(column.name))) for column in columns)


def calendar_of(metadata: Mapping[bytes, bytes | None], int96: bool) -> Calendar:
    """Spark knew no other calendar before 3.0, or for INT96 timestamps before 3.1."""
    marks = {
        k.decode(errors="replace").removeprefix(_SPARK): v or b""
        for k, v in metadata.items()
        if k.startswith(_SPARK.encode())
    }
    version = tuple(map(int, re.findall(rb"\d+", marks.get("version", b""))[:2])) or (3, 1)
    dates = version < (3, 0) or "legacyDateTime" in marks
    timestamps = (version < (3, 1) or "legacyINT96" in marks) if int96 else dates
    return Calendar(dates, timestamps, marks.get("timeZone", b"").decode() if timestamps else "")


def rebased_date(date: Sql) -> Sql:
    return sql("({} - {})", date, _days_ahead(date))


def rebased_timestamp(moment: Sql, zone: str) -> Sql:
    """Before 1900, Java's two libraries also disagree on the offsets of zones other than UTC."""
    if zone not in _UTC:
        complaint = (
            "A table has a timestamp before 1900 that Spark wrote in its legacy calendar, in a "
            "time zone not known to be UTC.\nWrite it again with "
            "spark.sql.parquet.datetimeRebaseModeInWrite and int96RebaseModeInWrite as CORRECTED."
        )
        template = "CASE WHEN {0} < TIMESTAMPTZ '1900-01-01 00:00:00Z' THEN error({1}) ELSE {0} END"
        return sql(template, moment, literal(complaint))
    days = _days_ahead(sql("make_timestamp(epoch_us({}))::DATE", moment))
    return sql("make_timestamptz(epoch_us({}) - {} * 86400000000)", moment, days)


def _days_ahead(date: Sql) -> Sql:
    """How many days later a Julian date falls than the Gregorian one of the same name."""
    # Julian years, each from March, since 4801 BC.
    year = sql("((4 * ({} - DATE '1970-01-01' + 2472670) + 3) // 1461)", date)
    return sql(
        "(CASE WHEN {0} < DATE '1582-10-15' THEN {1} // 100 - {1} // 400 - 38 ELSE 0 END)::INTEGER",
        date,
        year,
    )
