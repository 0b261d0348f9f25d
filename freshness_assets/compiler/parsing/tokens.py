"""Splits any text into tokens, and loses none of it.

It takes unclosed quotes and `${name}`, so that a fault costs a single statement of a file, and it
keeps comments, so that edits to the file can.
"""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from freshness_assets.problems import DefinitionError, SourceLocation


class Lexeme(StrEnum):
    SPACE = "space"
    COMMENT = "comment"
    WORD = "word"
    QUOTED = "quoted"
    STRING = "string"
    BINARY = "binary"
    NUMBER = "number"
    PLACEHOLDER = "placeholder"
    SYMBOL = "symbol"
    UNCLOSED = "unclosed"
    END = "end"


class Token(NamedTuple):
    kind: Lexeme
    text: str
    start: int
    key: str = ""
    """What a keyword or a symbol is compared with. Quoted text matches none."""

    @property
    def end(self) -> int:
        return self.start + len(self.text)


_UNQUOTED = ("word", "symbol", "number")
_SINGLE_CURLY = "\u2018\u2019"
_DOUBLE_CURLY = "\u201c\u201d\u201e"
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff\x1a"
_TOKEN = re.compile(
    rf"""(?P<space>[\s{_INVISIBLE}]+)
      | (?P<comment>--[^\r\n]*|/\*)
      | (?P<string>[rR]'[^']*+'|[rR]"[^"]*+"|'(?:[^'\\]++|\\.|'')*+'|"(?:[^"\\]++|\\.|"")*+"
          |\$\$.*?\$\$
          |[{_SINGLE_CURLY}](?:[^{_SINGLE_CURLY}\n]|(?<=\w)\u2019(?=\w))*+[{_SINGLE_CURLY}]
          |[{_DOUBLE_CURLY}][^{_DOUBLE_CURLY}\n]*+[{_DOUBLE_CURLY}])
      | (?P<binary>[xX]'[^']*+'|[xX]"[^"]*+")
      | (?P<number>(?:[0-9]+\.[0-9]*|(?<![\w`\])])\.[0-9]+|[0-9]+)
          (?:[eE][-+]?[0-9]+)?(?i:BD|[LSYFD])?(?!\w))
      | (?P<word>\w+)
      | (?P<quoted>`(?:[^`]++|``)*+`)
      | (?P<placeholder>\$\{{[^{{}}\n]{{1,255}}\}}|\{{\{{[^{{}}\n]{{1,255}}\}}\}})
      | (?P<unclosed>['"`{_SINGLE_CURLY}{_DOUBLE_CURLY}].*)
      | (?P<symbol><=>|\?::|<>|<=|>=|!=|!<|!>|==|=>|->|\|\||\|>|::|.)""",
    re.VERBOSE | re.DOTALL,
)
_LEXEMES = {kind.value: kind for kind in Lexeme}
_COMMENT_MARK = re.compile(r"/\*|\*/")
_LINE_END = re.compile(r"\r\n?")
_ESCAPE = r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)"
_ESCAPES = {quote: re.compile(f"{_ESCAPE}|{quote}{quote}", re.DOTALL) for quote in "'\""}
_CONTROLS = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}


def scan(text: str, start: int = 0, end: int | None = None, spaces: bool = True) -> Iterator[Token]:
    """Every token, comments included. With the `spaces`, their texts add up to the text."""
    end = len(text) if end is None else end
    while start < end:
        for match in _TOKEN.finditer(text, start, end):
            kind, written = match.lastgroup or "", match[0]
            if written == "/*":
                break
            if spaces or kind != "space":
                key = written.upper() if kind in _UNQUOTED else ""
                yield Token(_LEXEMES[kind], written, match.start(), key)
        else:
            return
        yield (comment := _comment(text, match.start(), end))
        start = comment.end


@lru_cache(maxsize=4)
def code_tokens(text: str) -> tuple[Token, ...]:
    """Without spaces and comments. A statement is read several times in a row."""
    return tuple([t for t in scan(text, spaces=False) if t.kind is not Lexeme.COMMENT])


def _comment(text: str, start: int, end: int) -> Token:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start, end):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return Token(Lexeme.COMMENT, text[start : mark.end()], start)
    return Token(Lexeme.UNCLOSED, text[start:end], start)


def is_code(token: Token) -> bool:
    return token.kind is not Lexeme.SPACE and token.kind is not Lexeme.COMMENT


def plain_text(token: Token) -> str:
    """A token as it was meant, without what an editor or a word processor made of it."""
    text = _LINE_END.sub("\n", token.text) if "\r" in token.text else token.text
    if token.kind is Lexeme.SPACE:
        return re.sub(r"[^\n\t ]", " ", text)
    if token.kind is Lexeme.STRING and text[0] in _SINGLE_CURLY + _DOUBLE_CURLY:
        mark = "'" if text[0] in _SINGLE_CURLY else '"'
        return mark + text[1:-1].replace(mark, "\\" + mark) + mark
    return text


def name_value(token: Token) -> str:
    return token.text[1:-1].replace("``", "`") if token.kind is Lexeme.QUOTED else token.text


def string_value(token: Token, origin: SourceLocation) -> str:
    written = plain_text(token) if token.text[0] in _SINGLE_CURLY + _DOUBLE_CURLY else token.text
    if written[0] in "$rR":
        return written[2:-2] if written[0] == "$" else written[2:-1]
    try:
        text = _ESCAPES[written[0]].sub(_escaped_character, written[1:-1])
        # A pair of \u escapes spells one character beyond the basic plane.
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, OverflowError):
        message = f"{written} escapes a character that does not exist."
        raise DefinitionError(message, origin) from None


def _escaped_character(match: re.Match[str]) -> str:
    escape = match.group(1)
    if escape is None:
        return match.group()[0]
    if len(escape) > 1:
        return chr(int(escape[1:], 16) if escape[0] in "uU" else int(escape, 8))
    # LIKE needs these two backslashes.
    return "\\" + escape if escape in "%_" else _CONTROLS.get(escape, escape)
