"""Rows of text cells as DuckDB reads them: straight from a tidy CSV file, or from a clean copy."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from freshness_assets.duck.text import Sql, all_of, any_of, joined, literal, sql
from freshness_assets.ingest.inference.cells import Row, is_blank
from freshness_assets.ingest.inference.headers import HEAD_ROWS, DetectedTable, find_table
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import (
    CORRUPT_RECORD,
    FILE,
    Malformed,
    OpenedFile,
    RawColumn,
    RawScan,
    ReadContext,
)
from freshness_assets.storage.local import LocalLocation

BYTE_ORDER_MARK = "\ufeff"
LINE_LIMIT = 2_000_000
# In a clean copy a character takes up to four bytes, and a faulty line is there twice.
_COPY_LIMIT = 9 * LINE_LIMIT


class FaultyRow(list[str]):
    """The cells that could be made of a faulty line, with the line itself."""

    def __init__(self, cells: Row, line: str) -> None:
        super().__init__(cells)
        self.line = line


class QuotedBlank(list[str]):
    """A line such as `""`, which is how a missing value is written in a file of one column."""


class DateCell(str):
    """A spreadsheet's own date or time, in ISO 8601 whatever format its texts are in."""


class ErrorCell(str):
    """A spreadsheet's error, such as #DIV/0!. It counts as empty, and its text is rescued."""

    error: str

    @classmethod
    def of(cls, error: str) -> "ErrorCell":
        cell = cls()
        cell.error = error
        return cell


@dataclass(frozen=True)
class TabularLayout:
    names: tuple[str, ...]
    repeated_header: tuple[str, ...]
    """Rows equal to this are left out: files that were joined end to end have them."""
    decimal_comma: bool | None
    separator: str = ","
    quote: str = '"'
    skip: int = 0
    compression: str = "none"
    line_limit: int = LINE_LIMIT
    """DuckDB sets aside a buffer of several times this for each file."""
    error_names: tuple[str, ...] = ()
    """After `names` come the texts of the errors in these columns."""
    marks_dates: bool = False
    """A last cell lists the positions of the row's `DateCell`s, as in ` 0 3 `."""
    is_workbook: bool = False
    is_copy: bool = False
    """Its lines end in \\n. DuckDB would go by the first line break, even one inside a value."""

    def scan(self, paths: Sql, files: Sequence[OpenedFile], context: ReadContext) -> RawScan:
        cells = [sql("v{}", index) for index in range(len(self.names + self.error_names))]
        dates = [sql("dates")] if self.marks_dates else []
        is_one_column = len(cells) == 1
        repeats_header = all_of(
            _is_header_cell(cell, text, first=not n)
            for n, (cell, text) in enumerate(zip(cells, self.repeated_header, strict=False))
        )
        filled = any_of(sql("{} IS NOT NULL", cell) for cell in cells)
        select = sql(
            "SELECT file_index::BIGINT AS {file}, * FROM read_csv({paths}, auto_detect = false,"
            " header = false, hive_partitioning = false, columns = {{{columns}}}, delim = {sep},"
            " quote = {quote}, escape = {quote}, skip = {skip}, compression = {compression},"
            " max_line_size = {limit}, buffer_size = {buffer}{line_end},"
            " allow_quoted_nulls = {quoted_nulls})"
            " WHERE ({filled}) AND NOT ({header})",
            line_end=sql(", new_line = '\\n'" if self.is_copy else ""),
            quoted_nulls=literal(not is_one_column),
            file=FILE,
            paths=paths,
            columns=joined(sql("{}: 'VARCHAR'", cell) for cell in cells + dates),
            sep=literal(self.separator),
            quote=literal(self.quote),
            skip=self.skip,
            compression=literal(self.compression),
            limit=self.line_limit,
            buffer=4 * self.line_limit,
            filled=sql("TRUE") if self.is_copy else filled,
            header=repeats_header if self.repeated_header else sql("FALSE"),
        )
        values = [sql("nullif({}, '')", *cells)] if is_one_column else cells
        columns = [
            RawColumn.of_text(name or f"_c{index}", _tidied(value, context.options), not name)
            for index, (name, value) in enumerate(zip(self.names, values, strict=False))
        ]
        if self.marks_dates:
            columns = [
                replace(column, is_iso=sql("contains(dates, {})", literal(f" {index} ")))
                for index, column in enumerate(columns)
            ]
        errors = (
            RawColumn.of_text(name, cell, unnamed=True)
            for name, cell in zip(self.error_names, cells[len(self.names) :], strict=True)
        )
        return RawScan(
            select, (*columns, *errors), self.decimal_comma, written_whole=self.is_workbook
        )


