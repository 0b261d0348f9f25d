"""Looking at the values of files that are laid out alike, to learn how each column is spelt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from urllib.parse import unquote

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.text_types import Spelt, spelling
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import (
    FILE,
    OpenedFile,
    RawColumn,
    RawScan,
    ReadContext,
    by_file,
    text_list,
)

SAMPLE_ROWS = 4096


@dataclass(frozen=True)
class Group:
    """`spelt[column][file]` goes by positions in `scan.columns` and `files`."""

    files: tuple[LandedFile, ...]
    scan: RawScan
    spelt: tuple[Mapping[int, Spelt], ...]

    def overall(self, column: int) -> Spelt:
        return reduce(or_, set(self.spelt[column].values()), Spelt.NOTHING)


def survey(sources: Sequence[OpenedFile], reading: ReadContext, sample: bool) -> Group:
    """Unless it is a `sample`, every value is read, so DuckDB raises for any damaged file."""
    files = tuple(source.file for source in sources)
    paths = [
        source.content.for_duckdb(
            reading.connection, source.file.size if source.content is source.file.location else None
        )
        for source in sources
    ]
    scan = sources[0].layout.scan(text_list(paths), reading)
    in_folders = _partition_columns(files, reading.options)
    scan = replace(scan, columns=(*scan.columns, *in_folders))
    spelt: list[dict[int, Spelt]] = [{} for _ in scan.columns]
    if scan.columns:
        query = _query(scan, reading.options, sample)
        for file, column, seen in reading.connection.execute(query).fetchall():
            spelt[column][file] = Spelt(seen)
    for column, seen_in in zip(in_folders, spelt[len(spelt) - len(in_folders) :], strict=True):
        for file in [file for file, seen in seen_in.items() if seen == Spelt.LEADING_ZERO]:
            # month=01 is a number, unlike the code 007 in a file.
            if len(partition_values(files[file])[column.name] or "") < 10:
                seen_in[file] = Spelt.INT
    return Group(files, scan, tuple(spelt))


def partition_values(file: LandedFile) -> dict[str, str | None]:
    """What the file's folders, such as day=2026-01-31, say about its rows."""
    values = {}
    for folder in file.relative.split("/")[:-1]:
        name, equals, value = folder.partition("=")
        if name and equals:
            absent = value in ("", "__HIVE_DEFAULT_PARTITION__")
            values[unquote(name)] = None if absent else unquote(value)
    return values


def _partition_columns(files: Sequence[LandedFile], options: ReadOptions) -> list[RawColumn]:
    found = [partition_values(file) for file in files]
    names = dict.fromkeys(name for values in found for name in values)
    wanted = options.partition_columns
    return [
        RawColumn.of_text(name, by_file([values.get(name) for values in found]))
        for name in names
        if wanted is None or name_key(name) in map(name_key, wanted)
    ]


def _query(scan: RawScan, options: ReadOptions, sample: bool) -> Sql:
    """One row to a cell, so that the long CASE is planned once however many columns there are."""
    return sql(
        "SELECT {file}, position, bit_or({spelling}) FROM "
        "(SELECT {file}, unnest([{cells}]) AS cell,"
        " unnest(range({count})) AS position FROM (FROM ({select}) {limit}))"
        " WHERE cell IS NOT NULL GROUP BY ALL",
        file=FILE,
        spelling=spelling(sql("cell"), options),
        cells=joined(map(_cell, scan.columns)),
        count=len(scan.columns),
        select=scan.select,
        limit=sql("LIMIT {}", SAMPLE_ROWS) if sample else sql(""),
    )


def _cell(column: RawColumn) -> Sql:
    if column.native and column.type != t.STRING:
        return sql("CASE WHEN hash({}) % 2 < 2 THEN 'typed' END", column.native)
    return column.text
