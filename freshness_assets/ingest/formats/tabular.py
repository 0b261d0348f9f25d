"""Rows of text cells as DuckDB reads them: straight from a tidy CSV file, or from a clean copy."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from freshness_assets.duck.text import Sql, all_of, any_of, joined, literal, sql
from freshness_assets.ingest.inference.headers import (
    HEAD_ROWS,
    DetectedTable,
    Row,
    find_table,
    is_blank,
    is_total,
)
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import (
    FILE,
    Malformed,
    OpenedFile,
    RawColumn,
    RawScan,
    ReadContext,
)
from freshness_assets.storage.local import LocalLocation

LINE_LIMIT = 2_000_000


@dataclass(frozen=True)
class TabularLayout:
    names: tuple[str, ...]
    header: tuple[str, ...]
    decimal_comma: bool | None
    separator: str = ","
    quote: str = '"'
    skip: int = 0
    compression: str = "none"
    line_limit: int = LINE_LIMIT
    """DuckDB sets aside a buffer of several times this for each file."""

    def scan(self, paths: Sql, context: ReadContext) -> RawScan:
        cells = [sql("v{}", index) for index in range(len(self.names))]
        # Files that were joined end to end repeat their header.
        repeats_header = all_of(
            sql("{} IS NOT DISTINCT FROM {}", cell, literal(text or None))
            for cell, text in zip(cells, self.header, strict=False)
        )
        select = sql(
            "SELECT file_index::BIGINT AS {file}, * FROM read_csv({paths}, auto_detect = false,"
            " header = false, hive_partitioning = false, columns = {{{columns}}}, delim = {sep},"
            " quote = {quote}, escape = {quote}, skip = {skip}, compression = {compression},"
            " max_line_size = {limit}, buffer_size = {buffer}) WHERE ({filled}) AND NOT ({header})",
            file=FILE,
            paths=paths,
            columns=joined(sql("{}: 'VARCHAR'", cell) for cell in cells),
            sep=literal(self.separator),
            quote=literal(self.quote),
            skip=self.skip,
            compression=literal(self.compression),
            limit=self.line_limit,
            buffer=4 * self.line_limit,
            filled=any_of(sql("{} IS NOT NULL", cell) for cell in cells),
            header=repeats_header if len(self.header) > 1 else sql("FALSE"),
        )
        columns = (
            RawColumn.of_text(name or f"_c{index}", _tidied(cell, context.options), not name)
            for index, (name, cell) in enumerate(zip(self.names, cells, strict=True))
        )
        return RawScan(select, tuple(columns), self.decimal_comma)


def clean_copy(
    file: LandedFile,
    rows: Iterable[Row],
    context: ReadContext,
    decimal_comma: bool | None,
    spaced: bool = False,
) -> OpenedFile | None:
    """Write the table among `rows` as plain CSV. None if there is no table."""
    rest = islice(rows, context.options.skip_rows, None)
    head = list(islice(_from_first_filled(rest), HEAD_ROWS))
    table = find_table(head, context, spaced)
    if table is None:
        return None
    data = head[table.start :]
    copy = context.scratch.new_file()
    with copy.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
        writer.writerows(_squared(_without_total(chain(data, rest), data), table, context.options))
    layout = TabularLayout((*table.names, ""), table.header, decimal_comma)
    return OpenedFile(file, LocalLocation(str(copy)), layout)


def _from_first_filled(rows: Iterator[Row]) -> Iterator[Row]:
    first = next((row for row in rows if not is_blank(row)), None)
    return chain([] if first is None else [first], rows)


def _without_total(rows: Iterable[Row], first_rows: Sequence[Row]) -> Iterator[Row]:
    last = None
    for row in rows:
        if not is_blank(row):
            if last is not None:
                yield last
            last = row
    if last is not None and not is_total(last, first_rows):
        yield last


def _squared(rows: Iterable[Row], table: DetectedTable, options: ReadOptions) -> Iterator[Row]:
    """Short rows are padded. A long row's last cell holds those that have no column."""
    width = len(table.names)
    needed = max((index + 1 for index, name in enumerate(table.names) if name), default=0)
    for number, row in enumerate(rows, 1):
        surplus = row[width:]
        if len(row) < needed or not is_blank(surplus):
            if options.mode == "FAILFAST":
                raise Malformed(f"row {number:,} has {len(row)} values for {needed} columns.")
            if options.mode == "DROPMALFORMED":
                continue
        extra = "" if is_blank(surplus) else ",".join(surplus)
        yield [*row[:width], *[""] * (width - len(row)), extra]


def _tidied(cell: Sql, options: ReadOptions) -> Sql:
    if options.trim_left:
        cell = sql("nullif(ltrim({}, ' ' || chr(9)), '')", cell)
    if options.trim_right:
        cell = sql("nullif(rtrim({}, ' ' || chr(9)), '')", cell)
    if options.null_value:
        cell = sql("nullif({}, {})", cell, literal(options.null_value))
    return cell
