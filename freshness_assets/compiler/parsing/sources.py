"""The grammar of the FROM clause."""

import typing
from dataclasses import replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import calls, expressions, literals, queries
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.problems import DefinitionError

_JoinKind = typing.Literal["inner", "left", "right", "full", "semi", "anti"]
_JOINS: dict[tuple[str, ...], _JoinKind] = {
    ("JOIN",): "inner",
    ("INNER", "JOIN"): "inner",
    ("CROSS", "JOIN"): "inner",
    ("LEFT", "JOIN"): "left",
    ("LEFT", "OUTER", "JOIN"): "left",
    ("RIGHT", "JOIN"): "right",
    ("RIGHT", "OUTER", "JOIN"): "right",
    ("FULL", "JOIN"): "full",
    ("FULL", "OUTER", "JOIN"): "full",
    ("SEMI", "JOIN"): "semi",
    ("LEFT", "SEMI", "JOIN"): "semi",
    ("ANTI", "JOIN"): "anti",
    ("LEFT", "ANTI", "JOIN"): "anti",
}


def from_clause(cursor: Cursor) -> tree.Relation:
    source = _extended(cursor, _primary(cursor))
    while cursor.take(","):
        at, lateral = cursor.at, cursor.take("LATERAL")
        right = _primary(cursor)
        # As in Spark, `a, b JOIN c ON …` joins c to both, so the condition may read a.
        source = _extended(cursor, tree.JoinClause(at, source, right, "inner", lateral=lateral))
    return source


def lateral_view(cursor: Cursor, source: tree.Relation | None) -> tree.LateralView:
    cursor.expect("LATERAL", "VIEW")
    outer = cursor.take("OUTER")
    at = cursor.at
    call = calls.plain_call(cursor, cursor.dotted_name(), at)
    name = cursor.name() if not cursor.sees("AS") and queries.sees_alias(cursor) else None
    has_columns = cursor.take("AS") or queries.sees_alias(cursor)
    columns = cursor.listed(Cursor.new_name) if has_columns else ()
    return tree.LateralView(at, source, call, outer, name, columns)


def inline_table(cursor: Cursor) -> tree.Relation:
    at = cursor.at
    cursor.expect("VALUES")
    rows = cursor.listed(expressions.expression)
    return _renamed(cursor, tree.InlineTable(at, tuple(map(expressions.members, rows))))


def _extended(cursor: Cursor, source: tree.Relation) -> tree.Relation:
    while True:
        if cursor.sees("LATERAL", "VIEW"):
            source = lateral_view(cursor, source)
        elif cursor.take("PIVOT"):
            source = _renamed(cursor, _pivot(cursor, source))
        elif cursor.take("UNPIVOT"):
            source = _renamed(cursor, _unpivot(cursor, source))
        elif join := _join(cursor, source):
            source = join
        else:
            return source


def _join(cursor: Cursor, left: tree.Relation) -> tree.JoinClause | None:
    at, natural = cursor.at, cursor.take("NATURAL")
    kind = next((kind for words, kind in _JOINS.items() if cursor.take(*words)), None)
    if kind is None:
        return cursor.expected("JOIN") if natural else None
    lateral = cursor.take("LATERAL")
    join = tree.JoinClause(at, left, _primary(cursor), kind, natural=natural, lateral=lateral)
    if not natural and cursor.take("ON"):
        return replace(join, on=expressions.expression(cursor))
    if not natural and cursor.take("USING"):
        return replace(join, using=cursor.enclosed_list(Cursor.name))
    return join


def _primary(cursor: Cursor) -> tree.Relation:
    start = cursor.token.start
    if cursor.sees("VALUES") and cursor.ahead().key != ".":
        return inline_table(cursor)
    if queries.sees_enclosed_query(cursor):
        source: tree.Relation = tree.Renamed(cursor.at, cursor.enclosed(queries.query), None)
    elif cursor.sees("("):
        source = cursor.enclosed(from_clause)
    else:
        source = _table(cursor)
    _refuse_suffixes(cursor)
    end = cursor.tokens[cursor.position - 1].end
    named = _renamed(cursor, source)
    if isinstance(source, tree.TableReference) and cursor.text[start] != "(":
        cursor.mentions[id(source)] = start, end, named is not source
    _refuse_suffixes(cursor)
    return named


