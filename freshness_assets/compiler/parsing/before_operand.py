"""Feeds what comes where an operand is due: a query, a table, a prefix, a name or a constant."""

from dataclasses import replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import keywords, operands
from freshness_assets.compiler.parsing.feed import AFTER_A_NAME, FedPhrase, Level, TokenFeed
from freshness_assets.compiler.parsing.keywords import Keyword, at_query, ends_operand
from freshness_assets.compiler.parsing.operands import syntax_error
from freshness_assets.compiler.parsing.tokens import Lexeme, name_value

_OF_EXPRESSIONS = ("SELECT", "FROM", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "CASE")
_TRIMS = {"BOTH": "trim", "LEADING": "ltrim", "TRAILING": "rtrim"}


def read(feed: TokenFeed) -> None:
    cursor, level, key = feed.cursor, feed.level, feed.cursor.key()
    may_be_query = feed.previous == "(" and level.function in ("", "exists", "array")
    if key == "(" and cursor.key(1) == ")" and level.clause == "GROUP BY":
        feed.leaf(tree.Operation(cursor.origin, "row", ()), cursor.position)
        cursor.expect("( )")
    elif key == "(":
        _start_body(feed, feed.wants == "a query" or (feed.previous == "(" and at_query(cursor)))
        parenthesis(feed)
    elif (
        feed.previous in ("IN", "NOT IN", "USING")
        and feed.wants == "an expression"
        and not level.function
    ):
        raise syntax_error(cursor, '"("')
    elif feed.wants == "a query" or (may_be_query and at_query(cursor)):
        _query(feed)
    elif feed.wants == "a table":
        _source(feed)
    elif feed.wants == "a name":
        name(feed)
    elif ends_operand(cursor, 1) or not _prefix(feed, level, key):
        _operand(feed)


def _query(feed: TokenFeed) -> None:
    cursor, level = feed.cursor, feed.level
    if feed.streaming:
        raise cursor.unsupported("STREAM of a subquery", "Put STREAM on the table inside it.")
    if level.function == "array":
        raise cursor.unsupported("ARRAY(query)", "Write (SELECT collect_list(…) FROM …).")
    if feed.previous in keywords.SET_OPERATORS and cursor.at("BY NAME"):
        advice = "List the columns in the same order on both sides."
        raise cursor.unsupported(f"{feed.previous.split()[0]} BY NAME", advice)
    level.clause, level.function, level.first_word = "", "", cursor.key()
    keyword = keywords.QUERIES.next_in(cursor) or keywords.STATEMENTS.next_in(cursor)
    _start_body(feed, not keyword or keyword.clause in ("SELECT", "FROM", "UNION"))
    if cursor.key() == "VALUES":
        level.clause = "UNION"
        feed.emit("SELECT * FROM")
        _values(feed)
    elif keyword:
        is_name = keyword.phrase.endswith(" RECURSIVE") and cursor.key(2) in ("AS", "(")
        feed.keyword(Keyword("WITH", "WITH", "a name", "WITH") if is_name else keyword)
    elif wanted := keywords.AFTER_VERB.get(cursor.key()):
        raise syntax_error(cursor.fork(cursor.position + 1), wanted)
    else:
        raise syntax_error(cursor, "SELECT")


def _start_body(feed: TokenFeed, is_query: bool) -> None:
    if is_query and feed.level.body is None:
        feed.level.body = len(feed.tokens)


def _source(feed: TokenFeed) -> None:
    cursor, key = feed.cursor, feed.cursor.key()
    is_keyword = not feed.streaming and not ends_operand(cursor, 1)
    if is_keyword and key == "VALUES" and feed.level.clause != "INSERT":
        _values(feed)
    elif is_keyword and key == "LATERAL":
        feed.word(key, "", "a table")
    elif is_keyword and key == "STREAM" and not _ends_table(feed):
        feed.word(key, "", "a table")
        feed.streaming = True
    else:
        start, table = cursor.position, operands.table(cursor, feed.streaming)
        feed.leaf(replace(table, span=None) if feed.previous == "TABLE" else table, start)
        feed.table, feed.streaming = start, False
        if cursor.key() == "(" and feed.level.clause != "INSERT":
            _call(feed, table.parts)


def _ends_table(feed: TokenFeed) -> bool:
    following = feed.cursor.fork(feed.cursor.position + 1)
    return bool(keywords.CLAUSES.next_in(following) or following.key() in keywords.NO_ALIASES)


