"""Where a word is a keyword, and how sqlglot is to read it there. Anywhere else it is a name."""

import typing
from collections import defaultdict
from typing import NamedTuple

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme

Wanted = typing.Literal["an expression", "a table", "a name", "a query", "nothing"]
JoinKind = typing.Literal["inner", "left", "right", "full", "semi", "anti"]


class Keyword(NamedTuple):
    phrase: str
    spelling: str
    """What sqlglot is given in its place. The adapter can still look up the phrase."""
    wants: Wanted
    clause: str
    """The clause that it opens, if any."""


def each(
    phrases: str, spelling: str | None = None, wants: Wanted = "an expression", clause: str = ""
) -> list[Keyword]:
    """`phrases` has commas between them. The clause "*" is named after each phrase."""
    return [
        Keyword(
            phrase, phrase if spelling is None else spelling, wants, clause.replace("*", phrase)
        )
        for phrase in phrases.split(", ")
    ]


class Keywords:
    def __init__(self, *groups: list[Keyword]) -> None:
        self._by_word: dict[str, list[Keyword]] = defaultdict(list)
        for keyword in sorted((k for group in groups for k in group), key=lambda k: -len(k.phrase)):
            self._by_word[keyword.phrase.split()[0]].append(keyword)

    def next_in(self, cursor: Cursor) -> Keyword | None:
        """The longest one that comes next."""
        for keyword in self._by_word.get(cursor.key(), ()):
            if cursor.at(keyword.phrase):
                could_be_alias = keyword.phrase in _ALSO_ALIASES and ends_operand(cursor, 1)
                is_call = keyword.phrase == "GROUPING" and cursor.key(1) != "SETS"
                return None if could_be_alias or is_call else keyword
        return None


_LEVELS = ("|", "^", "&", "< <, > >, > > >", "+, -, ||", "*, /, %, DIV")
PRECEDENCE = {key: level for level, keys in enumerate(_LEVELS) for key in keys.split(", ")}
COMPARISONS = ("=", "==", "<=>", "<>", "!=", "<", "<=", ">", ">=", "!<", "!>")
_PREDICATES = "BETWEEN, IN, LIKE, ILIKE, RLIKE, REGEXP"
_JOINS: dict[JoinKind, str] = {
    "inner": "JOIN, INNER JOIN, CROSS JOIN",
    "left": "LEFT JOIN, LEFT OUTER JOIN",
    "right": "RIGHT JOIN, RIGHT OUTER JOIN",
    "full": "FULL JOIN, FULL OUTER JOIN",
    "semi": "SEMI JOIN, LEFT SEMI JOIN",
    "anti": "ANTI JOIN, LEFT ANTI JOIN",
}
JOINS = {
    natural + phrase: kind
    for kind, phrases in _JOINS.items()
    for phrase in phrases.split(", ")
    for natural in ("", "NATURAL ")
}
SET_OPERATORS = tuple(
    word + quantifier
    for word in ("UNION", "INTERSECT", "EXCEPT", "MINUS")
    for quantifier in ("", " ALL", " DISTINCT")
)
CLAUSE_ORDER = {
    clause: rank
    for rank, clauses in enumerate(
        (
            *("SELECT, FROM, LATERAL VIEW", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "UNION"),
            *("DISTRIBUTE BY", "ORDER BY, SORT BY, CLUSTER BY", "LIMIT", "OFFSET"),
        )
    )
    for clause in clauses.split(", ")
}

