"""Cuts a file, a notebook source or a script into statements."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass

from freshness_assets.compiler.parsing.tokens import Lexeme, Token, is_code, scan
from freshness_assets.loading.ddl.limits import MAX_STATEMENT_TOKENS, too_long
from freshness_assets.problems import Problem, SourceLocation

_CELL_BREAK = re.compile(r"(?<![^\r\n])[ \t]*-- COMMAND -{5,}[ \t]*(?![^\r\n])", re.IGNORECASE)
_MAGIC = re.compile(r"(?<![^\r\n])-- MAGIC(?:[ \t]+%([\w-]+))?", re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")
_DEFINITION = (
    r"(?:CREATE\s+(?:OR\s+\w+\s+)?(?:MATERIALIZED|STREAMING|LIVE|VIEW|TEMP|TEMPORARY|PRIVATE|FLOW"
    r"|FUNCTION|INCREMENTAL)|APPLY\s+CHANGES\s+INTO|ALTER\s+(?:MATERIALIZED|STREAMING)"
    r"|USE\s+(?:CATALOG|SCHEMA|DATABASE))\s"
)
_DEFINITION_START = re.compile(_DEFINITION, re.IGNORECASE)
_DEFINITION_LINE = re.compile(rf"(?:(?<![^\r\n])|(?<=;))[ \t]*{_DEFINITION}", re.IGNORECASE)
_LEADS_INTO_CREATE = {"EXPLAIN", "EXTENDED", "FORMATTED", "COST", "SHOW", "GRANT", "REVOKE", ","}


@dataclass(frozen=True)
class Statement:
    """Its text has no semicolon, and lies at `start:end` of the whole text."""

    text: str
    origin: SourceLocation
    start: int
    end: int
    fault: Problem | None = None
    """Set if it could not be told apart from its neighbours."""


@dataclass(frozen=True)
class Script:
    statements: tuple[Statement, ...]
    problems: tuple[Problem, ...]


def split_script(text: str, file: str) -> Script:
    """Statements end at a semicolon, at the end of a notebook's cell, or at the end."""
    return _Splitter(text, file).split()


class _Splitter:
    def __init__(self, text: str, file: str) -> None:
        self._text = text
        self._file = file
        self._line_starts = [match.end() for match in _LINE_END.finditer(text)]
        self._problems: list[Problem] = []

    def split(self) -> Script:
        breaks = [match.start() for match in _CELL_BREAK.finditer(self._text)]
        cells = list(zip([0, *breaks], [*breaks, len(self._text)], strict=True))
        self._text = "".join(self._open_cell(start, end) for start, end in cells)
        statements = [found for start, end in cells for found in self._statements(start, end)]
        return Script(tuple(statements), tuple(self._problems))

    def _locate(self, offset: int) -> SourceLocation:
        return SourceLocation(self._file, bisect_right(self._line_starts, offset) + 1)

    def _open_cell(self, start: int, end: int) -> str:
        """A `%sql` cell loses its comment marks, and keeps its length so that offsets hold."""
        cell = self._text[start:end]
        magic = _MAGIC.search(cell)
        language = (magic[1] or "").lower() if magic else ""
        if language == "sql":
            return _MAGIC.sub(lambda match: " " * len(match[0]), cell)
        if magic and language and not language.startswith("md"):
            message = f"This %{language} cell is not run: only a notebook's SQL cells are read."
            self._problems.append(Problem(message, self._locate(start + magic.start()), "warning"))
        return cell

    def _tokens(self, found: Iterator[Token]) -> Iterator[Token]:
        unended = 0
        for token in filter(is_code, found):
            unended = 0 if token.text == ";" else unended + 1
            if unended > MAX_STATEMENT_TOKENS:
                limit = f"{MAX_STATEMENT_TOKENS:,} words and symbols"
                raise too_long(limit, self._locate(token.start))
            yield token

    def _scan_warily(self, start: int, end: int) -> Iterator[Token]:
        """No quote reaches into the next line that starts a definition."""
        limits = [*(m.start() for m in _DEFINITION_LINE.finditer(self._text, start, end)), end]
        while start < end:
            spans_lines = self._text[start].isspace() or self._text.startswith("/*", start)
            limit = end if spans_lines else limits[bisect_right(limits, start)]
            yield (token := next(scan(self._text, start, limit)))
            start = token.end

    def _lacks_its_quote(self, token: Token) -> bool:
        """An unclosed quote pairs up with the opening one of a later statement, if there is one."""
        if token.kind not in (Lexeme.STRING, Lexeme.QUOTED):
            return token.kind is Lexeme.UNCLOSED
        following = self._text[token.end : token.end + 1]
        return following not in " \t\r\n,;)" and bool(_DEFINITION_LINE.search(token.text))

    def _statements(self, start: int, end: int) -> Iterator[Statement]:
        tokens = list(self._tokens(scan(self._text, start, end, spaces=False)))
        if any(map(self._lacks_its_quote, tokens)):
            tokens = list(self._tokens(self._scan_warily(start, end)))
        run: list[Token] = []
        for token in tokens:
            if run and (token.text == ";" or self._begins_another(token, run[-1])):
                yield self._statement(run, None if token.text == ";" else token)
                run = []
            if token.text != ";":
                run.append(token)
        if run:
            yield self._statement(run, None)

    def _begins_another(self, token: Token, previous: Token) -> bool:
        if previous.kind is Lexeme.UNCLOSED:
            return True
        return (
            token.key in ("CREATE", "APPLY", "ALTER", "USE")
            and previous.key not in _LEADS_INTO_CREATE
            and _DEFINITION_START.match(self._text, token.start) is not None
        )

    def _statement(self, run: list[Token], intruder: Token | None) -> Statement:
        first, last = run[0], run[-1]
        fault = None
        if last.kind is Lexeme.UNCLOSED:
            fault = self._unclosed(run)
        elif intruder:
            fault = Problem(
                f"Another statement starts on line {self._locate(intruder.start).line} "
                "before this one has ended.\nAdd the missing semicolon (;) here.",
                self._locate(last.end),
            )
        text = self._text[first.start : last.end]
        return Statement(text, self._locate(first.start), first.start, last.end, fault)

    def _unclosed(self, run: list[Token]) -> Problem:
        if run[-1].text.startswith("/*"):
            message = "This comment is never closed.\nAdd */ where it ends."
            return Problem(message, self._locate(run[-1].start))
        mark = run[-1].text[0]
        # Once a quote is missing, the later ones pair up across lines.
        culprit = next((t for t in run if t.text[0] == mark and "\n" in t.text), run[-1])
        return Problem(
            f"A quote ({mark}) on this line is never closed.\n"
            "Add the closing quote. Inside a string, write an apostrophe as \\'.",
            self._locate(culprit.start),
        )
