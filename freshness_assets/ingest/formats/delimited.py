"""CSV files: which separator they use, and whether DuckDB can read them as they are."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from freshness_assets.ingest.decoding import (
    HEAD_BYTES,
    Head,
    bounded_lines,
    open_text,
    read_head,
    too_long,
)
from freshness_assets.ingest.formats.tabular import LINE_LIMIT, TabularLayout, clean_copy
from freshness_assets.ingest.inference.headers import (
    HEAD_ROWS,
    DetectedTable,
    Row,
    find_table,
    is_blank,
    is_total,
    looks_like_header,
    matches,
)
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.ingest.scans import Malformed, OpenedFile, ReadContext

_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_FENCE = re.compile(r"```\w*\s*")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_STAND_IN = "\x1f"
_TAIL_BYTES = 4096


class _BadQuoting(Malformed):
    pass


def inspect(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """The file as it is, if its start and end are tidy; otherwise a clean copy."""
    head = read_head(file.location)
    text = head.native_text(context.options.encoding)
    layout = _native_layout(file, head, text, context) if text else None
    return OpenedFile(file, file.location, layout) if layout else normalize(file, context)


def normalize(file: LandedFile, context: ReadContext) -> OpenedFile | None:
    """A clean copy. Quotes in values are taken as doubled, or failing that, as backslashed."""
    if context.options.escape is not None:
        return _copy(file, context, context.options.escape)
    try:
        return _copy(file, context, "")
    except _BadQuoting as first:
        try:
            return _copy(file, context, "\\")
        except _BadQuoting:
            raise first from None


def _native_layout(
    file: LandedFile, head: Head, text: str, context: ReadContext
) -> TabularLayout | None:
    options = context.options
    lines = list(islice(io.StringIO(text, newline=""), HEAD_ROWS))
    separator = options.separator or _separator(lines, context)
    if (
        options.comment
        or options.skip_rows
        or options.escape not in (None, options.quote)
        or len((separator + options.quote).encode()) != 2
        or any(odd.match(lines[0]) for odd in (_SEPARATOR_LINE, _FENCE, _JSON))
        or _spaced(lines, separator)
    ):
        return None
    rows = list(csv.reader(lines, delimiter=separator, quotechar=options.quote))
    table = find_table(rows, context)
    if table is None or not _tidy(table, rows, lines, options.quote):
        return None
    tail = text if head.whole else _tail(file, head)
    last = tail.rstrip(separator + " \r\n").rpartition("\n")[2].split(separator)
    if is_total([cell.strip(options.quote) for cell in last], rows[table.start :]):
        return None
    return TabularLayout(
        table.names,
        table.header,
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


def _tail(file: LandedFile, head: Head) -> str:
    if head.compression != "none":
        return ""
    return file.location.read_range(file.size - _TAIL_BYTES, _TAIL_BYTES).decode(errors="replace")


def _copy(file: LandedFile, context: ReadContext, escape: str) -> OpenedFile | None:
    options = context.options
    with open_text(file.location, options.encoding) as text:
        rest = bounded_lines(text, LINE_LIMIT)
        head = list(islice(rest, HEAD_ROWS))
        if head and _JSON.match("".join(head[:3])):
            raise Malformed("it holds JSON, not CSV.\nUse format => 'json', or fileNamePattern.")
        told = _SEPARATOR_LINE.fullmatch(head[0]) if head else None
        if told:
            head[0] = "\n"
        separator = options.separator or (told[1] if told else _separator(head, context))
        lines: Iterable[str] = chain(head, rest)
        if head and _FENCE.fullmatch(head[0]):
            lines = ("\n" if _FENCE.fullmatch(line) else line for line in lines)
        spaced = _spaced(head, separator)
        rows = _Parser(separator, escape, spaced, options).rows(lines)
        return clean_copy(file, rows, context, _decimal_comma(separator), spaced)


class _Parser:
    """Python's reader, with long separators, comments, and escapes that apply only to quotes."""

    def __init__(self, separator: str, escape: str, spaced: bool, options: ReadOptions) -> None:
        self._separator, self._spaced, self._options = separator, spaced, options
        self._escape = "" if escape == options.quote else escape
        self._inside = False
        quote, between = re.escape(options.quote), re.escape(separator)
        self._padded_end = re.compile(rf"(?<=[^{quote}]{quote}) +(?={between}|\r?\n?$)")

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        long, quote = len(self._separator) > 1, self._options.quote
        _allow_long_fields()
        reader = csv.reader(
            map(self._prepared, lines),
            delimiter=_STAND_IN if long else self._separator,
            quotechar=quote or None,
            quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
            skipinitialspace=self._spaced,
            strict=True,
        )
        start = 1
        try:
            for row in reader:
                self._inside, start = False, reader.line_num + 1
                yield [cell.replace(_STAND_IN, self._separator) for cell in row] if long else row
        except csv.Error as error:
            if "field limit" in str(error):
                raise too_long(start, LINE_LIMIT) from error
            raise _BadQuoting(
                f"a quoted value that starts on line {start:,} is not closed where it ends.\n"
                "Double each quote inside a value, or set the option quote or escape."
            ) from error

    def _prepared(self, line: str) -> str:
        comment, quote = self._options.comment, self._options.quote
        starts_row, self._inside = not self._inside, True
        if starts_row and comment and line.startswith(comment):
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
                line = self._padded_end.sub(lambda found: self._padding(found, quote), line)
        return line.replace(self._separator, _STAND_IN) if len(self._separator) > 1 else line

    @staticmethod
    def _padding(found: re.Match[str], quote: str) -> str:
        """Spaces after a closing quote are dropped, and those after an opening one are text."""
        return found[0] if found.string.count(quote, 0, found.start()) % 2 else ""


def _separator(lines: Sequence[str], context: ReadContext) -> str:
    """The one that yields the expected names, or else a header and the most rows of its width."""
    lines = [line[:20_000] for line in lines[:40]]
    text, quote = "".join(lines), context.options.quote or '"'
    present = [separator for separator in _SEPARATORS if separator in text and separator != quote]
    if present in ([], [","]):
        return ","

    _allow_long_fields()

    def score(separator: str) -> tuple[int, bool, int]:
        parsed = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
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


def _spaced(lines: Sequence[str], separator: str) -> bool:
    """Whether every separator in the first lines is followed by a space."""
    rows = [re.sub(r'"[^"]*"', '""', line) for line in lines[:20] if separator in line]
    bare = re.compile(re.escape(separator) + r'(?![ \r\n"]|$)')
    return (
        separator != " "
        and any(separator + " " in line for line in rows)
        and not any(bare.search(line) for line in rows)
    )


def _allow_long_fields() -> None:
    csv.field_size_limit(max(csv.field_size_limit(), LINE_LIMIT))


def _decimal_comma(separator: str) -> bool | None:
    return {",": False, ";": True}.get(separator)