OPERATORS = Keywords(
    # sqlglot ranks the bit operators and || otherwise than Spark, so the adapter regroups them.
    each(", ".join(PRECEDENCE), "+"),
    each(", ".join(COMPARISONS), "="),
    each(f"AND, OR, ESCAPE, IS DISTINCT FROM, IS NOT DISTINCT FROM, {_PREDICATES}"),
    *(each(f"NOT {word}, ! {word}", f"NOT {word}") for word in _PREDICATES.split(", ")),
    each("IS, IS NOT, IS !", "IS"),
    each("IGNORE NULLS, RESPECT NULLS, WITHIN GROUP, OVER, FILTER", wants="nothing"),
)
CLAUSES = Keywords(
    each("FROM", wants="a table", clause="*"),
    each("SELECT, WHERE, GROUP BY, HAVING, QUALIFY, WINDOW, LIMIT, OFFSET", clause="*"),
    each("ORDER BY, SORT BY, DISTRIBUTE BY", clause="*"),
    each("CLUSTER BY", "ORDER BY", clause="*"),
    *(each(p, p.replace("MINUS", "EXCEPT"), "a query", "UNION") for p in SET_OPERATORS),
    # Given any other join without ON, sqlglot tries every way to nest the joins that follow.
    each(", ".join(JOINS), "CROSS JOIN", "a table", "FROM"),
    *(
        each(p, f"CROSS JOIN {p}", clause="LATERAL VIEW")
        for p in ("LATERAL VIEW", "LATERAL VIEW OUTER")
    ),
)
QUERIES = Keywords(
    each("SELECT", clause="*"),
    each("FROM", wants="a table", clause="*"),
    each("WITH, WITH RECURSIVE", wants="a name", clause="WITH"),
    each("TABLE", "SELECT * FROM", "a table", "UNION"),
)
STATEMENTS = Keywords(
    *(
        each(f"INSERT {how}, INSERT {how} TABLE", None, "a table", "INSERT")
        for how in ("INTO", "OVERWRITE")
    ),
    each("UPDATE, DELETE FROM", wants="a table", clause="*"),
    each("MERGE INTO, MERGE WITH SCHEMA EVOLUTION INTO", wants="a table", clause="MERGE"),
)
AFTER_VERB = {"INSERT": "INTO", "MERGE": "INTO", "DELETE": "FROM"}
PIPE_LISTS = {
    "SELECT": "SELECT",
    "EXTEND": "SELECT",
    "WHERE": "WHERE",
    "SET": "|> SET",
    "DROP": "|> DROP",
    "AGGREGATE GROUP BY": "SELECT",
    "AGGREGATE": "|> AGGREGATE",
}
"""The pipe operators that sqlglot is given as a SELECT, and the clause that each opens."""
PIPE_CLAUSES = (
    *("AS", "PIVOT", "UNPIVOT", "TABLESAMPLE", "LIMIT", "OFFSET"),
    *("ORDER BY", "SORT BY", "CLUSTER BY", "DISTRIBUTE BY"),
)
_DIRECTIONS = each("ASC, DESC, NULLS FIRST, NULLS LAST", wants="nothing")
_PIVOTS = each("PIVOT, UNPIVOT, UNPIVOT INCLUDE NULLS, UNPIVOT EXCLUDE NULLS")
_CASES = ("MATCHED", "NOT MATCHED", "NOT MATCHED BY TARGET", "NOT MATCHED BY SOURCE")
WITHIN = {
    "CASE": Keywords(each("WHEN, THEN, ELSE")),
    "FROM": Keywords(each("ON, USING"), _PIVOTS, [Keyword(",", "CROSS JOIN", "a table", "")]),
    "LATERAL VIEW": Keywords(_PIVOTS),
    "PIVOT": Keywords(each("FOR")),
    "GROUP BY": Keywords(each("WITH ROLLUP, WITH CUBE", wants="nothing"), each("GROUPING", ",")),
    "ORDER BY": Keywords(_DIRECTIONS),
    "SORT BY": Keywords(_DIRECTIONS),
    "OVER": Keywords(
        each("PARTITION BY, DISTRIBUTE BY, CLUSTER BY", "PARTITION BY"),
        each("ORDER BY, SORT BY", "ORDER BY"),
        each("ROWS, RANGE, ROWS BETWEEN, RANGE BETWEEN"),
        each("PRECEDING, FOLLOWING", wants="nothing"),
        _DIRECTIONS,
    ),
    "INSERT": Keywords(each("PARTITION, REPLACE WHERE"), each("BY NAME", wants="nothing")),
    "UPDATE": Keywords(each("SET")),
    "|> AGGREGATE": Keywords([Keyword("GROUP BY", ",", "an expression", "SELECT")]),
    "MERGE": Keywords(
        each("USING", wants="a table"),
        each("ON, VALUES, THEN UPDATE SET, THEN INSERT"),
        each(", ".join(f"WHEN {case} AND" for case in _CASES)),
        each(", ".join(f"WHEN {case}" for case in _CASES) + ", THEN DELETE", wants="nothing"),
    ),
}
"""By clause, the words that are keywords only after an operand in that clause."""
AWAITED = {
    **dict.fromkeys((("cast", "("), ("try_cast", "(")), "AS"),
    **{("MERGE", f"WHEN {case}{more}"): "THEN" for case in _CASES for more in ("", " AND")},
    ("extract", "("): "FROM",
    ("CASE", "WHEN"): "THEN",
    ("MERGE", "ON"): "WHEN",
}
"""By a function or a clause and its last keyword, the word that must come after the operand."""
CLAUSE_INSIDE = {"OVER": "OVER", "WITHIN GROUP": "OVER", "FILTER": "SELECT"}
"""As which clause the parentheses after these words are read."""
SEPARATORS = {
    **dict.fromkeys(("substring", "substr"), ("FROM", "FOR")),
    **dict.fromkeys(("extract", "trim"), ("FROM",)),
    "overlay": ("PLACING", "FROM", "FOR"),
    "position": ("IN",),
}
"""The words that stand for commas in a call."""