def _table(cursor: Cursor) -> tree.TableReference | tree.TableCall:
    at = cursor.at
    source: tree.TableReference | tree.TableCall
    if _take_stream(cursor):
        if queries.sees_enclosed_query(cursor):
            cursor.refuse("STREAM of a subquery", "Put STREAM on the table inside it.")
        source = replace(
            cursor.enclosed(_table) if cursor.sees("(") else _table(cursor), streaming=True
        )
    else:
        if not cursor.sees_name() or cursor.token.key in ("WHERE", "SELECT"):
            cursor.expected("a table")
        parts = expressions.qualified_name(cursor)
        if len(parts) == 2 and cursor.tokens[cursor.position - 1].kind == "quoted":
            cursor.keep_case(cursor.position - 1)
        if cursor.sees("("):
            source = tree.TableCall(at, calls.plain_call(cursor, parts, at))
        else:
            source = tree.TableReference(at, parts)
    if cursor.sees("WITH", "(") and isinstance(source, tree.TableReference):
        cursor.advance()
        source = replace(source, skip_change_commits=cursor.enclosed_list(_read_option)[-1])
    return source


def _take_stream(cursor: Cursor) -> bool:
    if not cursor.take("STREAM"):
        return False
    if cursor.sees("(") or (queries.sees_alias(cursor) and not cursor.sees("AS")):
        return True
    cursor.position -= 1
    return False


def _read_option(cursor: Cursor) -> bool:
    at = cursor.at
    name = cursor.string() if cursor.token.kind == "string" else ".".join(cursor.dotted_name())
    if name.lower() != "skipchangecommits":
        raise DefinitionError(
            f"The read option {name} is not supported.\nThe only one is skipChangeCommits.", at
        )
    cursor.take_any("=>", "=")
    if cursor.token.key in (")", ","):
        return True
    setting = (literals.folded_text(expressions.expression(cursor)) or "").lower()
    if setting not in ("true", "false"):
        raise DefinitionError("skipChangeCommits is true or false.", at)
    return setting == "true"


def _refuse_suffixes(cursor: Cursor) -> None:
    travels = cursor.ahead().key == "AS" and cursor.ahead(2).key == "OF"
    if travels or cursor.sees("@") or (cursor.sees("FOR") and cursor.ahead(3).key == "OF"):
        cursor.refuse(
            "Time travel (VERSION AS OF, TIMESTAMP AS OF, @)",
            "Queries read each table's latest version.",
        )
    if cursor.sees("TABLESAMPLE"):
        cursor.refuse("TABLESAMPLE", "Use LIMIT, or filter on a hash of a key.")
    if cursor.sees("WATERMARK") and not queries.sees_alias(cursor):
        cursor.refuse(
            "WATERMARK",
            "Aggregate or join in a materialized view, which takes in late rows as well.",
        )


def _renamed(cursor: Cursor, source: tree.Relation) -> tree.Relation:
    if not (cursor.take("AS") or queries.sees_alias(cursor)):
        return source
    at, name = cursor.at, cursor.name()
    columns = cursor.enclosed_list(Cursor.new_name) if cursor.sees("(") else ()
    return tree.Renamed(at, source, name, columns)


def _pivot(cursor: Cursor, source: tree.Relation) -> tree.Pivot:
    at = cursor.at
    cursor.expect("(")
    aggregates = cursor.listed(expressions.named)
    cursor.expect("FOR")
    columns = cursor.one_or_enclosed(expressions.column_name)
    cursor.expect("IN")
    values = cursor.enclosed_list(expressions.named)
    cursor.expect(")")
    return tree.Pivot(at, source, aggregates, columns, values)


def _unpivot(cursor: Cursor, source: tree.Relation) -> tree.Unpivot:
    at = cursor.at
    include_nulls = cursor.take("INCLUDE", "NULLS")
    cursor.take("EXCLUDE", "NULLS")
    cursor.expect("(")
    value_names = cursor.one_or_enclosed(Cursor.new_name)
    cursor.expect("FOR")
    label_name = cursor.new_name()
    cursor.expect("IN")
    groups = cursor.enclosed_list(_unpivot_group)
    cursor.expect(")")
    return tree.Unpivot(at, source, value_names, label_name, groups, include_nulls)


def _unpivot_group(cursor: Cursor) -> tuple[tuple[tree.Name, ...], str | None]:
    start = cursor.position
    columns = cursor.one_or_enclosed(expressions.column_name)
    cursor.keep_case(start)
    if cursor.token.key in (",", ")"):
        return columns, None
    cursor.take("AS")
    return columns, cursor.string() if cursor.token.kind == "string" else cursor.new_name()
