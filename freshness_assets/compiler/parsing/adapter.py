"""Runs sqlglot's parser, and lets the modules that lower its tree use up every part of it.

sqlglot is lax, and takes much that Spark does not. So a node, an argument or a leaf that nothing
has asked for is a syntax error.
"""

import sys
import threading
from bisect import bisect_right
from collections.abc import Callable, Container
from typing import Any, TypeVar

from sqlglot import exp
from sqlglot.dialects.databricks import Databricks
from sqlglot.errors import ParseError

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import after_operand, before_operand
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.feed import MAX_NESTING, FedPhrase, TokenFeed
from freshness_assets.compiler.parsing.keywords import Wanted
from freshness_assets.compiler.parsing.operands import syntax_error
from freshness_assets.problems import DefinitionError, SourceLocation

T = TypeVar("T")

_DIALECT = Databricks()
_FRAMES_PER_LEVEL = 40
_STACK_LOCK = threading.Lock()
_LEAVES = (exp.Identifier, exp.Literal, exp.Var)
_STARTS_WITH_THIS = (
    *(exp.Column, exp.Anonymous, exp.Add, exp.EQ, exp.And, exp.Or, exp.Alias, exp.Ordered),
    *(exp.Table, exp.TableAlias, exp.From, exp.Where, exp.Paren, exp.Kwarg),
)


def lowered(cursor: Cursor, wants: Wanted, lower: Callable[["Adapter", exp.Expr], T]) -> T:
    feed = TokenFeed(cursor, wants)
    while feed.wants != "nothing" or not feed.finished():
        (after_operand if feed.wants == "nothing" else before_operand).read(feed)
    adapter = Adapter(feed)
    found = lower(adapter, adapter.parse(wants))
    if adapter.unused:
        raise adapter.unexpected(min(adapter.unused), adapter.feed.ending)
    return found


class Adapter:
    def __init__(self, feed: TokenFeed) -> None:
        self.feed = feed
        self.cursor = feed.cursor.fork(0)
        """It stays at the start, so `key(n)` and `peek(n)` take positions."""
        self.unused = set(feed.leaves)

    def parse(self, wants: Wanted) -> exp.Expr:
        parser, tokens = _DIALECT.parser(), self.feed.tokens
        with _STACK_LOCK:
            # sqlglot needs more of the stack for the deepest nesting than Python allows at first.
            usual = sys.getrecursionlimit()
            sys.setrecursionlimit(usual + MAX_NESTING * _FRAMES_PER_LEVEL)
            try:
                if wants == "a query":
                    (root,) = parser.parse(tokens, "")
                else:
                    (root,) = parser.parse_into(exp.Condition, tokens, "")
            except ParseError as error:
                if isinstance(error.__cause__, RecursionError):
                    raise RecursionError from None
                raise self._refusal(error.errors[0]) from None
            finally:
                sys.setrecursionlimit(usual)
        assert root, "the feed has made sure of an operand"
        return root

    def _refusal(self, error: dict[str, Any]) -> DefinitionError:
        if wanted := {"Expecting )": '")"', "Expecting (": '"("'}.get(error["description"]):
            return self.unexpected(error["col"], wanted)
        if error["description"].startswith("Invalid expression"):
            return self.unexpected(error["col"], self.feed.ending)
        return self.misplaced(error["col"])

    def first(self, node: exp.Expr) -> int:
        """The position of the node's first leaf."""
        while isinstance(node, _STARTS_WITH_THIS) and isinstance(node.this, exp.Expr):
            node = node.this
        if isinstance(node, _LEAVES):
            return int(node.this)
        leaves = (leaf.meta for leaf in node.find_all(exp.Identifier, exp.Literal))
        starts = (meta["start"] for meta in leaves if "start" in meta)
        return min(starts, default=self.feed.cursor.position)

    def at(self, node: exp.Expr | FedPhrase) -> SourceLocation:
        return self.cursor.origin_of(
            node.start if isinstance(node, FedPhrase) else self.first(node)
        )

    def parts(self, node: exp.Expr, *names: str) -> list[Any]:
        """These arguments of the node, which must have no others."""
        for name, value in node.args.items():
            if value and name not in names:
                extra = value[0] if isinstance(value, list) else value
                position = self.first(extra if isinstance(extra, exp.Expr) else node)
                marks = self.feed.marks.get(position)
                raise (
                    self.unexpected(marks[0].start, self.feed.ending)
                    if marks
                    else self.misplaced(position)
                )
        return [node.args.get(name) for name in names]

    def leaf(self, node: exp.Expr) -> object:
        """What the node stands for."""
        inner = node.this if type(node) is exp.Column else node
        if not isinstance(inner, _LEAVES):
            raise self.misplaced(self.first(node))
        self.unused.discard(position := int(inner.this))
        return self.feed.leaves[position]

    def word(self, node: exp.Expr | None) -> str:
        """In upper case, the one word without quotes that the node is; or else nothing."""
        if not isinstance(node, exp.Column | exp.Identifier | exp.Literal):
            return ""
        position = self.first(node)
        return "" if self.cursor.key(position + 1) == "." else self.cursor.key(position)

    def name(self, node: exp.Expr) -> str:
        leaf = self.leaf(node)
        if isinstance(leaf, tree.Name) and len(leaf.parts) == 1:
            return leaf.parts[0]
        if self.word(node) not in ("NULL", "TRUE", "FALSE"):
            raise self.unexpected(self.first(node), "a name")
        return self.cursor.peek(self.first(node)).text

    def find(self, node: exp.Expr, phrases: Container[str]) -> FedPhrase | None:
        """Uses up the first of `phrases` that was written between `node` and the leaf before."""
        marks = self.feed.marks.get(self.first(node), [])
        for index, mark in enumerate(marks):
            if mark.phrase in phrases:
                return marks.pop(index)
        return None

    def keyword(self, node: exp.Expr, *phrases: str) -> FedPhrase:
        """Like `find`, for a keyword that Spark requires and sqlglot may not."""
        if mark := self.find(node, phrases):
            return mark
        raise self.unexpected(
            self.first(node), phrases[0] if phrases[0].isalpha() else f'"{phrases[0]}"'
        )

    def text(self, node: exp.Expr, depth: int, start: int | None = None) -> str:
        """What stands around the node between two commas or keywords, `depth` brackets down."""
        boundaries = self.feed.boundaries
        after = bisect_right(boundaries, self.first(node), key=lambda found: found[0].start)
        before = after - 1
        while boundaries[before][1] > depth:
            before -= 1
        while boundaries[after][1] > depth:
            after += 1
        first = self.cursor.peek(boundaries[before][0].end if start is None else start)
        return self.cursor.text[first.start : self.cursor.peek(boundaries[after][0].start - 1).end]

    def unexpected(self, position: int, wanted: str) -> DefinitionError:
        return syntax_error(self.cursor.fork(position), wanted)

    def misplaced(self, position: int) -> DefinitionError:
        there = self.cursor.fork(position)
        if there.done:
            return syntax_error(there, "more")
        return there.error(f'Syntax error at or near "{there.peek().text[:60]}".')
