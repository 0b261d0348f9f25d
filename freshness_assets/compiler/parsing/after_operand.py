"""Feeds what follows an operand: an operator, a clause, an alias or a closing bracket."""

from collections.abc import Callable

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import before_operand, data_types, keywords, operands
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.feed import AFTER_A_NAME, FedPhrase, Level, TokenFeed
from freshness_assets.compiler.parsing.keywords import Keyword
from freshness_assets.compiler.parsing.operands import syntax_error


def read(feed: TokenFeed) -> None:
    cursor, level = feed.cursor, feed.level
    table = feed.leaves.get(feed.table)
    if level.clause in ("FROM", "MERGE", "UNION") and isinstance(table, tree.TableReference):
        feed.leaves[feed.table] = operands.with_options(cursor, table)
    key, start = cursor.key(), cursor.position
    within = keywords.WITHIN.get(level.clause)
    if key == level.closer != "":
        feed.close()
    elif keyword := within and within.next_in(cursor):
        if (level.clause, key) == ("MERGE", "WHEN") and feed.last_keyword == "USING":
            raise syntax_error(cursor, "ON")
        feed.keyword(keyword)
    elif level.separators and key == level.separators[0]:
        feed.word(level.separators.pop(0), ",")
    elif key == "," and level.clause not in ("LIMIT", "OFFSET"):
        if level.pipe == "WHERE":
            raise feed.overrun()
        feed.word(key, wants="a name" if level.clause == "WITH" else "an expression")
        level.separators += ["="] * (level.pipe == "SET")
    elif feed.at_body():
        feed.boundaries.append((FedPhrase("body", start, start), len(feed.levels) - 1))
        feed.wants, level.clause = "a query", ""
    elif keyword := keywords.OPERATORS.next_in(cursor):
        _operator(feed, keyword)
    elif key in ("=>", "->") and level.function:
        feed.word(key)
    elif key == "[":
        feed.open("[", Level())
    elif suffix := operands.suffix(cursor):
        feed.emit("[")
        feed.leaf(suffix, start)
        feed.emit("]")
    elif key == "(" and (feed.previous in keywords.CLAUSE_INSIDE or level.closer != ""):
        before_operand.parenthesis(feed)
    elif level.closer == "" and feed.previous != "OVER":
        feed.close()
    elif keyword := keywords.CLAUSES.next_in(cursor):
        _clause(feed, level, keyword)
    elif not (len(feed.levels) == 1 and (cursor.done or key == ";")):
        _alias(feed, level, key)


def _clause(feed: TokenFeed, level: Level, keyword: Keyword) -> None:
    rank, current = (keywords.CLAUSE_ORDER.get(c, 0) for c in (keyword.clause, level.clause))
    lacks_select, after_select = level.first_word == "FROM", keywords.CLAUSE_ORDER["UNION"]
    if keyword.phrase == "SELECT" and lacks_select:
        level.first_word = "SELECT"
    elif keyword.phrase == "SELECT" or (lacks_select and 0 < rank < after_select):
        raise feed.overrun()
    if level.closer == "END" or (keyword.phrase in keywords.JOINS and level.clause == "SELECT"):
        raise feed.overrun()
    # After a step, UNION, ORDER BY and LIMIT apply to the whole query.
    is_next = after_select < current <= rank and keyword.clause != level.clause
    continues = is_next or feed.cursor.key(-1) == "|>"
    if level.pipe and rank >= after_select and not continues:
        feed.end_step()
        level.clause = ""
    feed.keyword(keyword)


def _operator(feed: TokenFeed, keyword: Keyword) -> None:
    cursor = feed.cursor
    if keyword.phrase[1:3] in (" <", " >") and cursor.peek(1).start != cursor.peek().end:
        raise syntax_error(cursor.fork(cursor.position + 1), "an expression")
    feed.keyword(keyword, parts_expressions=False)


