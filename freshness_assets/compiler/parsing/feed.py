"""Turns our tokens into those that sqlglot's stock parser reads.

sqlglot's tree is made for printing again: it renames functions, turns literals into casts, and
takes the keywords of thirty dialects. So every name and constant reaches it as an opaque
identifier, a *leaf*, and only the words that are Spark's keywords at their place reach it as
keywords. What was really written is kept here, by the position of its token, for the adapter.
"""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from sqlglot import tokens as sqlglot_tokens
from sqlglot.tokens import Tokenizer, TokenType

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import data_types, keywords, operands
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.keywords import Keyword, Wanted, at_query, ends_operand
from freshness_assets.compiler.parsing.operands import syntax_error
from freshness_assets.compiler.parsing.tokens import Lexeme, name_value
from freshness_assets.problems import DefinitionError

MAX_NESTING = 64

_TOKEN_TYPES = Tokenizer.SINGLE_TOKENS | Tokenizer.KEYWORDS
_AFTER_A_NAME, _AFTER_A_QUERY = "a name", "a query"
_CLOSERS = {"(": ")", "[": "]", "CASE": "END", "VALUES": ""}
_TRIMS = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}
_CLAUSE_INSIDE = {
    **dict.fromkeys(("OVER", "WITHIN GROUP"), "OVER"),
    "FILTER": "SELECT",
}


class Mark(NamedTuple):
    """A keyword or a symbol as it was written, from one token's position up to another's."""

    phrase: str
    start: int
    end: int


