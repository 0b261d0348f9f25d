"""Whole queries: WITH, set operations, and ORDER BY or LIMIT over them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from freshness_assets.compiler import frame_tree, plan, tree
from freshness_assets.compiler.plan import Column, Node, Scalar, Volatility, reference
from freshness_assets.compiler.references import walk
from freshness_assets.compiler.resolution import aggregations, collated_sets, selects
from freshness_assets.compiler.resolution.dataframes import chains
from freshness_assets.compiler.resolution.environment import Environment, located
from freshness_assets.compiler.resolution.scopes import check_width
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.coercion import common_type, wider_type
from freshness_assets.compiler.scalars.kinds import is_collated
from freshness_assets.compiler.traversal import volatility_of
from freshness_assets.compiler.traversal import walk as walk_plan
from freshness_assets.definitions.types import STRING, DataType
from freshness_assets.duck.text import Sql
from freshness_assets.problems import DefinitionError

_UNREPEATABLE = Volatility.RANDOM | Volatility.ROW_ORDER | Volatility.ROUNDING


def plan_query(query: tree.Relation, env: Environment) -> Node:
    """The node's columns are exactly the query's."""
    try:
        match query:
            case tree.With():
                return plan_query(query.body, _with_ctes(query, env))
            case frame_tree.FrameRelation():
                return chains.plan_frame_query(query, env)
            case tree.Compound():
                return _compound(query, env)
            case tree.Ordered(input=tree.Select() as select):
                return selects.plan_select(select, query, env)
            case tree.Ordered():
                everything = (tree.Star(query.at),)
                select = tree.Select(
                    query.at, everything, tree.Renamed(query.at, query.input, None)
                )
                return selects.plan_select(select, query, env)
        assert isinstance(query, tree.Select)
        return selects.plan_select(query, None, env)
    except DefinitionError as error:
        raise located(error, query.at) from None


def projected(
    node: Node, names: Sequence[str], values: Sequence[Scalar], env: Environment
) -> plan.Projection:
    columns = tuple(
        env.column(name, v.type, v.width) for name, v in zip(names, values, strict=True)
    )
    return plan.Projection(columns, node, tuple(values))


def widened(node: Node, types: Sequence[DataType], env: Environment) -> Node:
    if [column.type for column in node.columns] == list(types):
        return node
    values = [cast(reference(c), wanted) for c, wanted in zip(node.columns, types, strict=True)]
    return projected(node, [column.name for column in node.columns], values, env)


def distinct(node: Node, syntax: tree.Syntax, env: Environment) -> Node:
    keys = tuple(map(reference, node.columns))
    for key in keys:
        aggregations.require_orderable(key, "find the duplicates of", syntax)
    if any(is_collated(key.type) for key in keys):
        return collated_sets.distinct(node, syntax.at, env)
    return plan.Aggregate(_fresh(node.columns, env), node, keys, ())


def _fresh(columns: Sequence[Column], env: Environment) -> tuple[Column, ...]:
    return tuple(env.column(column.name, column.type, column.width) for column in columns)


def _compound(query: tree.Compound, env: Environment) -> Node:
    branches = [plan_query(branch, env) for branch in query.branches]
    if query.kind == "union" and query.keep_duplicates:
        branches = _aligned(branches, query, env)
        return _union(branches, env)
    if query.kind == "union":
        branches = _aligned(branches, query, env)
        return distinct(_union(branches, env), query, env)
    node = branches[0]
    for branch in branches[1:]:
        left, right = _aligned([node, branch], query, env)
        for column in left.columns:
            aggregations.require_orderable(reference(column), "compare", query)
        if any(is_collated(column.type) for column in left.columns):
            node = collated_sets.set_operation(left, right, query, env)
            continue
        columns = _fresh(left.columns, env)
        node = plan.SetOperation(columns, left, right, query.kind, query.keep_duplicates)
    return node


def _union(branches: Sequence[Node], env: Environment) -> Node:
    """A column stays a CHAR(n) only if it is one in every branch."""
    columns = []
    for first, *others in zip(*(branch.columns for branch in branches), strict=True):
        is_alike = all(other.width == first.width for other in others)
        columns.append(env.column(first.name, first.type, first.width if is_alike else None))
    return plan.UnionAll(tuple(columns), tuple(branches))


def _aligned(branches: Sequence[Node], query: tree.Compound, env: Environment) -> list[Node]:
    word = query.kind.upper()
    widths = list(dict.fromkeys(len(branch.columns) for branch in branches))
    if len(widths) > 1:
        raise DefinitionError(
            f"One side of {word} has {widths[0]} columns and another has {widths[1]}.", query.at
        )
    types = []
    for columns in zip(*(branch.columns for branch in branches), strict=True):
        try:
            types.append(common_type(column.type for column in columns))
        except DefinitionError as error:
            message = f'In the column "{columns[0].name}" of {word}, {error.problem.message}'
            raise DefinitionError(message, query.at) from None
    return [widened(branch, types, env) for branch in branches]


def _with_ctes(query: tree.With, env: Environment) -> Environment:
    names = [cte.name for cte in query.ctes]
    tables = [node.parts for node, _ in walk(query) if isinstance(node, tree.TableReference)]
    read = [parts[0].lower() for parts in tables if len(parts) == 1]
    for position, cte in enumerate(query.ctes):
        if cte.name in names[:position]:
            raise DefinitionError(f'WITH defines "{cte.name}" twice.', cte.at)
        is_recursive = query.recursive and _reads(cte.query, cte.name)
        make: Callable[[], Node] = partial(_recursion if is_recursive else _cte, cte, env)
        if cte.name not in read:
            make()  # Spark refuses a faulty CTE even if nothing reads it.
        elif read.count(cte.name) > 1:
            make = partial(_shared, make, env.new_id())
        env = replace(env, ctes={**env.ctes, cte.name: make})
    return env


def _reads(query: tree.Relation, name: str) -> bool:
    return any(
        isinstance(node, tree.TableReference) and [p.lower() for p in node.parts] == [name]
        for node, inner_ctes in walk(query)
        if name not in inner_ctes
    )


def _cte(cte: tree.Cte, env: Environment) -> Node:
    node = plan_query(cte.query, env)
    if not cte.columns:
        return node
    check_width(cte.columns, len(node.columns), cte.name, cte.at)
    return projected(node, cte.columns, list(map(reference, node.columns)), env)


def _shared(make: Callable[[], Node], name: Sql) -> Node:
    node = make()
    nodes = list(walk_plan(node))
    is_reduced = any(isinstance(below, plan.Aggregate | plan.Sort) for below in nodes)
    is_local = any(isinstance(below, plan.WorkingTable) or _is_stream(below) for below in nodes)
    if is_local or not (is_reduced or volatility_of(node) & _UNREPEATABLE):
        return node
    return plan.Shared(node.columns, node, tuple(map(reference, node.columns)), name)


def _is_stream(node: Node) -> bool:
    return isinstance(node, plan.Scan) and node.streaming


def _recursion(cte: tree.Cte, env: Environment) -> Node:
    match cte.query:
        case tree.Compound(kind="union", keep_duplicates=True, branches=(*first, last)) if not any(
            _reads(branch, cte.name) for branch in first
        ):
            start = first[0] if len(first) == 1 else replace(cte.query, branches=tuple(first))
        case _:
            raise DefinitionError(
                f"The recursive CTE {cte.name} must be a query that does not read it, "
                "then UNION ALL, then one that does.",
                cte.at,
            )
    for node, _ in walk(last):
        is_inner = isinstance(node, tree.Subquery) and _reads(node.query, cte.name)
        if is_inner and any(map(aggregations.has_aggregate, node.children())):
            raise DefinitionError(f"A subquery in {cte.name} cannot aggregate {cte.name}.", node.at)
    anchor = _cte(replace(cte, query=start), env)
    columns, name = _fresh(anchor.columns, env), env.new_id()

    def working_table() -> Node:
        return plan.WorkingTable(_fresh(columns, env), name, columns)

    step = plan_query(last, replace(env, ctes={**env.ctes, cte.name: working_table}))
    check_width([c.name for c in columns], len(step.columns), f"The step of {cte.name}", last.at)
    for ours, theirs in zip(columns, step.columns, strict=True):
        wider = wider_type(ours.type, theirs.type)
        if wider is None or ours.type == STRING != wider:
            raise DefinitionError(
                f'"{ours.name}" starts as {ours.type} but goes on as {theirs.type}.', last.at
            )
    step = widened(step, [column.type for column in columns], env)
    return plan.Recursion(columns, anchor, step, name, cte.max_depth)
