"""A position in a query's tokens."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from freshness_assets.compiler.parsing.tokens import Token, tokenize
from freshness_assets.problems import DefinitionError, SourceLocation

MAX_NESTING = 64
_LOOKAHEAD = 4

T = TypeVar("T")


class Cursor:
    """Also notes what a fingerprint and a text with bound parameters are made from."""

    def __init__(
        self, text: str, origin: SourceLocation, parameters: Mapping[str, object] | None = None
    ) -> None:
        self.text = text
        self.tokens = list(tokenize(text, origin))
        self.tokens += self.tokens[-1:] * _LOOKAHEAD
        self.position = 0
        self.parameters = parameters or {}
        self.bound: dict[int, tuple[int, object]] = {}
        """For each `:name` that was read, from its offset in the text: its end and its value."""
        self.cased: set[int] = set()
        """Positions of the names whose letter case reaches the result."""
        self.mentions: dict[int, tuple[int, int, bool]] = {}
        """By the `id` of each table in a FROM: where it starts and ends, and if it has an alias."""
        self._names: set[int] = set()
        self._depth = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def at(self) -> SourceLocation:
        return self.tokens[self.position].at

    def ahead(self, distance: int = 1) -> Token:
        return self.tokens[min(self.position + distance, len(self.tokens) - 1)]

    def advance(self) -> Token:
        token = self.token
        if token.kind == "end":
            self.expected("more")
        self.position += 1
        return token

    def sees(self, *keys: str) -> bool:
        """Whether these keywords and symbols come next, in this order."""
        tokens, position = self.tokens, self.position
        return tokens[position].key == keys[0] and all(
            tokens[position + n].key == key for n, key in enumerate(keys)
        )

    def take(self, *keys: str) -> bool:
        if not self.sees(*keys):
            return False
        self.position += len(keys)
        return True

    def take_any(self, *keys: str) -> str | None:
        return self.advance().key if self.token.key in keys else None

    def expect(self, *keys: str) -> None:
        for key in keys:
            if not self.take(key):
                self.expected(key if key.isalpha() else f'"{key}"')

    def expected(self, what: str) -> NoReturn:
        token = self.token
        found = "the end" if token.kind == "end" else f'"{self.text[token.start : token.end][:60]}"'
        raise DefinitionError(f"Syntax error: expected {what} but found {found}.", token.at)

    def refuse(self, what: str, advice: str) -> NoReturn:
        raise DefinitionError(f"{what} is not supported.\n{advice}", self.at)

    def sees_name(self, distance: int = 0) -> bool:
        return self.ahead(distance).kind in ("word", "quoted")

    def name(self) -> str:
        if not self.sees_name():
            self.expected("a name")
        self._names.add(self.position)
        return self.advance().value

    def new_name(self) -> str:
        """A name that the query gives to a column or field."""
        self.cased.add(self.position)
        return self.name()

    def keep_case(self, start: int) -> None:
        """The names read since `start` spell the name of a column or field."""
        self.cased |= self._names.intersection(range(start, self.position))

    def dotted_name(self) -> tuple[str, ...]:
        parts = [self.name()]
        while self.sees(".") and self.sees_name(1):
            self.advance()
            parts.append(self.name())
        return tuple(parts)

    def integer(self) -> int:
        if self.token.kind != "number" or not self.token.value[:19].isdigit():
            self.expected("a whole number")
        return int(self.advance().value[:19])

    def string(self) -> str:
        if self.token.kind != "string":
            self.expected("a string")
        text = ""
        while self.token.kind == "string":
            text += self.advance().value
        return text

    def listed(self, read: "Callable[[Cursor], T]") -> tuple[T, ...]:
        found = [read(self)]
        while self.take(","):
            found.append(read(self))
        return tuple(found)

    def enclosed(self, read: "Callable[[Cursor], T]") -> T:
        self.expect("(")
        with self.nested():
            found = read(self)
        self.expect(")")
        return found

    def enclosed_list(self, read: "Callable[[Cursor], T]") -> tuple[T, ...]:
        return self.enclosed(lambda _: self.listed(read))

    def one_or_enclosed(self, read: "Callable[[Cursor], T]") -> tuple[T, ...]:
        return self.enclosed_list(read) if self.sees("(") else (read(self),)

    def after_parentheses(self, distance: int = 0) -> Token:
        """The token that follows the group which opens `distance` tokens ahead."""
        depth = 0
        for position in range(self.position + distance, len(self.tokens) - 1):
            key = self.tokens[position].key
            depth += (key == "(") - (key == ")")
            if depth == 0:
                return self.tokens[position + 1]
        return self.tokens[-1]

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth == MAX_NESTING:
            raise DefinitionError(
                f"This is nested more than {MAX_NESTING} levels deep.\n"
                "Move the inner parts into a WITH clause or a view.",
                self.at,
            )
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
