"""Splits Databricks SQL into words, numbers, strings and symbols."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple, cast

from freshness_assets.problems import DefinitionError, SourceLocation

Kind = Literal["word", "quoted", "string", "binary", "number", "symbol", "end"]

_TOKEN = re.compile(
    r"""(?P<space>[\s\ufeff]+|--[^\n]*)
    |(?P<comment>/\*)
    |(?P<raw>[rR](?:'[^']*'|"[^"]*"))
    |(?P<binary>[xX](?:'[^']*'|"[^"]*"))
    |(?P<string>'(?:[^'\\]++|\\.|'')*+'|"(?:[^"\\]++|\\.|"")*+")
    |(?P<quoted>`(?:[^`]++|``)*+`)
    |(?P<number>(?:[0-9]+\.[0-9]*|(?<![\w`\])])\.[0-9]+|[0-9]+)
        (?:[eE][-+]?[0-9]+)?(?i:BD|[LSYFD])?(?!\w))
    |(?P<word>\w+)
    |(?P<symbol><=>|\?::|<>|<=|>=|!=|!<|!>|==|=>|->|\|\||\|>|::|[-+*/%<>=!~&|^(),.:;\[\]?@])""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_ESCAPE = r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[01][0-7]{2}|.)"
_ESCAPES = {quote: re.compile(f"{_ESCAPE}|{quote}{quote}", re.DOTALL) for quote in "'\""}
_CONTROLS = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}


class Token(NamedTuple):
    """`key` is a symbol, or a word in upper case; it is empty for what can be no keyword."""

    kind: Kind
    value: str
    key: str
    start: int
    end: int
    at: SourceLocation


def tokenize(text: str, origin: SourceLocation) -> Iterator[Token]:
    """The tokens, without comments and hints, then one of kind `end`."""
    position, at, last_at = 0, origin, origin
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None:
            raise DefinitionError(_unreadable(text[position]), at)
        kind, written, end = match.lastgroup, match.group(), match.end()
        if kind == "comment":
            end = _comment_end(text, position, at)
        elif kind in ("word", "symbol"):
            yield Token(cast("Kind", kind), written, written.upper(), position, end, at)
        elif kind != "space":
            yield Token(*_content(kind, written, at), "", position, end, at)
        if kind not in ("space", "comment"):
            last_at = at
        if lines := text.count("\n", position, end):
            at = at.down(lines)
        position = end
    yield Token("end", "", "", position, position, last_at)


def _content(kind: str | None, written: str, at: SourceLocation) -> tuple[Kind, str]:
    match kind:
        case "raw":
            return "string", written[2:-1]
        case "binary":
            return "binary", written[2:-1]
        case "quoted":
            return "quoted", written[1:-1].replace("``", "`")
        case "string":
            return "string", _unescaped(written, at)
    return "number", written.upper()


def _unescaped(written: str, at: SourceLocation) -> str:
    try:
        text = _ESCAPES[written[0]].sub(_escaped_character, written[1:-1])
        # A pair of \u escapes spells one character beyond the basic plane.
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except (ValueError, OverflowError):
        raise DefinitionError(f"{written} escapes a character that does not exist.", at) from None


def _escaped_character(match: re.Match[str]) -> str:
    escape = match.group(1)
    if escape is None:
        return match.group()[0]
    if len(escape) > 1:
        return chr(int(escape[1:], 16) if escape[0] in "uU" else int(escape, 8))
    # LIKE needs these two backslashes.
    return "\\" + escape if escape in "%_" else _CONTROLS.get(escape, escape)


def _comment_end(text: str, start: int, at: SourceLocation) -> int:
    depth = 0
    for edge in _COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge.group() == "/*" else -1
        if depth == 0:
            return edge.end()
    raise DefinitionError("This comment never ends.\nClose it with */.", at)


def _unreadable(character: str) -> str:
    if character in "'\"`":
        return f"The text that opens with {character} never ends.\nClose it with {character}."
    if character in "\u2018\u2019\u201c\u201d":
        return f"{character} is a typographic quote.\nWrite a plain ' instead."
    return f"Syntax error: {character!r} (U+{ord(character):04X}) has no meaning here."
