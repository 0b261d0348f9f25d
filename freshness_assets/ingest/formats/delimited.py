"""CSV files: which separator they use, and whether DuckDB can read them as they are."""

import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

from freshness_assets.ingest.decoding import (
    HEAD_BYTES,
    Head,
    blocks,
    bounded_lines,
    open_text,
    read_head,
)
from freshness_assets.ingest.formats.csv_rows import (
    DOS_END,
    STAND_IN,
    BadQuoting,
    CsvRows,
    split_lines,
)
from freshness_assets.ingest.formats.tabular import (
    BYTE_ORDER_MARK,
    LINE_LIMIT,
    TabularLayout,
    clean_copy,
    repeated_header,
)
from freshness_assets.ingest.inference.cells import Row, is_blank
from freshness_assets.ingest.inference.headers import HEAD_ROWS, DetectedTable, find_table, matches
from freshness_assets.ingest.inference.titles import looks_like_header
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import Malformed, OpenedFile, ReadContext

_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """The file as it is, if it is tidy; otherwise a clean copy."""
    head = read_head(file.location)
    text = head.native_text(context.options.encoding)
    layout = _native_layout(file, head, text, context) if text else None
    return OpenedFile(file, file.location, layout) if layout else normalize(file, context)


def normalize(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """A clean copy. Quotes in values are taken as doubled, or failing that, as backslashed."""
    options = context.options
    escapes = ("", "\\") if options.escape is None else (options.escape,)
    try:
        return _copy(file, context, escapes[0])
    except BadQuoting:
        for escape in escapes[1:]:
            with suppress(BadQuoting):
                return _copy(file, context, escape)
        if not options.forgives:
            raise
    return _copy(file, context, escapes[0], forgiving=True)


def _native_layout(
    file: LandedFile, head: Head, text: str, context: ReadContext
) -> TabularLayout | None:
    options = context.options
    lines = list(islice(io.StringIO(text, newline=""), HEAD_ROWS))
    separator = options.separator or _separator(lines, context)
    if (
        options.comment
        or options.skip_rows
        or options.multi_line is False
        or BYTE_ORDER_MARK in text
        or text.endswith(DOS_END)
        or len(separator) != 1
        or options.escape not in (None, options.quote)
        or len((separator + options.quote).encode()) != 2
        or any(odd.match(lines[0]) for odd in (_SEPARATOR_LINE, _FENCE, _JSON))
        or _spaced(lines, separator, context)
    ):
        return None
    rows = list(split_lines(lines, separator, options.quote))
    table = find_table(rows, context)
    if table is None or not _tidy(table, rows, lines, options.quote):
        return None
    if not head.whole and not _has_short_records(file, head, options.quote):
        return None
    return TabularLayout(
        table.names,
        repeated_header(table),
        _decimal_comma(separator),
        separator,
        options.quote,
        table.start,
        head.compression,
        HEAD_BYTES + 2 if head.whole else LINE_LIMIT,
    )


def _tidy(table: DetectedTable, rows: Sequence[Row], lines: Sequence[str], quote: str) -> bool:
    """The last of `rows` may be cut short. DuckDB itself refuses what is untidy further on."""
    data = rows[table.start :]
    return (
        not any(line.count(quote) % 2 for line in lines[: table.start])
        and all(len(row) in (0, len(table.names)) for row in data[:-1])
        and not any(is_blank(row) and any(row) for row in data)
    )


def _has_short_records(file: LandedFile, head: Head, quote: str) -> bool:
    """Whether a record ends in every MiB. DuckDB silently drops a far longer one at a file's end.

    This also reads up to the checksum of a gzip file, which DuckDB does not look at.
    """
    if head.compression == "none" and file.size <= LINE_LIMIT:
        return True
    mark, quotes, endless = quote.encode(), 0, False
    for block in blocks(file.location):
        if endless:
            return False
        start, before = 0, quotes
        while (end := block.find(b"\n", start)) >= 0:
            before += block.count(mark, start, end)
            if before % 2 == 0:
                break
            start = end + 1
        endless = end < 0
        quotes += block.count(mark) if mark in block else 0
    return True


def _copy(
    file: LandedFile, context: ReadContext, escape: str, forgiving: bool = False
) -> OpenedFile | None:
    options = context.options
    with open_text(file.location, options.encoding, options.forgives) as text:
        rest = bounded_lines(text, LINE_LIMIT)
        head = list(islice(rest, HEAD_ROWS))
        if head and _JSON.match("".join(head[:3])) and not options.separator:
            raise Malformed("it holds JSON, not CSV.\nUse format => 'json', or fileNamePattern.")
        told = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
        if told:
            head[0] = "\n"
        fenced = bool(head and _FENCE.fullmatch(head[0]))
        lines: Iterator[str] = chain(head, rest)
        if fenced:
            head = ["\n" if _FENCE.fullmatch(line) else line for line in head]
            lines = ("\n" if _FENCE.fullmatch(line) else line for line in lines)
        separator = options.separator or (told[1] if told else _separator(head, context))
        spaced = _spaced(head, separator, context)
        decimal_comma = _decimal_comma(separator)
        if not (options.separator or told) and _is_one_column(head, separator, spaced, context):
            separator, spaced = STAND_IN, False
        rows = CsvRows(separator, escape, spaced, forgiving, options).of(lines)
        return clean_copy(file, rows, context, decimal_comma, spaced)


def _is_one_column(
    lines: Sequence[str], separator: str, spaced: bool, context: ReadContext
) -> bool:
    """Below a header of one name, a separator is a part of the value, as in `Smith, Al`."""
    options = context.options
    if options.mode or options.comment or any(options.quote + separator in s for s in lines):
        return False
    rows = list(split_lines(lines, separator, options.quote, spaced=spaced))[options.skip_rows :]
    table = find_table(rows, context, spaced)
    return table is not None and len(table.header) == 1


def _separator(lines: Sequence[str], context: ReadContext) -> str:
    """The one that yields the expected names, or else a header and the most rows of its width."""
    comment = context.options.comment
    lines = [line[:20_000] for line in lines[context.options.skip_rows :][:40]]
    lines = [line for line in lines if not (comment and line.startswith(comment))]
    text, quote = "".join(lines), context.options.quote
    present = [separator for separator in _SEPARATORS if separator in text and separator != quote]
    if present in ([], [","]):
        return ","

    def score(separator: str) -> tuple[int, bool, int]:
        parsed = split_lines(lines, separator, quote, spaced=True)
        rows = [row for row in parsed if not is_blank(row)] or [[""]]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        named = max(matches(row, context.expected) for row in rows[:10])
        if width == 1:
            width, count = len(rows[0]), sum(len(row) == len(rows[0]) for row in rows)
        if width == 1:
            return named, False, int(separator == ",")
        header = next(row for row in rows if len(row) == width)
        headless = context.options.header is False or bool(context.options.schema and not named)
        fits = width == len(context.expected) if headless else looks_like_header(header)
        return named, fits, count + 1

    return max((s for s in _SEPARATORS if s in present or s == ","), key=score)


def _spaced(lines: Sequence[str], separator: str, context: ReadContext) -> bool:
    """Whether every separator in the first lines is followed by a space."""
    rows = [re.sub(r'"[^"]*"', '""', line) for line in lines[:20] if separator in line]
    bare = re.compile(re.escape(separator) + r'(?![ \r\n"]|$)')
    return (
        separator != " "
        and context.options.trim_left is not False
        and any(separator + " " in line for line in rows)
        and not any(bare.search(line) for line in rows)
    )


def _decimal_comma(separator: str) -> bool | None:
    return {",": False, ";": True}.get(separator)
