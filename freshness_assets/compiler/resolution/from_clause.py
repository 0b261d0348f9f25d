"""The FROM clause: tables, views, files, table functions and inline rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.compiler import frame_tree, plan, tree
from freshness_assets.compiler.file_reads import file_read, is_stream
from freshness_assets.compiler.parser import parse_expression
from freshness_assets.compiler.plan import Node
from freshness_assets.compiler.references import changed_table, table_key
from freshness_assets.compiler.resolution import (
    calls,
    expressions,
    generation,
    joins,
    pipes,
    pivots,
    queries,
    sql_functions,
    views,
    watermarks,
)
from freshness_assets.compiler.resolution.dataframes import chains
from freshness_assets.compiler.resolution.environment import Environment, located
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import PlannedRelation, Scope
from freshness_assets.compiler.scalars.coercion import unify
from freshness_assets.compiler.scalars.expressions import derived
from freshness_assets.compiler.scalars.padding import padded
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.duck.text import joined, literal, sql
from freshness_assets.problems import DefinitionError, FreshnessError, Problem

_METADATA = "_metadata"


def plan_source(relation: tree.Relation | None, env: Environment) -> PlannedRelation:
    if relation is None:
        column = env.column("", t.BOOLEAN)
        return PlannedRelation(plan.Values((column,), sql("SELECT TRUE AS {}", column.id)), Scope())
    try:
        return _source(relation, env)
    except DefinitionError as error:
        raise located(error, relation.at) from None


def _source(relation: tree.Relation, env: Environment) -> PlannedRelation:
    match relation:
        case tree.TableReference() | tree.TableCall() if read := file_read(relation):
            return _files(read, is_stream(relation), relation, env)
        case frame_tree.VersionedTable():
            return _versioned(relation, env)
        case tree.TableReference():
            return _table(relation, env)
        case tree.TableCall():
            return _table_function(relation, env)
        case tree.Renamed():
            node = plan_source(relation.input, env)
            scope = node.scope.renamed(relation.name, relation.columns, relation.at)
            return replace(node, scope=scope)
        case tree.JoinClause():
            return joins.plan_join(relation, env)
        case tree.PipeStep():
            return pipes.plan_step(relation, env)
        case tree.PipeOrder():
            return pipes.plan_order(relation, env)
        case tree.Sample():
            return pipes.plan_sample(relation, env)
        case tree.WatermarkClause():
            return watermarks.plan_watermark(relation, env)
        case tree.InlineTable():
            return PlannedRelation.of(_rows(relation, env))
        case tree.LateralView():
            return _lateral_view(relation, env)
        case tree.Pivot():
            return pivots.plan_pivot(relation, plan_source(relation.input, env), env)
        case tree.Unpivot():
            return pivots.plan_unpivot(relation, plan_source(relation.input, env), env)
        case frame_tree.FrameRelation():
            return chains.plan_frame_source(relation, env)
    return PlannedRelation.of(queries.plan_query(relation, env))


def _scan(source: TableName | FileRead, syntax: tree.Syntax, env: Environment) -> plan.Scan:
    schema = env.catalog.schema(source, syntax.at)
    if not schema:
        raise DefinitionError("This source has no columns.")
    return plan.Scan(tuple(env.column(f.name, f.type, f.width) for f in schema), source)


def _padded(scan: plan.Scan, env: Environment) -> Node:
    """Like Spark, this does not count on a writer having padded a CHAR(n)."""
    if not any(column.width for column in scan.columns):
        return scan
    values = (
        padded(plan.reference(c), c.width) if c.width else plan.reference(c) for c in scan.columns
    )
    columns = tuple(env.column(c.name, c.type, c.width) for c in scan.columns)
    return plan.Projection(columns, scan, tuple(values))


def _files(
    read: FileRead, streaming: bool, syntax: tree.Syntax, env: Environment
) -> PlannedRelation:
    source = PlannedRelation.of(replace(_scan(read, syntax, env), streaming=streaming))
    *entries, last = source.scope.entries
    hidden = replace(last, hidden="metadata") if last.name == _METADATA else last
    return PlannedRelation(source.node, Scope((*entries, hidden)))


def _table(table: tree.TableReference, env: Environment) -> PlannedRelation:
    key = qualifier = table_key(table)
    if len(key) == 1 and key[0] in env.ctes:
        if table.version:
            raise DefinitionError(f"{key[0]} is defined by WITH, so it has no versions.")
        node = env.ctes[key[0]]()
    else:
        name = env.query.tables[key]
        view = env.catalog.view(name)
        if table.version:
            node = _history(table, [parse_expression(table.version, table.at)], env)
        else:
            node = (
                views.plan_view(view, table, env) if view else _padded(_scan(name, table, env), env)
            )
        qualifier = key if key[0] == "live" else (name.catalog, name.schema, key[-1])
    if table.skip_change_commits and not table.streaming:
        raise DefinitionError("skipChangeCommits applies only to a table read with STREAM.")
    return PlannedRelation.of(views.streamed(node, table) if table.streaming else node, qualifier)


def _versioned(table: frame_tree.VersionedTable, env: Environment) -> PlannedRelation:
    name = env.query.tables[table_key(table)]
    if env.catalog.view(name):
        raise DefinitionError(f"{name} is a view, which has neither versions nor a change feed.")
    feed = [env.column(f.name, f.type) for f in plan.FEED_COLUMNS if table.change_feed]
    columns = (*_scan(name, table, env).columns, *feed)
    options = table.skip_change_commits, table.change_feed, table.start
    return PlannedRelation.of(plan.VersionedScan(columns, name, True, *options), name.parts)


def _table_function(source: tree.TableCall, env: Environment) -> PlannedRelation:
    call, pending = source.call, Pending(env)
    binder = expressions.Binder(env, Scope(), f"the arguments of {call.name}")
    if not calls.is_built_in(call.name) and call.parts not in env.query.functions:
        raise calls.unknown(call, env.query)
    if source.streaming:
        raise DefinitionError(
            f"STREAM reads a table, read_files() or read_kafka(), not {call.name}()."
        )
    if not calls.is_built_in(call.name):
        return PlannedRelation.of(sql_functions.call_table(call, binder), call.parts)
    if call.name == "range":
        return PlannedRelation.of(_range(call, replace(binder, clause="range")))
    if call.name == "table_changes":
        changes = _history(changed_table(call), call.arguments[1:], env, as_changes=True)
        return PlannedRelation.of(changes)
    if call.name == "event_log":
        return PlannedRelation.of(_scan(_event_log(call, env), call, env))
    made = generation.Generation.of(call, (), replace(binder, pending=pending))
    return PlannedRelation(made.over(plan_source(None, env).node, pending), made.scope())


def _range(call: tree.Call, binder: expressions.Binder) -> Node:
    # A cast's value is asked of DuckDB, which takes far longer than reading a literal's.
    numbers = (
        n if isinstance(n, tree.Literal) and type(n.value) is int else tree.Cast(n.at, n, t.BIGINT)
        for n in call.arguments
    )
    bounds = list(map(binder.whole_number, numbers))[:3]
    if call.named or not 1 <= len(call.arguments) <= 4 or bounds[2:] == [0]:
        raise DefinitionError(
            "Write range(end) or range(start, end, step), with a step other than 0."
        )
    column = binder.env.column("id", t.BIGINT)
    select = sql("SELECT range AS {} FROM range({})", column.id, joined(map(literal, bounds)))
    return plan.Values((column,), select)


def _history(
    table: tree.TableReference,
    points: Sequence[tree.Expression],
    env: Environment,
    as_changes: bool = False,
) -> Node:
    name = env.query.tables[table_key(table)]
    if env.catalog.view(name):
        raise DefinitionError(f"{name} is a plain view, so it has no versions.")
    binder = expressions.Binder(replace(env, outer=None), Scope(), "a version or a timestamp")
    try:
        held = env.catalog.history(name, [*map(binder.bind, points)], as_changes)
    except FreshnessError as error:
        error.problem = Problem(error.problem.message, error.problem.origin or table.at)
        raise
    return _padded(_scan(held, table, env), env)


def _event_log(call: tree.Call, env: Environment) -> TableName:
    match call.arguments, call.named:
        case (tree.Subquery(query=tree.TableReference() as table),), ():
            return env.catalog.event_log(env.query.tables[table_key(table)], call.at)
        case (tree.Literal(value=str(pipeline)),), ():
            return env.catalog.event_log(pipeline, call.at)
    raise DefinitionError("Write event_log(TABLE(name)) or event_log('pipeline').")


def _rows(rows: tree.InlineTable, env: Environment) -> Node:
    binder = expressions.Binder(replace(env, outer=None), Scope(), "VALUES")
    first = rows.rows[0]
    for row in rows.rows:
        if len(row) != len(first):
            raise DefinitionError(
                f"This row of VALUES has {len(row)} values, and the first has {len(first)}.",
                row[0].at,
            )
    names = [
        v.names[0] if isinstance(v, tree.Aliased) else f"col{n}" for n, v in enumerate(first, 1)
    ]
    cells = [
        unify([binder.bind(v.value if isinstance(v, tree.Aliased) else v) for v in column])
        for column in zip(*rows.rows, strict=True)
    ]
    columns = tuple(env.column(name, c[0].type) for name, c in zip(names, cells, strict=True))
    texts = (sql("({})", joined(v.sql for v in row)) for row in zip(*cells, strict=True))
    ids = joined(column.id for column in columns)
    select = sql("SELECT * FROM (VALUES {}) AS inline({})", joined(texts), ids)
    everything = derived(select, t.VOID, (value for column in cells for value in column))
    return plan.Values(columns, select, everything.volatility)


def _lateral_view(view: tree.LateralView, env: Environment) -> PlannedRelation:
    source, pending = plan_source(view.input, env), Pending(env)
    binder = expressions.Binder(env, source.scope, "LATERAL VIEW", pending)
    made = generation.Generation.of(view.call, view.columns, binder)
    made = replace(made, outer=made.outer or view.outer)
    return PlannedRelation(made.over(source.node, pending), source.scope + made.scope(view.name))
