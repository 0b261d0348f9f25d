"""Lowers INSERT, UPDATE, DELETE and MERGE.

Each is carried out as queries over its target, so its expressions are checked and kept as text.
"""

import typing
from dataclasses import dataclass, replace

from sqlglot import exp

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing import expressions, queries, sources
from freshness_assets.compiler.parsing.adapter import Adapter
from freshness_assets.problems import DefinitionError, SourceLocation

Assignment = tuple[tuple[str, ...], str | None]
"""The path of a column or of a struct's field, and its value; None is DEFAULT."""


@dataclass(frozen=True)
class RowStatement:
    target: tree.TableReference
    alias: str | None
    ctes: str
    """The WITH clause before the statement."""


@dataclass(frozen=True)
class Insert(RowStatement):
    overwrite: bool
    partition: tuple[tuple[str, str | None], ...]
    columns: tuple[str, ...]
    by_name: bool
    replace_where: str | None
    query: str
    query_origin: SourceLocation
    rows: tuple[tuple[str | None, ...], ...]
    """The cells, if the query is plain VALUES. None is DEFAULT."""


@dataclass(frozen=True)
class Delete(RowStatement):
    where: str


@dataclass(frozen=True)
class Update(RowStatement):
    where: str
    assignments: tuple[Assignment, ...]


@dataclass(frozen=True)
class MergeClause:
    """Without `assignments`, it takes every column but those in `excepted` from the source."""

    case: typing.Literal["MATCHED", "NOT MATCHED", "NOT MATCHED BY SOURCE"]
    condition: str | None
    action: str
    assignments: tuple[Assignment, ...] | None = None
    excepted: tuple[str, ...] = ()


@dataclass(frozen=True)
class Merge(RowStatement):
    source: str
    source_alias: str | None
    on: str
    clauses: tuple[MergeClause, ...]
    evolves_schema: bool


def statement(adapter: Adapter, node: exp.Expr) -> RowStatement:
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    if not isinstance(table, exp.Table):
        raise adapter.unexpected(adapter.first(node), "a table")
    name, alias = adapter.parts(table, "this", "alias", "partition")[:2]
    target = adapter.leaf(name)
    if not isinstance(target, tree.TableReference) or target.streaming or (alias and alias.columns):
        raise adapter.misplaced(adapter.first(table))
    queries.with_ctes(adapter, node, target)
    verb = adapter.feed.marks[adapter.first(table)][-1]
    ctes = adapter.cursor.text[: adapter.cursor.peek(verb.start).start]
    head = target, alias and sources.alias_of(adapter, alias)[0], ctes
    if isinstance(node, exp.Insert):
        return _insert(adapter, node, table, head)
    if isinstance(node, exp.Merge):
        return _merge(adapter, node, head)
    where, assignments = adapter.parts(node, "where", "expressions", "this", "with_")[:2]
    condition = _text(adapter, where.this) if where else "TRUE"
    if isinstance(node, exp.Delete):
        return Delete(*head, condition)
    if not assignments:
        raise adapter.unexpected(
            adapter.first(where or node) - 1 if where else adapter.feed.cursor.position, "SET"
        )
    return Update(*head, condition, tuple(_assignment(adapter, pair) for pair in assignments))


_Head = tuple[tree.TableReference, str | None, str]


def _text(adapter: Adapter, node: exp.Expr, depth: int = 0) -> str:
    expressions.expression(adapter, node)
    return adapter.text(node, depth)


def _value(adapter: Adapter, node: exp.Expr, depth: int) -> str | None:
    text = _text(adapter, node, depth)
    return None if adapter.word(node) == "DEFAULT" else text


def _path(adapter: Adapter, node: exp.Expr) -> tuple[str, ...]:
    if not isinstance(name := adapter.leaf(node), tree.Name):
        raise adapter.unexpected(adapter.first(node), "a name")
    return name.parts


def _assignment(adapter: Adapter, node: exp.Expr, depth: int = 0) -> Assignment:
    if not isinstance(node, exp.EQ):
        raise adapter.unexpected(adapter.first(node) + 1, '"="')
    path, start = _path(adapter, node.this), adapter.keyword(node.expression, "=").end
    is_default = _value(adapter, node.expression, depth) is None
    return path, None if is_default else adapter.text(node, depth, start)