NO_OPERANDS = frozenset({"FROM", "WHERE", "SELECT", "THEN", "WHEN", "ELSE", "AND", "OR", "AS"})
AFTER_NAMES = (",", ")", ".", "=", "AS", "FROM", "IS")
"""Before these, even one of `NO_OPERANDS` is a column's name."""
NO_ALIASES = frozenset(
    {"INNER", "LEFT", "RIGHT", "FULL", "CROSS", "SEMI", "ANTI", "NATURAL", "ON", "USING", "FOR"}
    | {"WITH", "LATERAL", "PIVOT", "UNPIVOT", "TABLESAMPLE"}
)
WITHOUT_ALIASES = {"CASE", "WINDOW", "|> SET", "|> DROP", *CLAUSE_ORDER} - {
    "SELECT",
    "FROM",
    "LATERAL VIEW",
    "UNION",
}
NEVER_ADJACENT = {("ASC", "DESC"), ("WITH ROLLUP", ","), ("WITH CUBE", ",")}
_AFTER_QUERIES = (")", "|>", *SET_OPERATORS, "ORDER", "SORT", "LIMIT", "OFFSET")
_ALSO_ALIASES = ("LIMIT", "OFFSET", "WINDOW", "ESCAPE", "OVER", "FILTER")
_AFTER_OPERANDS = ("AS", "FROM", "IS", "WHERE", "JOIN", "ON", "IN", "AND", "OR", "THEN", "BETWEEN")


def ends_operand(cursor: Cursor, ahead: int) -> bool:
    """Whether no operand can start at that token, so that a keyword before it is a name."""
    token = cursor.peek(ahead)
    if token.kind is Lexeme.SYMBOL:
        return token.text not in ("(", "-", "+", "~", "!", "*", ":", "?")
    return token.kind is Lexeme.END or token.key in _AFTER_OPERANDS or cursor.key(ahead + 1) == "BY"


def at_query(cursor: Cursor, ahead: int = 0) -> bool:
    """Whether a query starts there, rather than an expression or a list of names."""
    key, following = cursor.key(ahead), cursor.key(ahead + 1)
    if key == "(":
        after = cursor.after_parentheses(ahead)
        goes_on = cursor.key(after) in _AFTER_QUERIES
        return (goes_on or cursor.peek(after).kind is Lexeme.END) and at_query(cursor, ahead + 1)
    if key not in ("VALUES", "TABLE", "FROM", "WITH") or ends_operand(cursor, ahead + 1):
        return key == "SELECT"
    if key == "VALUES":
        return following not in ("*", "+", ":")
    return cursor.at_name(ahead + 1) or (key, following) == ("FROM", "(")
