"""Reads a statement's tokens from left to right."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import TypeVar

from freshness_assets.compiler.parsing.tokens import (
    Lexeme,
    Token,
    code_tokens,
    name_value,
    string_value,
)
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

T = TypeVar("T")


class Cursor:
    """A phrase is keywords and symbols, in upper case, with spaces between: "ON VIOLATION"."""

    def __init__(self, text: str, origin: SourceLocation) -> None:
        self.text = text
        self.position = 0
        self._origin = origin
        self._tokens = [*code_tokens(text), Token(Lexeme.END, "", len(text))]
        self.length = len(self._tokens) - 1
        self._line_ends = [match.start() for match in re.finditer("\n", text)]
        self._keys = [token.key for token in self._tokens]

    def fork(self, position: int | None = None) -> "Cursor":
        """Another cursor, here or at `position`, to look ahead without moving this one."""
        other = Cursor.__new__(Cursor)
        vars(other).update(vars(self), position=self.position if position is None else position)
        return other

    def peek(self, ahead: int = 0) -> Token:
        position = self.position + ahead
        return self._tokens[position if position < self.length else -1]

    def key(self, ahead: int = 0) -> str:
        position = self.position + ahead
        return self._keys[position] if position < self.length else ""

    def take(self) -> Token:
        token = self.peek()
        self.position += token.kind is not Lexeme.END
        return token

    @property
    def done(self) -> bool:
        return self.position >= self.length

    @property
    def origin(self) -> SourceLocation:
        """The line of the next token."""
        return self.origin_of(self.position)

    def origin_of(self, position: int) -> SourceLocation:
        """The end of the text counts as standing on the line of the last token."""
        if not self._line_ends:
            return self._origin
        start = self._tokens[min(position, self.length - 1)].start
        return self._origin.down(bisect_left(self._line_ends, start))

    def at(self, *phrases: str) -> str | None:
        """The first of `phrases` that comes next."""
        key, position = self.key(), self.position
        for phrase in phrases:
            if phrase.startswith(key):
                words = phrase.split()
                if self._keys[position : position + len(words)] == words:
                    return phrase
        return None

    def at_name(self, ahead: int = 0) -> bool:
        return self.peek(ahead).kind in (Lexeme.WORD, Lexeme.QUOTED)

    def after_parentheses(self, ahead: int = 0) -> int:
        """How far ahead the token is that follows the group which opens `ahead` tokens on."""
        depth = 0
        for position in range(self.position + ahead, self.length):
            depth += (self._keys[position] == "(") - (self._keys[position] == ")")
            if depth == 0:
                return position + 1 - self.position
        return self.length - self.position

    def accept(self, *phrases: str) -> str | None:
        phrase = self.at(*phrases)
        if phrase:
            self.position += len(phrase.split())
        return phrase

    def expect(self, *phrases: str) -> str:
        phrase = self.accept(*phrases)
        if phrase is None:
            raise self.unexpected(_one_of(phrases), phrases)
        return phrase

    def finish(self, alternatives: Iterable[str] = ()) -> None:
        if not self.done:
            raise self.unexpected("the end of the statement", alternatives)

    def error(self, message: str) -> DefinitionError:
        return DefinitionError(message, self.origin)

    def unsupported(self, what: str, advice: str) -> DefinitionError:
        return self.error(f"{what} is not supported.\n{advice}")

    def unexpected(self, wanted: str, phrases: Iterable[str] = ()) -> DefinitionError:
        """`phrases` are what could have stood here, for a suggestion."""
        if self.done:
            return self.error(f"Expected {wanted}, but the statement ends here.")
        token, hint = self.peek(), ""
        for length in (3, 2, 1) if token.kind is Lexeme.WORD else ():
            written = " ".join(self._keys[self.position : self.position + length])
            choices = [p for p in phrases if p.count(" ") == length - 1]
            hint = hint or did_you_mean(written, choices)
        return self.error(f'Expected {wanted}, but found "{token.text[:60]}".{hint}')

    def identifier(self, what: str = "a name") -> str:
        if not (self.at_name() or self.peek().text.isalnum()):
            raise self.unexpected(what)
        return name_value(self.take())

    def dotted_name(self, what: str = "a name") -> tuple[str, ...]:
        parts = [self.identifier(what)]
        while self.accept("."):
            parts.append(self.identifier(what))
        if self.key() == "-" and self.peek(-1).end == self.peek().start:
            raise self.error("A name with a hyphen needs backticks, as in `my-name`.")
        return tuple(parts)

    def string(self, what: str = "a string in quotes") -> str:
        if self.peek().kind is not Lexeme.STRING:
            raise self.unexpected(what)
        value = ""
        while self.peek().kind is Lexeme.STRING:
            value += string_value(self.peek(), self.origin)
            self.take()
        return value

    def integer(self) -> int:
        sign = -1 if self.accept("-", "+") == "-" else 1
        if not self.peek().text.isdecimal() or len(self.peek().text) > 18:
            raise self.unexpected("a whole number")
        return sign * int(self.take().text)

    def listed(self, read: Callable[[], T]) -> list[T]:
        """One or more items with commas between."""
        items = [read()]
        while self.accept(","):
            items.append(read())
        return items

    def bracketed(self, read: Callable[[], T]) -> list[T]:
        """Any number of items in parentheses. A comma after the last does no harm."""
        self.expect("(")
        items = []
        while not self.accept(")"):
            items.append(read())
            if not self.at(")") and not self.accept(","):
                raise self.unexpected('a comma or ")"')
        return items

    def column_names(self) -> tuple[str, ...]:
        if self.at("( )"):
            raise self.error("The parentheses name no column.")
        return tuple(self.bracketed(lambda: self.identifier("a column's name")))

    def until(self, what: str, *stops: str, angles: bool = False) -> tuple[str, SourceLocation]:
        """The text up to one of `stops` or a closing parenthesis, outside any brackets."""
        origin, first, depth = self.origin, self.position, 0
        opening, closing = (("(", "<"), (")", ">")) if angles else (("(", "["), (")", "]"))
        while not self.done:
            key = self._keys[self.position]
            follows_dot = self._keys[self.position - 1] == "."
            if depth == 0 and (key in closing or (not follows_dot and self.at(*stops))):
                break
            depth += (key in opening) - (key in closing)
            if key == "<" and self.key(-1) in ("MAP", "STRUCT", "ARRAY") and "::" in self.key(-2):
                self.take()
                self.until(what, angles=True)  # The commas of a type are no stops.
            self.take()
        if self.position == first:
            raise self.unexpected(what)
        return self.text[self._tokens[first].start : self.peek(-1).end], origin

    def in_parentheses(self, what: str) -> tuple[str, SourceLocation]:
        self.expect("(")
        found = self.until(what)
        self.expect(")")
        return found

    def rest(self, what: str) -> tuple[str, SourceLocation]:
        if self.done:
            raise self.unexpected(what)
        found = self.text[self.peek().start :], self.origin
        self.position = self.length
        return found


def _one_of(phrases: tuple[str, ...]) -> str:
    shown = [phrase if phrase[0].isalpha() else f'"{phrase}"' for phrase in phrases]
    return " or ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