def _alias(feed: TokenFeed, level: Level, key: str) -> None:
    cursor = feed.cursor
    if level.clause == "WITH" and cursor.at("MAX RECURSION LEVEL"):
        feed.word("MAX RECURSION LEVEL", "", "nothing")
        cursor.integer()
    elif key == "|>":
        _pipe(feed, level)
    elif key == "TABLESAMPLE" and level.clause == "FROM":
        _as_unpivot(feed, operands.sample)
    elif key == "WATERMARK" and level.clause == "FROM" and not keywords.ends_operand(cursor, 1):
        _as_unpivot(feed, operands.watermark)
    elif cursor.at("INSERT INTO", "INSERT OVERWRITE") and level.first_word == "FROM":
        raise cursor.unsupported("FROM … INSERT", "Write one INSERT … SELECT for each table.")
    elif key == "AS" and level.function in ("cast", "try_cast"):
        feed.word(key)
        start = cursor.position
        feed.leaf(data_types.data_type(cursor), start)
    elif cursor.at("AS (") and level.clause in ("FROM", "UNION"):
        before_operand.name(feed)  # To Spark, `VALUES 1 AS (a)` is a table called "as".
    elif key == "AS" and level.clause != "CASE":
        feed.word(key, wants="a name", parts_expressions=False)
    elif before_operand.at_label(feed):
        before_operand.name(feed)
    elif not (cursor.at_name() and key not in keywords.NO_ALIASES and _takes_name(feed, level)):
        raise feed.overrun()
    else:
        if level.function == "struct" or feed.previous == AFTER_A_NAME:
            feed.emit("AS")
        before_operand.name(feed)


def _as_unpivot(feed: TokenFeed, read_clause: Callable[[Cursor], object]) -> None:
    """For a clause that may stand on either side of an alias, as in sqlglot only UNPIVOT can."""
    start, clause = feed.cursor.position, read_clause(feed.cursor)
    for before in ("UNPIVOT (", "FOR", "IN ("):
        feed.emit(before)
        feed.leaf(clause, start)
    feed.emit(") )")


def _takes_name(feed: TokenFeed, level: Level) -> bool:
    """Whether an alias without AS, or the name of a window, can come next."""
    if feed.previous == AFTER_A_NAME:
        return level.clause == "LATERAL VIEW"
    if (level.first_word, level.clause) == ("TABLE", "UNION"):
        return False
    if feed.previous == "OVER":
        return True
    return level.clause not in keywords.WITHOUT_ALIASES and not feed.awaited


def _pipe(feed: TokenFeed, level: Level) -> None:
    """Gives `query |> step |> step` as `((query)) UNION (step) UNION (step)`."""
    cursor, start = feed.cursor, feed.cursor.position
    if level.body is None:
        raise feed.overrun()
    operator = cursor.fork(start + 1)
    is_set_operator, is_first = operator.at(*keywords.SET_OPERATORS), not level.pipe
    feed.end_step()
    if is_first or is_set_operator:
        feed.tokens[level.body : level.body] = feed.spelled("( (")
        feed.emit(") )")
    feed.word("|>", "" if is_set_operator else "UNION (", "nothing")
    level.clause, level.first_word, level.separators = "FROM", "|>", []
    if is_set_operator:
        feed.gap.pop()
        return
    level.pipe, feed.table = cursor.key(), -1
    if phrase := cursor.at(*keywords.PIPE_LISTS):
        feed.keyword(Keyword(phrase, "SELECT", "an expression", keywords.PIPE_LISTS[phrase]))
        level.separators = ["="] if phrase == "SET" else []
    elif cursor.at(*keywords.JOINS, *keywords.PIPE_CLAUSES):
        feed.emit("SELECT * FROM")
        feed.leaf(None, start)
    else:
        raise syntax_error(cursor, "a pipe operator, such as WHERE, SELECT, AGGREGATE or JOIN,")
