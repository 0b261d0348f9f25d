"""Splits the lines of a CSV file into rows, for files that DuckDB cannot read as they are."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator

from freshness_assets.ingest.decoding import UNDECODED, escaped, too_long
from freshness_assets.ingest.formats.tabular import (
    BYTE_ORDER_MARK,
    LINE_LIMIT,
    FaultyRow,
    QuotedBlank,
)
from freshness_assets.ingest.inference.cells import Row
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import Malformed

# A noncharacter, which no text holds. Python's reader takes only one character as a separator.
STAND_IN = "\ufdd0"
DOS_END = "\x1a"
"""What `copy` on Windows, and some old programs, put after the last line."""


class BadQuoting(Malformed):
    """A quoted value is not closed where it ends."""


class _TooLong(Exception):
    pass


def split_lines(
    lines: Iterable[str], separator: str, quote: str, strict: bool = False, spaced: bool = False
) -> Iterator[Row]:
    """Python's reader. An empty `quote` turns quoting off."""
    csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))
    return csv.reader(
        lines,
        delimiter=separator,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        strict=strict,
        skipinitialspace=spaced,
    )


class CsvRows:
    """Rows with long separators, comments, and escapes that apply only to quotes.

    If `forgiving`, a stray quote costs only the line that it is on.
    """

    def __init__(
        self, separator: str, escape: str, spaced: bool, forgiving: bool, options: ReadOptions
    ) -> None:
        self._separator, self._spaced, self._options = separator, spaced, options
        self._escape, self._forgiving = "" if escape == options.quote else escape, forgiving
        quote, between = re.escape(options.quote or '"'), re.escape(separator)
        self._padded_end = re.compile(rf"(?<=[^{quote}]{quote}) +(?={between}|\r?\n?$)")
        self._record: list[str] = []
        self._again: deque[str] = deque()
        self._line = 1

    def of(self, lines: Iterator[str]) -> Iterator[Row]:
        while True:
            try:
                yield from self._rows(lines)
                return
            except (csv.Error, _TooLong) as error:
                if not self._forgiving or isinstance(error, _TooLong):
                    raise self._refusal(error) from error
                first, *others = self._record
                self._again.extendleft(reversed(others))
                self._record, self._line = [], self._line + 1
                cells = self._split([self._prepared(first.rstrip("\r\n"), True)], strict=False)
                yield from self._faulty(next(cells), first)

    def _rows(self, lines: Iterator[str]) -> Iterator[Row]:
        lenient, width, steady = self._options.forgives, 0, 0
        for row in self._split(self._fed(lines), strict=True):
            record, self._record = self._record, []
            if len(row) < width and steady > 1 and not self._options.mode:
                self._require_line_end(record[-1])
            if row:
                width, steady = len(row), steady + 1 if len(row) == width else 1
            self._line += len(record)
            if lenient and any(map(UNDECODED.search, record)):
                yield from self._faulty(row, "".join(record))
            elif len(row) == 1 and not row[0].strip() and record[0].strip():
                yield QuotedBlank(row)
            else:
                yield row

    def _split(self, lines: Iterable[str], strict: bool) -> Iterator[Row]:
        separator, quote = self._separator, self._options.quote
        if len(separator) == 1:
            return split_lines(lines, separator, quote, strict=strict, spaced=self._spaced)
        marked = (line.replace(separator, STAND_IN) for line in lines)
        rows = split_lines(marked, STAND_IN, quote, strict=strict, spaced=self._spaced)
        return ([cell.replace(STAND_IN, separator) for cell in row] for row in rows)

    def _fed(self, lines: Iterator[str]) -> Iterator[str]:
        """The lines, noting those of the record at hand."""
        size = 0
        while line := self._again.popleft() if self._again else next(lines, ""):
            starts_row = not self._record
            self._record.append(line)
            size = len(line) + (0 if starts_row else size)
            if size > LINE_LIMIT:
                raise _TooLong
            if not starts_row and self._options.multi_line is False:
                raise csv.Error
            yield self._prepared(line, starts_row)

    def _faulty(self, row: Row, line: str) -> Iterator[Row]:
        if self._options.mode == "PERMISSIVE":
            cells = ["" if UNDECODED.search(cell) else cell for cell in row]
            yield FaultyRow(cells, escaped(line.rstrip("\r\n")))

    def _require_line_end(self, line: str) -> None:
        if not line.endswith(("\n", "\r", DOS_END)):
            raise Malformed(
                f"it seems cut short: line {self._line:,} lacks values, and has no line end.\n"
                "If the file is whole, end that line, or set mode => 'PERMISSIVE'."
            )

    def _refusal(self, error: Exception) -> Malformed:
        if isinstance(error, _TooLong):
            return BadQuoting(str(too_long(self._line, LINE_LIMIT)))
        return BadQuoting(
            f"a quoted value that starts on line {self._line:,} is not closed where it ends.\n"
            "Double each quote inside a value, or set the option quote, escape or mode."
        )

    def _prepared(self, line: str, starts_row: bool) -> str:
        comment, quote = self._options.comment, self._options.quote
        if starts_row:
            # Files that were joined end to end each bring their byte-order mark.
            line = line.removeprefix(BYTE_ORDER_MARK)
            if line == DOS_END or (comment and line.startswith(comment)):
                return "\n"
        if quote and quote in line:
            if self._escape:
                escape = re.escape(self._escape)
                line = re.sub(
                    f"{escape}({escape}|{re.escape(quote)})",
                    lambda found: found[1] * (2 if found[1] == quote else 1),
                    line,
                )
            if starts_row and quote + " " in line:
                line = self._padded_end.sub(lambda found: _padding(found, quote), line)
        return line


def _padding(found: re.Match[str], quote: str) -> str:
    """Spaces after a closing quote are dropped, and those after an opening one are text."""
    return found[0] if found.string.count(quote, 0, found.start()) % 2 else ""