@dataclass
class _Level:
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
    def __init__(self, cursor: Cursor, wants: Wanted) -> None:
        self.cursor = cursor
        self.tokens: list[sqlglot_tokens.Token] = []
        self.leaves: dict[int, object] = {}
        self.marks: dict[int, list[Mark]] = {}
        """By leaf, the keywords between it and the leaf before."""
        self.boundaries: list[tuple[Mark, int]] = []
        """The brackets, commas and keywords that part expressions, each with its depth."""
        self.ending = (
            "the end of the statement" if keywords.STATEMENTS.next_in(cursor) else "the end"
        )
        self._wants = wants
        self._levels = [_Level()]
        self._gap: list[Mark] = []
        self._previous = ""
        """The last keyword, unless a leaf has come since."""
        self._table = -1
        """The leaf of the table that was named last, while its options may follow."""
        self._streaming = False
        while self._wants != "nothing" or not self._finished():
            self._after_operand() if self._wants == "nothing" else self._before_operand()

    def _finished(self) -> bool:
        cursor = self.cursor
        if len(self._levels) > 1 or not (cursor.done or cursor.key() == ";"):
            return False
        self._end_step()
        self.boundaries.append((Mark("", cursor.position, cursor.position), 0))
        while cursor.accept(";"):
            pass
        if not cursor.done:
            raise syntax_error(cursor, self.ending)
        return True

    def _before_operand(self) -> None:
        cursor, level, key = self.cursor, self._levels[-1], self.cursor.key()
        may_be_query = self._previous == "(" and level.function in ("", "exists", "array")
        if key == "(" and cursor.key(1) == ")" and level.clause == "GROUP BY":
            self._leaf(tree.Operation(cursor.origin, "row", ()), cursor.position)
            cursor.expect("( )")
        elif key == "(":
            self._start_body(
                self._wants == "a query" or (self._previous == "(" and at_query(cursor))
            )
            self._parenthesis()
        elif (
            self._previous in ("IN", "NOT IN", "USING")
            and self._wants == "an expression"
            and not level.function
        ):
            raise syntax_error(cursor, '"("')
        elif self._wants == "a query" or (may_be_query and at_query(cursor)):
            self._query()
        elif self._wants == "a table":
            self._source()
        elif self._wants == "a name":
            self._name()
        elif ends_operand(cursor, 1) or not self._prefix(level, key):
            self._operand()

    def _query(self) -> None:
        cursor, level = self.cursor, self._levels[-1]
        if self._streaming:
            raise cursor.unsupported("STREAM of a subquery", "Put STREAM on the table inside it.")
        if level.function == "array":
            raise cursor.unsupported("ARRAY(query)", "Write (SELECT collect_list(…) FROM …).")
        if self._previous in keywords.SET_OPERATORS and cursor.at("BY NAME"):
            advice = "List the columns in the same order on both sides."
            raise cursor.unsupported(f"{self._previous.split()[0]} BY NAME", advice)
        level.clause, level.function, level.first_word = "", "", cursor.key()
        keyword = keywords.QUERIES.next_in(cursor) or keywords.STATEMENTS.next_in(cursor)
        self._start_body(not keyword or keyword.clause in ("SELECT", "FROM", "UNION"))
        if cursor.key() == "VALUES":
            level.clause = "UNION"
            self._emit("SELECT * FROM")
            self._values()
        elif keyword:
            is_name = keyword.phrase.endswith(" RECURSIVE") and cursor.key(2) in ("AS", "(")
            self._keyword(Keyword("WITH", "WITH", "a name", "WITH") if is_name else keyword)
        else:
            raise syntax_error(cursor, "SELECT")

    def _start_body(self, is_query: bool) -> None:
        if is_query and self._levels[-1].body is None:
            self._levels[-1].body = len(self.tokens)

    def _pipe(self, level: _Level) -> None:
        """Gives `query |> step |> step` as `((query)) UNION (step) UNION (step)`."""
        cursor, start = self.cursor, self.cursor.position
        if level.body is None:
            raise self._overrun()
        operator = cursor.fork(start + 1)
        is_set_operator, is_first = operator.at(*keywords.SET_OPERATORS), not level.pipe
        self._end_step()
        if is_first or is_set_operator:
            self.tokens[level.body : level.body] = self._tokens("( (")
            self._emit(") )")
        self._word("|>", "" if is_set_operator else "UNION (", "nothing")
        level.clause, level.first_word, level.separators = "FROM", "|>", []
        if is_set_operator:
            self._gap.pop()
            return
        level.pipe, self._table = cursor.key(), -1
        if phrase := cursor.at(*keywords.PIPE_LISTS):
            self._keyword(Keyword(phrase, "SELECT", "an expression", keywords.PIPE_LISTS[phrase]))
            level.separators = ["="] if phrase == "SET" else []
        elif cursor.at(*keywords.JOINS, *keywords.PIPE_CLAUSES):
            self._emit("SELECT * FROM")
            self._leaf(None, start)
        else:
            raise syntax_error(cursor, "a pipe operator, such as WHERE, SELECT, AGGREGATE or JOIN,")

    def _end_step(self) -> None:
        level = self._levels[-1]
        if level.pipe:
            self._emit(")")
            level.pipe, level.separators = "", []

    def _source(self) -> None:
        cursor, key = self.cursor, self.cursor.key()
        is_keyword = not self._streaming and not ends_operand(cursor, 1)
        if is_keyword and key == "VALUES" and self._levels[-1].clause != "INSERT":
            self._values()
        elif is_keyword and key == "LATERAL":
            self._word(key, "", "a table")
        elif is_keyword and key == "STREAM" and not self._ends_table():
            self._word(key, "", "a table")
            self._streaming = True
        else:
            start, table = cursor.position, operands.table(cursor, self._streaming)
            self._leaf(replace(table, span=None) if self._previous == "TABLE" else table, start)
            self._table, self._streaming = start, False
            if cursor.key() == "(" and self._levels[-1].clause != "INSERT":
                self._call(table.parts)

    def _ends_table(self) -> bool:
        following = self.cursor.fork(self.cursor.position + 1)
        return bool(keywords.CLAUSES.next_in(following) or following.key() in keywords.NO_ALIASES)

    def _values(self) -> None:
        """sqlglot takes `2 AS t` for a row of `VALUES 1, 2 AS t(a)`, so it is given a call."""
        self._gap.append(Mark("VALUES", self.cursor.position, self.cursor.position + 1))
        self._leaf(tree.InlineTable(self.cursor.origin, ()), self.cursor.position)
        self._open("VALUES", _Level(function="values"), "(")

    def _prefix(self, level: _Level, key: str) -> bool:
        """Takes the keyword or sign that stands before an operand, if there is one."""
        cursor, previous = self.cursor, self._previous
        is_operand = previous in keywords.PRECEDENCE or previous in keywords.COMPARISONS
        starts_list = previous == "SELECT" or (previous == "(" and level.function)
        is_quantifier = key in ("ANY", "SOME", "ALL") and cursor.key(1) == "("
        if key == "CASE":
            self._open(key, _Level(clause=key))
            if cursor.key() == "WHEN":
                self._word("WHEN")
        elif key in ("+", "~") or (key == "-" and cursor.peek(1).kind is not Lexeme.NUMBER):
            self._word(key, "-", parts_expressions=False)
        elif key in ("NOT", "!") and not (is_operand or previous == "IS"):
            self._word(key, "NOT", parts_expressions=False)
        elif key in ("DISTINCT", "ALL") and starts_list:
            self._word(key)
        elif is_quantifier and previous.endswith("LIKE"):
            self._word(key, "", parts_expressions=False)
        elif is_quantifier and is_operand and at_query(cursor, 2):
            raise cursor.unsupported(f"{previous} {key} (…)", "Use IN, EXISTS, min() or max().")
        elif level.clause == "GROUP BY" and cursor.at("GROUPING SETS ("):
            self._word(key, "")
        else:
            return False
        return True

    def _operand(self) -> None:
        cursor = self.cursor
        start, found = cursor.position, operands.operand(cursor)
        self._leaf(found, start)
        if self._levels[-1].clause == "OVER" and cursor.key(-1) == "CURRENT":
            cursor.accept("ROW")
        if cursor.key() == "(" and isinstance(found, tree.Name) and not self._at_body():
            self._call(found.parts, start)

    def _name(self) -> None:
        cursor, is_window = self.cursor, self._previous == "OVER"
        if self._at_label():
            self._operand()
            return
        if not cursor.at_name():
            raise syntax_error(cursor, "a name")
        self._leaf(tree.Name(cursor.origin, (name_value(cursor.peek()),)), cursor.position)
        cursor.take()
        self._previous = "" if is_window else _AFTER_A_NAME

    def _at_label(self) -> bool:
        """UNPIVOT takes strings as aliases."""
        return self._levels[-1].clause == "PIVOT" and self.cursor.peek().kind is Lexeme.STRING

    def _call(self, parts: tuple[str, ...], leaf: int = -1) -> None:
        cursor, name = self.cursor, ".".join(parts).lower()
        is_grouping = self._levels[-1].clause == "GROUP BY" and name in ("rollup", "cube", "sets")
        separators = [*keywords.SEPARATORS.get(name, ())]
        self._open("(", _Level("GROUP BY" * is_grouping, name, separators))
        self._gap.pop()
        if name == "trim" and leaf >= 0:
            side = None if cursor.key(1) in (")", ",") else cursor.accept(*_TRIMS)
            self.leaves[leaf] = tree.Name(cursor.origin_of(leaf), (_TRIMS[side or "BOTH"],))
            cursor.accept("FROM")
        elif cursor.key() == ")":
            self._close()

    def _parenthesis(self) -> None:
        outer, wants, previous = self._levels[-1], self._wants, self._previous
        clause = _CLAUSE_INSIDE.get(previous, "FROM" if wants == "a table" else "")
        if (
            outer.clause == "WINDOW"
            or "PIVOT" in previous
            or (outer.clause, previous) == ("PIVOT", "IN")
        ):
            clause = "OVER" if outer.clause == "WINDOW" else "PIVOT"
        if outer.clause == "WITH" and (previous == "AS" or at_query(self.cursor, 1)):
            wants = "a query"
        self._open("(", _Level(clause=clause))
        if wants == "a query":
            self._gap.pop()
        if clause in ("OVER", "SELECT"):
            self._wants = "nothing"
        elif wants in ("a table", "a query"):
            self._wants = wants

    def _after_operand(self) -> None:
        cursor, level = self.cursor, self._levels[-1]
        if level.clause in ("FROM", "MERGE", "UNION"):
            if isinstance(table := self.leaves.get(self._table), tree.TableReference):
                self.leaves[self._table] = operands.with_options(cursor, table)
            operands.refuse_table_suffixes(cursor)
        key, start = cursor.key(), cursor.position
        within = keywords.WITHIN.get(level.clause)
        if key == level.closer != "":
            self._close()
        elif keyword := within and within.next_in(cursor):
            self._keyword(keyword)
        elif level.separators and key == level.separators[0]:
            self._word(level.separators.pop(0), ",")
        elif key == "," and level.clause not in ("LIMIT", "OFFSET"):
            if level.pipe == "WHERE":
                raise self._overrun()
            self._word(key, wants="a name" if level.clause == "WITH" else "an expression")
            level.separators += ["="] * (level.pipe == "SET")
        elif self._at_body():
            self.boundaries.append((Mark("body", start, start), len(self._levels) - 1))
            self._wants, level.clause = "a query", ""
        elif keyword := keywords.OPERATORS.next_in(cursor):
            self._operator(keyword)
        elif key in ("=>", "->") and level.function:
            self._word(key)
        elif key == "[":
            self._open("[", _Level())
        elif suffix := operands.suffix(cursor):
            self._emit("[")
            self._leaf(suffix, start)
            self._emit("]")
        elif key == "(" and (self._previous in _CLAUSE_INSIDE or level.closer != ""):
            self._parenthesis()
        elif level.closer == "" and self._previous != "OVER":
            self._close()
        elif keyword := keywords.CLAUSES.next_in(cursor):
            self._clause(level, keyword)
        elif not (len(self._levels) == 1 and (cursor.done or key == ";")):
            self._alias(level, key)

    def _clause(self, level: _Level, keyword: Keyword) -> None:
        rank, current = (keywords.CLAUSE_ORDER.get(c, 0) for c in (keyword.clause, level.clause))
        lacks_select, after_select = level.first_word == "FROM", keywords.CLAUSE_ORDER["UNION"]
        if keyword.phrase == "SELECT" and lacks_select:
            level.first_word = "SELECT"
        elif keyword.phrase == "SELECT" or (lacks_select and 0 < rank < after_select):
            raise self._overrun()
        if keyword.phrase in keywords.JOINS and level.clause == "SELECT":
            raise self._overrun()
        # After a step, UNION, ORDER BY and LIMIT apply to the whole query.
        is_next = after_select < current <= rank and keyword.clause != level.clause
        continues = is_next or self.cursor.key(-1) == "|>"
        if level.pipe and rank >= after_select and not continues:
            self._end_step()
            level.clause = ""
        self._keyword(keyword)

    def _at_body(self) -> bool:
        """Whether what WITH or INSERT leads up to starts here."""
        clause = self._levels[-1].clause
        if clause == "INSERT":
            return self.cursor.key() == "VALUES" or at_query(self.cursor)
        return clause == "WITH" and self._previous == _AFTER_A_QUERY

    def _operator(self, keyword: Keyword) -> None:
        cursor = self.cursor
        if keyword.phrase[1:3] in (" <", " >") and cursor.peek(1).start != cursor.peek().end:
            raise syntax_error(cursor.fork(cursor.position + 1), "an expression")
        self._keyword(keyword, parts_expressions=False)

    def _alias(self, level: _Level, key: str) -> None:
        cursor = self.cursor
        if level.clause == "WITH" and cursor.at("MAX RECURSION LEVEL"):
            self._word("MAX RECURSION LEVEL", "", "nothing")
            cursor.integer()
        elif key == "|>":
            self._pipe(level)
        elif key == "TABLESAMPLE" and level.clause == "FROM":
            # sqlglot takes UNPIVOT on either side of an alias, and TABLESAMPLE on only one.
            start, sample = cursor.position, operands.sample(cursor)
            for before in ("UNPIVOT (", "FOR", "IN ("):
                self._emit(before)
                self._leaf(sample, start)
            self._emit(") )")
        elif cursor.at("INSERT INTO", "INSERT OVERWRITE") and level.first_word == "FROM":
            raise cursor.unsupported("FROM … INSERT", "Write one INSERT … SELECT for each table.")
        elif key == "AS" and level.function in ("cast", "try_cast"):
            self._word(key)
            start = cursor.position
            self._leaf(data_types.data_type(cursor), start)
        elif cursor.at("AS (") and level.clause in ("FROM", "UNION"):
            self._name()  # To Spark, `VALUES 1 AS (a)` is a table called "as".
        elif key == "AS" and level.clause != "CASE":
            self._word(key, wants="a name", parts_expressions=False)
        elif self._at_label():
            self._name()
        elif not (cursor.at_name() and key not in keywords.NO_ALIASES and self._takes_name(level)):
            raise self._overrun()
        else:
            if level.function == "struct" or self._previous == _AFTER_A_NAME:
                self._emit("AS")
            self._name()

    def _takes_name(self, level: _Level) -> bool:
        """Whether an alias without AS, or the name of a window, can come next."""
        if self._previous == _AFTER_A_NAME:
            return level.clause == "LATERAL VIEW"
        if (level.first_word, level.clause) == ("TABLE", "UNION"):
            return False
        return self._previous == "OVER" or level.clause not in keywords.WITHOUT_ALIASES

    def _overrun(self) -> DefinitionError:
        closer = self._levels[-1].closer
        return syntax_error(
            self.cursor, "END" if closer == "END" else f'"{closer}"' if closer else self.ending
        )

    def _open(self, opener: str, level: _Level, spelling: str | None = None) -> None:
        if len(self._levels) > MAX_NESTING:
            raise self.cursor.error(
                f"This is nested more than {MAX_NESTING} levels deep.\n"
                "Move the inner parts into a WITH clause or a view."
            )
        level.closer = _CLOSERS[opener]
        self._levels.append(level)
        self._word(opener, spelling)

    def _close(self) -> None:
        level = self._levels[-1]
        self._end_step()
        self._word(level.closer or "", level.closer or ")", "nothing")
        self._levels.pop()
        if level.first_word:
            self._previous, self._table = _AFTER_A_QUERY, -1

    def _word(
        self,
        phrase: str,
        spelling: str | None = None,
        wants: Wanted = "an expression",
        parts_expressions: bool = True,
    ) -> None:
        spelled = phrase if spelling is None else spelling
        self._keyword(Keyword(phrase, spelled, wants, ""), parts_expressions)

    def _keyword(self, keyword: Keyword, parts_expressions: bool = True) -> None:
        cursor, level, order = self.cursor, self._levels[-1], keywords.CLAUSE_ORDER
        is_late = order.get(keyword.clause, len(order)) < order.get(level.clause, 0)
        if is_late or (self._previous, keyword.phrase) in keywords.NEVER_ADJACENT:
            raise self._overrun()
        level.clause = keyword.clause or level.clause
        if keyword.wants == "an expression":
            self._table = -1
        mark = Mark(keyword.phrase, cursor.position, cursor.position + len(keyword.phrase.split()))
        self._gap.append(mark)
        if parts_expressions:
            self.boundaries.append((mark, len(self._levels) - 1))
        self._emit(keyword.spelling)
        self._previous, self._wants, cursor.position = keyword.phrase, keyword.wants, mark.end

    def _leaf(self, value: object, position: int) -> None:
        kind = TokenType.STRING if self._previous == "ESCAPE" else TokenType.IDENTIFIER
        self.tokens.append(sqlglot_tokens.Token(kind, str(position), col=position, start=position))
        self.leaves[position], self.marks[position] = value, self._gap
        self._gap, self._previous, self._wants = [], "", "nothing"

    def _emit(self, spelling: str) -> None:
        self.tokens += self._tokens(spelling)

    def _tokens(self, spelling: str) -> list[sqlglot_tokens.Token]:
        return [sqlglot_tokens.Token(*word, col=self.cursor.position) for word in _words(spelling)]


@cache
def _words(spelling: str) -> list[tuple[TokenType, str]]:
    words = [spelling] if spelling in _TOKEN_TYPES else spelling.split()
    return [(_TOKEN_TYPES.get(word, TokenType.VAR), word) for word in words]