def _insert(adapter: Adapter, node: exp.Insert, table: exp.Table, head: _Head) -> Insert:
    parts = adapter.parts(node, "expression", "overwrite", "by_name", "where", "this", "with_")
    source, overwrite, by_name, where, schema = parts[:5]
    if not source or (overwrite and where):
        raise adapter.unexpected(
            adapter.first(where) - 2 if source else adapter.feed.cursor.position, "a query"
        )
    partition = []
    for entry in table.args["partition"].expressions if table.args.get("partition") else ():
        if isinstance(entry, exp.EQ):
            partition.append((adapter.name(entry.this), _assignment(adapter, entry, 1)[1]))
        else:
            partition.append((adapter.name(entry), None))
    columns = tuple(map(adapter.name, schema.expressions))
    if columns and by_name:
        raise DefinitionError("INSERT takes a list of columns or BY NAME, not both.", head[0].at)
    marks = (mark for mark, depth in adapter.feed.boundaries if (mark.phrase, depth) == ("body", 0))
    start = next((mark.start for mark in marks if mark.start > adapter.first(table)), None)
    if start is None:
        raise adapter.misplaced(adapter.first(table) + 1)
    body = adapter.cursor.fork(start)
    rows: tuple[tuple[str | None, ...], ...] = ()
    match queries.query(adapter, source):
        case tree.Select(source=tree.InlineTable()) if body.at("VALUES"):
            rows = tuple(_cells(adapter, row) for row in source.args["from_"].this.this.expressions)
    query, origin = body.rest("a query")
    replaced = where and _text(adapter, where)
    return Insert(
        *head, overwrite, tuple(partition), columns, by_name, replaced, query, origin, rows
    )


def _cells(adapter: Adapter, row: exp.Expr) -> tuple[str | None, ...]:
    depth = 2 if type(row) in (exp.Tuple, exp.Paren) else 1
    cells = expressions.members_of([row])
    return tuple(None if adapter.word(c) == "DEFAULT" else adapter.text(c, depth) for c in cells)


def _merge(adapter: Adapter, node: exp.Merge, head: _Head) -> Merge:
    parts = adapter.parts(node, "using", "on", "whens", "schema_evolution", "this", "with_")
    using, on, whens, evolves = parts[:4]
    adapter.keyword(using, "USING")
    match sources.source(adapter, using):
        case tree.Renamed(name=name):
            alias = name
        case tree.TableReference(parts=path) | tree.TableCall(call=tree.Call(parts=path)):
            alias = path[-1]
        case _:
            alias = None
    if not on:
        raise adapter.unexpected(adapter.first(whens), "ON")
    clauses: list[MergeClause] = []
    marks = (mark for mark, depth in adapter.feed.boundaries if depth == 0)
    starts = [mark for mark in marks if mark.phrase.startswith(("WHEN ", "THEN "))]
    if [mark.phrase[:4] for mark in starts] != ["WHEN", "THEN"] * len(whens.expressions):
        raise adapter.unexpected(starts[-1].end, "WHEN … THEN …")
    for when, start, then in zip(whens.expressions, starts[::2], starts[1::2], strict=True):
        clause = _clause(adapter, when, then.start + 1)
        if any(other.case == clause.case and not other.condition for other in clauses):
            raise DefinitionError(
                f"This clause can never apply: an earlier WHEN {clause.case} has no condition.",
                adapter.at(start),
            )
        clauses.append(clause)
    source = adapter.text(using, 0)
    return Merge(*head, source, alias, _text(adapter, on), tuple(clauses), bool(evolves))


def _clause(adapter: Adapter, when: exp.When, position: int) -> MergeClause:
    """`position` is that of the word after THEN."""
    matched, by_source, condition, then = adapter.parts(
        when, "matched", "source", "condition", "then"
    )
    case: typing.Any = "MATCHED" if matched else "NOT MATCHED" + " BY SOURCE" * by_source
    action = adapter.cursor.fork(position).expect(
        *(("INSERT",) if case == "NOT MATCHED" else ("UPDATE", "DELETE"))
    )
    clause = MergeClause(case, condition and _text(adapter, condition), action)
    if action == "DELETE":
        return clause
    columns, values, assignments = adapter.parts(then, "this", "expression", "expressions")
    first, *others = assignments or columns.expressions
    star = (
        isinstance(first, exp.Column)
        and not (by_source or others or values)
        and adapter.leaf(first)
    )
    if isinstance(star, tree.Star) and not star.qualifier:
        return replace(clause, excepted=tuple(".".join(name.parts) for name in star.excluded))
    if action == "UPDATE":
        return replace(
            clause, assignments=tuple(_assignment(adapter, pair) for pair in assignments)
        )
    if not values:
        raise adapter.unexpected(position + 1, "* or (columns) VALUES (…)")
    paths = [_path(adapter, column) for column in columns.expressions]
    cells = [_value(adapter, value, 1) for value in values.expressions]
    if len(paths) != len(cells):
        message = f"INSERT lists {len(paths)} columns and {len(cells)} values."
        raise DefinitionError(message, adapter.at(values))
    return replace(clause, assignments=tuple(zip(paths, cells, strict=True)))