def clean_copy(
    file: LandedFile,
    rows: Iterable[Row],
    context: ReadContext,
    decimal_comma: bool | None,
    spaced: bool = False,
    with_errors: Sequence[int] = (),
    marks_dates: bool = False,
) -> OpenedFile | None:
    """Write the table among `rows` as plain CSV. None if there is no table.

    `with_errors` are the positions at which a row may have an `ErrorCell`.
    """
    options = context.options
    rest = islice(rows, options.skip_rows, None)
    skipped, quoted, head = 0, list[Row](), []
    for row in rest:
        if not is_blank(row):
            head = [row, *islice(rest, HEAD_ROWS - 1)]
            break
        skipped += 1
        quoted += [row] if isinstance(row, QuotedBlank) else []
    table = find_table(head, context, spaced, skipped)
    if table is None and quoted and (options.header is False or options.schema):
        names = context.expected if options.schema else ("_c0",)
        table, quoted = DetectedTable(names, (), 0), quoted[bool(options.header) :]
    if table is None:
        return None
    data = chain([] if table.header else quoted, head[table.start :], rest)
    copy, any_faulty, longest = context.scratch.new_file(), False, 0
    with copy.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for row in _squared(data, table, options, with_errors, marks_dates):
            longest = max(longest, writer.writerow(row))
            any_faulty |= bool(row[len(table.names) + 1])
    names = (*table.names, "", CORRUPT_RECORD if any_faulty else "")
    limit = LINE_LIMIT if longest < LINE_LIMIT // 4 else _COPY_LIMIT
    errors = tuple("".join(table.names[n : n + 1]) or f"_c{n}" for n in with_errors)
    layout = TabularLayout(
        names,
        repeated_header(table),
        decimal_comma,
        line_limit=limit,
        error_names=errors,
        marks_dates=marks_dates,
        is_copy=True,
    )
    return OpenedFile(file, LocalLocation(str(copy)), layout)


def repeated_header(table: DetectedTable) -> tuple[str, ...]:
    return table.header if table.skips_repeats else ()


def _is_header_cell(cell: Sql, text: str, first: bool) -> Sql:
    """A header that comes again may have its file's byte-order mark, even before a quote."""
    marked = [BYTE_ORDER_MARK + text, f'{BYTE_ORDER_MARK}"{text}"'] if first else []
    spellings = map(literal, [text or None, *marked])
    return sql("({})", any_of(sql("{} IS NOT DISTINCT FROM {}", cell, s) for s in spellings))


def _squared(
    rows: Iterable[Row],
    table: DetectedTable,
    options: ReadOptions,
    with_errors: Sequence[int],
    marks_dates: bool,
) -> Iterator[Row]:
    """Short rows are padded. Two more cells hold the values without a column, and a faulty line."""
    width = len(table.names)
    needed = max((index + 1 for index, name in enumerate(table.names) if name), default=0)
    keeps_ragged = any(field.name == CORRUPT_RECORD for field in options.schema or ())
    for number, row in enumerate(rows, 1):
        line = row.line if isinstance(row, FaultyRow) else ""
        errors = [getattr(row[n], "error", "") for n in with_errors] if with_errors else ()
        is_data = line or any(errors) or (needed == 1 and isinstance(row, QuotedBlank))
        if not is_data and is_blank(row):
            continue
        surplus = row[width:]
        if len(row) < needed or not is_blank(surplus):
            if options.mode == "FAILFAST":
                raise Malformed(f"row {number:,} has {len(row)} values for {needed} columns.")
            if options.mode == "DROPMALFORMED":
                continue
            line = line or (options.separator or ",").join(row) * keeps_ragged
        extra = "" if is_blank(surplus) else ",".join(surplus)
        dates = [_date_positions(row)] if marks_dates else ()
        yield [*row[:width], *[""] * (width - len(row)), extra, line, *errors, *dates]


def _date_positions(row: Row) -> str:
    return "".join(f" {n} " for n, cell in enumerate(row) if isinstance(cell, DateCell))


def _tidied(cell: Sql, options: ReadOptions) -> Sql:
    if options.trim_left:
        cell = sql("nullif(ltrim({}, ' ' || chr(9)), '')", cell)
    if options.trim_right:
        cell = sql("nullif(rtrim({}, ' ' || chr(9)), '')", cell)
    if options.null_value:
        cell = sql("nullif({}, {})", cell, literal(options.null_value))
    return cell
