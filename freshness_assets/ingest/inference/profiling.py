"""Profiles files that are laid out alike: which text forms occur in each column of each."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from urllib.parse import unquote

from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.text_forms import TextForm, classify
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
_CALENDAR_PART = re.compile(
    r".*(quarter|month|week|day|hour|minute|second)|(.*_)?(mon?|min|hr|mm?|dd?|hh?)", re.IGNORECASE
)


@dataclass(frozen=True)
class ScanProfile:
    """A scan of some files, and the text forms in it.

    `forms[column][file]` is indexed by position in `scan.columns` and in `files`.
    """

    files: tuple[LandedFile, ...]
    scan: RawScan
    forms: tuple[Mapping[int, TextForm], ...]

    def overall(self, column: int) -> TextForm:
        return reduce(or_, set(self.forms[column].values()), TextForm.NOTHING)


def profile(sources: Sequence[OpenedFile], context: ReadContext, sample: bool) -> ScanProfile:
    """Classify every value, or the first rows for a `sample`. DuckDB raises for a damaged file."""
    files = tuple(source.file for source in sources)
    paths = [
        source.content.for_duckdb(
            context.connection, source.file.size if source.content is source.file.location else None
        )
        for source in sources
    ]
    scan = sources[0].layout.scan(text_list(paths), sources, context)
    in_folders = _partition_columns(files, context.options)
    scan = replace(scan, columns=(*scan.columns, *in_folders))
    forms: list[dict[int, TextForm]] = [{} for _ in scan.columns]
    if scan.columns:
        query = _query(scan, context.options, sample)
        for file, column, seen in context.connection.execute(query).fetchall():
            forms[column][file] = TextForm(seen)
    for column, seen_in in zip(in_folders, forms[len(forms) - len(in_folders) :], strict=True):
        for file, seen in seen_in.items():
            if column.zero_padded and seen == TextForm.LEADING_ZERO:
                seen_in[file] = TextForm.INT
    return ScanProfile(files, scan, tuple(forms))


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
        _partition_column(name, [values.get(name) for values in found])
        for name in names
        if wanted is None or name_key(name) in map(name_key, wanted)
    ]


def _partition_column(name: str, values: Sequence[str | None]) -> RawColumn:
    """month=01 is a number, and zip=01234 is a code."""
    padded = bool(_CALENDAR_PART.fullmatch(name)) and all(len(v or "") <= 3 for v in values)
    return replace(RawColumn.of_text(name, by_file(values)), zero_padded=padded, in_path=True)


def _query(scan: RawScan, options: ReadOptions, sample: bool) -> Sql:
    """A SELECT of file, column and forms. Cells are unnested, so one CASE serves all columns."""
    return sql(
        "SELECT {file}, position, bit_or({classify}) FROM "
        "(SELECT {file}, unnest([{cells}]) AS cell,"
        " unnest(range({count})) AS position FROM (FROM ({select}) {limit}))"
        " WHERE cell IS NOT NULL GROUP BY ALL",
        file=FILE,
        classify=classify(sql("cell"), options),
        cells=joined(map(_cell, scan.columns)),
        count=len(scan.columns),
        select=scan.select,
        limit=sql("LIMIT {}", SAMPLE_ROWS) if sample else sql(""),
    )


def _cell(column: RawColumn) -> Sql:
    if column.native and column.type != t.STRING:
        return sql("CASE WHEN hash({}) % 2 < 2 THEN 'typed' END", column.native)
    return column.as_double or column.text
