"""What no statement may exceed or contain, checked before any parser sees it."""

import unicodedata

from freshness_assets.compiler.parsing.tokens import Lexeme, Token, code_tokens
from freshness_assets.problems import DefinitionError, SourceLocation

MAX_FILE_CHARACTERS = 4_000_000
MAX_FILE_STATEMENTS = 10_000
MAX_STATEMENT_CHARACTERS = 1_000_000
MAX_STATEMENT_TOKENS = 200_000
MAX_NESTING = 64

_CLOSING = {"(": ")", "[": "]"}


def require_modest_file(text: str, file: str) -> None:
    """Statements are counted without parsing, so that a dump of data is refused at once."""
    counts = (text.lower().count(mark) for mark in (";", "-- command", "create "))
    if len(text) > MAX_FILE_CHARACTERS or max(counts) > MAX_FILE_STATEMENTS:
        raise DefinitionError(
            f"The file is over the limit of {MAX_FILE_CHARACTERS:,} characters or "
            f"{MAX_FILE_STATEMENTS:,} statements.\n"
            "Split it, or move it to a hidden folder if it holds no definitions.",
            SourceLocation(file),
        )


def require_short(length: int, origin: SourceLocation) -> None:
    if length > MAX_STATEMENT_CHARACTERS:
        raise too_long(f"{MAX_STATEMENT_CHARACTERS:,} characters", origin)


def too_long(limit: str, origin: SourceLocation) -> DefinitionError:
    return DefinitionError(
        f"The statement is longer than the limit of {limit}.\n"
        "Split it into several, or keep long lists of values in a file or a table.",
        origin,
    )


def require_well_formed(text: str, origin: SourceLocation) -> None:
    """Refuse unbalanced or too deeply nested brackets, and characters that SQL does not have."""

    def refuse(token: Token, message: str) -> DefinitionError:
        return DefinitionError(message, origin.down(text.count("\n", 0, token.start)))

    require_short(len(text), origin)
    opened: list[Token] = []
    for token in code_tokens(text):
        if token.kind is Lexeme.UNCLOSED:
            raise refuse(token, "A quote or comment is left open once parameters are filled in.")
        if token.kind is not Lexeme.SYMBOL:
            continue
        if token.text in _CLOSING:
            opened.append(token)
            if len(opened) > MAX_NESTING:
                message = f"Brackets are nested more than {MAX_NESTING} deep."
                raise refuse(token, message + "\nMove the inner parts into views or CTEs.")
        elif token.text in ")]":
            if not opened or _CLOSING[opened.pop().text] != token.text:
                raise refuse(token, f'This "{token.text}" has no opening bracket to match.')
        elif not (token.text.isascii() and token.text.isprintable()):
            raise refuse(token, _foreign_character(token.text))
    if opened:
        mark = opened[-1].text
        raise refuse(opened[-1], f'This "{mark}" is never closed.\nAdd "{_CLOSING[mark]}".')


def _foreign_character(character: str) -> str:
    name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()
    if unicodedata.category(character) == "Pd" or character == "\N{MINUS SIGN}":
        return f'{name} is not SQL.\nWrite "-" for a minus, or "--" to start a comment.'
    return f"{name} is not SQL.\nRemove it, or put the name that holds it in backticks."