def _values(feed: TokenFeed) -> None:
    """sqlglot takes `2 AS t` for a row of `VALUES 1, 2 AS t(a)`, so it is given a call."""
    feed.gap.append(FedPhrase("VALUES", feed.cursor.position, feed.cursor.position + 1))
    feed.leaf(tree.InlineTable(feed.cursor.origin, ()), feed.cursor.position)
    feed.open("VALUES", Level(function="values"), "(")


def _prefix(feed: TokenFeed, level: Level, key: str) -> bool:
    """Takes the keyword or sign that stands before an operand, if there is one."""
    cursor, previous = feed.cursor, feed.previous
    is_operand = previous in keywords.PRECEDENCE or previous in keywords.COMPARISONS
    starts_list = previous == "SELECT" or (previous == "(" and level.function)
    is_quantifier = key in ("ANY", "SOME", "ALL") and cursor.key(1) == "("
    if key == "CASE":
        feed.open(key, Level(clause=key))
        if cursor.key() == "WHEN":
            feed.word("WHEN")
    elif key in ("+", "~") or (key == "-" and cursor.peek(1).kind is not Lexeme.NUMBER):
        feed.word(key, "-", parts_expressions=False)
    elif key in ("NOT", "!") and not (is_operand or previous == "IS"):
        feed.word(key, "NOT", parts_expressions=False)
    elif key in ("DISTINCT", "ALL") and starts_list:
        feed.word(key)
    elif is_quantifier and previous.endswith("LIKE"):
        feed.word(key, "", parts_expressions=False)
    elif is_quantifier and is_operand and at_query(cursor, 2):
        raise cursor.unsupported(f"{previous} {key} (…)", "Use IN, EXISTS, min() or max().")
    elif level.clause == "GROUP BY" and cursor.at("GROUPING SETS ("):
        feed.word(key, "")
    else:
        return False
    return True


def _operand(feed: TokenFeed) -> None:
    cursor = feed.cursor
    start, found = cursor.position, operands.operand(cursor)
    in_expression = bool(feed.level.function) or feed.level.clause in _OF_EXPRESSIONS
    feed.leaf(found, start, is_value=in_expression and cursor.key() != "(")
    if feed.level.clause == "OVER" and cursor.key(-1) == "CURRENT":
        cursor.accept("ROW")
    if cursor.key() == "(" and isinstance(found, tree.Name) and not feed.at_body():
        _call(feed, found.parts, start)


def name(feed: TokenFeed) -> None:
    cursor, is_window = feed.cursor, feed.previous == "OVER"
    if at_label(feed):
        _operand(feed)
        return
    if not cursor.at_name():
        raise syntax_error(cursor, "a name")
    feed.leaf(tree.Name(cursor.origin, (name_value(cursor.peek()),)), cursor.position)
    cursor.take()
    feed.previous = "" if is_window else AFTER_A_NAME


def at_label(feed: TokenFeed) -> bool:
    """UNPIVOT takes strings as aliases."""
    return feed.level.clause == "PIVOT" and feed.cursor.peek().kind is Lexeme.STRING


def _call(feed: TokenFeed, parts: tuple[str, ...], leaf: int = -1) -> None:
    cursor, name = feed.cursor, ".".join(parts).lower()
    is_grouping = feed.level.clause == "GROUP BY" and name in ("rollup", "cube", "sets")
    separators = [*keywords.SEPARATORS.get(name, ())]
    feed.open("(", Level("GROUP BY" * is_grouping, name, separators))
    feed.gap.pop()
    if name == "trim" and leaf >= 0:
        side = None if cursor.key(1) in (")", ",") else cursor.accept(*_TRIMS)
        feed.leaves[leaf] = tree.Name(cursor.origin_of(leaf), (_TRIMS[side or "BOTH"],))
        cursor.accept("FROM")
    elif cursor.key() == ")":
        feed.close()


def parenthesis(feed: TokenFeed) -> None:
    outer, wants, previous = feed.level, feed.wants, feed.previous
    clause = keywords.CLAUSE_INSIDE.get(previous, "FROM" if wants == "a table" else "")
    if (
        outer.clause == "WINDOW"
        or "PIVOT" in previous
        or (outer.clause, previous) == ("PIVOT", "IN")
    ):
        clause = "OVER" if outer.clause == "WINDOW" else "PIVOT"
    if outer.clause == "WITH" and (previous == "AS" or at_query(feed.cursor, 1)):
        wants = "a query"
    feed.open("(", Level(clause=clause))
    if wants == "a query":
        feed.gap.pop()
    if clause in ("OVER", "SELECT"):
        feed.wants = "nothing"
    elif wants in ("a table", "a query"):
        feed.wants = wants
