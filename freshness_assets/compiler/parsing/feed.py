"""Turns our tokens into those that sqlglot's stock parser reads.

sqlglot's tree is made for printing again: it renames functions, turns literals into casts, and
takes the keywords of thirty dialects. So every name and constant reaches it as an opaque
token, a *leaf*, and only the words that are Spark's keywords at their place reach it as
keywords. What was really written is kept here, by the position of its token, for the adapter.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from sqlglot import tokens as sqlglot_tokens
from sqlglot.tokens import Tokenizer, TokenType

from freshness_assets.compiler.parsing import keywords
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.keywords import Keyword, Wanted, at_query
from freshness_assets.compiler.parsing.operands import syntax_error
from freshness_assets.problems import DefinitionError

MAX_NESTING = 64

_TOKEN_TYPES = Tokenizer.SINGLE_TOKENS | Tokenizer.KEYWORDS
AFTER_A_NAME, AFTER_A_QUERY = "a name", "a query"
_CLOSERS = {"(": ")", "[": "]", "CASE": "END", "VALUES": ""}


class FedPhrase(NamedTuple):
    """A keyword or a symbol as it was written, from one token's position up to another's."""

    phrase: str
    start: int
    end: int


@dataclass
class Level:
    """The statement, or an open bracket, CASE or list of VALUES inside it."""

    clause: str = ""
    function: str = ""
    separators: list[str] = field(default_factory=list)
    closer: str | None = None
    first_word: str = ""
    """That of the query which is being read."""
    body: int | None = None
    """Where among sqlglot's tokens the query starts, after its WITH clause."""
    pipe: str = ""
    """The first word of the step that is open after `|>`."""


class TokenFeed:
    """`before_operand` and `after_operand` take turns to fill it, as `wants` says."""

    def __init__(self, cursor: Cursor, wants: Wanted) -> None:
        self.cursor = cursor
        self.tokens: list[sqlglot_tokens.Token] = []
        self.leaves: dict[int, object] = {}
        self.marks: dict[int, list[FedPhrase]] = {}
        """By leaf, the keywords between it and the leaf before."""
        self.boundaries: list[tuple[FedPhrase, int]] = []
        """The brackets, commas and keywords that part expressions, each with its depth."""
        self.ending = (
            "the end of the statement" if keywords.STATEMENTS.next_in(cursor) else "the end"
        )
        self.wants = wants
        self.levels = [Level()]
        self.gap: list[FedPhrase] = []
        self.previous = ""
        """The last keyword, unless a leaf has come since."""
        self.table = -1
        """The leaf of the table that was named last, while its options may follow."""
        self.streaming = False

    @property
    def level(self) -> Level:
        return self.levels[-1]

    def finished(self) -> bool:
        cursor = self.cursor
        if len(self.levels) > 1 or not (cursor.done or cursor.key() == ";"):
            return False
        if self.awaited:
            raise self.overrun()
        self.end_step()
        self.boundaries.append((FedPhrase("", cursor.position, cursor.position), 0))
        while cursor.accept(";"):
            pass
        if not cursor.done:
            raise syntax_error(cursor, self.ending)
        return True

    def end_step(self) -> None:
        level = self.level
        if level.pipe:
            self.emit(")")
            level.pipe, level.separators = "", []

    def at_body(self) -> bool:
        """Whether what WITH or INSERT leads up to starts here."""
        clause = self.level.clause
        if clause == "INSERT":
            return self.cursor.key() == "VALUES" or at_query(self.cursor)
        return clause == "WITH" and self.previous == AFTER_A_QUERY

    @property
    def last_keyword(self) -> str:
        """Or the bracket or comma, outside any inner brackets."""
        depth = len(self.levels) - 1
        return next((mark.phrase for mark, at in reversed(self.boundaries) if at == depth), "")

    @property
    def awaited(self) -> str | None:
        return keywords.AWAITED.get((self.level.function or self.level.clause, self.last_keyword))

    def overrun(self) -> DefinitionError:
        closer, awaited = self.level.closer, self.awaited
        if awaited and awaited != self.cursor.key():
            return syntax_error(self.cursor, awaited)
        return syntax_error(
            self.cursor, "END" if closer == "END" else f'"{closer}"' if closer else self.ending
        )

    def open(self, opener: str, level: Level, spelling: str | None = None) -> None:
        if len(self.levels) > MAX_NESTING:
            raise self.cursor.error(
                f"This is nested more than {MAX_NESTING} levels deep.\n"
                "Move the inner parts into a WITH clause or a view."
            )
        level.closer = _CLOSERS[opener]
        self.levels.append(level)
        self.word(opener, spelling)

    def close(self) -> None:
        level = self.level
        self.end_step()
        self.word(level.closer or "", level.closer or ")", "nothing")
        self.levels.pop()
        if level.first_word:
            self.previous, self.table = AFTER_A_QUERY, -1

    def word(
        self,
        phrase: str,
        spelling: str | None = None,
        wants: Wanted = "an expression",
        parts_expressions: bool = True,
    ) -> None:
        spelled = phrase if spelling is None else spelling
        self.keyword(Keyword(phrase, spelled, wants, ""), parts_expressions)

    def keyword(self, keyword: Keyword, parts_expressions: bool = True) -> None:
        cursor, level, order = self.cursor, self.level, keywords.CLAUSE_ORDER
        is_late = order.get(keyword.clause, len(order)) < order.get(level.clause, 0)
        if is_late or (self.previous, keyword.phrase) in keywords.NEVER_ADJACENT:
            raise self.overrun()
        level.clause = keyword.clause or level.clause
        if keyword.wants == "an expression":
            self.table = -1
        mark = FedPhrase(
            keyword.phrase, cursor.position, cursor.position + len(keyword.phrase.split())
        )
        self.gap.append(mark)
        if parts_expressions:
            self.boundaries.append((mark, len(self.levels) - 1))
        self.emit(keyword.spelling)
        self.previous, self.wants, cursor.position = keyword.phrase, keyword.wants, mark.end

    def leaf(self, value: object, position: int, is_value: bool = False) -> None:
        """What `is_value` goes as a literal, which sqlglot reads faster than a name."""
        kind = TokenType.NUMBER if is_value else TokenType.IDENTIFIER
        kind = TokenType.STRING if self.previous == "ESCAPE" else kind
        self.tokens.append(sqlglot_tokens.Token(kind, str(position), col=position, start=position))
        self.leaves[position], self.marks[position] = value, self.gap
        self.gap, self.previous, self.wants = [], "", "nothing"

    def emit(self, spelling: str) -> None:
        self.tokens += self.spelled(spelling)

    def spelled(self, spelling: str) -> list[sqlglot_tokens.Token]:
        return [sqlglot_tokens.Token(*word, col=self.cursor.position) for word in _words(spelling)]


@cache
def _words(spelling: str) -> list[tuple[TokenType, str]]:
    words = [spelling] if spelling in _TOKEN_TYPES else spelling.split()
    return [(_TOKEN_TYPES.get(word, TokenType.VAR), word) for word in words]
