"""Questions about a plan's subtrees, and rendering one whose leaves are given."""

from collections.abc import Callable, Iterable, Mapping

from freshness_assets.compiler.plan import (
    Column,
    Node,
    Recursion,
    Scan,
    Shared,
    Sort,
    Values,
    Volatility,
    WorkingTable,
)
from freshness_assets.compiler.render import render, render_over, without_ids
from freshness_assets.compiler.traversal import (
    outer_reads,
    own_volatility,
    walk,
    with_inputs,
)
from freshness_assets.duck.text import Sql, literal
from freshness_assets.refresh.incremental.bags import or_empty


def scans(node: Node) -> list[Scan]:
    return [found for found in walk(node) if isinstance(found, Scan)]


def is_limit(node: Node) -> bool:
    return isinstance(node, Sort) and (node.limit is not None or node.offset > 0)


def varies(node: Node) -> bool:
    """Whether the operator's answer can depend on the order in which it meets its rows."""
    return is_limit(node) or bool(
        own_volatility(node) & (Volatility.ROW_ORDER | Volatility.ROUNDING)
    )


def id_set(columns: Iterable[Column]) -> frozenset[Sql]:
    return frozenset(column.id for column in columns)


def stands_alone(node: Node) -> bool:
    """Whether it reads nothing of a query or a recursion around it."""
    members = list(walk(node))
    working = {member.name for member in members if isinstance(member, WorkingTable)}
    bound = {member.name for member in members if isinstance(member, Recursion)}
    return working <= bound and not outer_reads(node)


def likeness(node: Shared) -> object:
    """Equal for two reads of a CTE that must give the same rows."""
    return node.name, without_ids(render(node.input, lambda scan: literal(str(scan.source))))


def frontier(node: Node, wanted: Callable[[Node], bool]) -> list[Node]:
    """The largest subtrees that are wanted."""
    if wanted(node):
        return [node]
    return [found for child in node.inputs for found in frontier(child, wanted)]


def independent_parts(node: Node) -> list[Node]:
    """The largest subtrees that read sources and can be computed by themselves."""
    return frontier(node, lambda part: bool(scans(part)) and stands_alone(part))


def render_with(node: Node, given: Mapping[Node, Sql | None]) -> Sql:
    """The subtree's SELECT, reading the bags `given` in place of those nodes and of all scans."""
    if node in given:
        return or_empty(given[node], node.columns)
    return render_over(node, [render_with(child, given) for child in node.inputs])


def render_around(root: Node, given: Mapping[Node, Sql | None], scan: Callable[[Scan], Sql]) -> Sql:
    """The same for a plan that has other scans, and may read a random CTE twice."""

    def substituted(node: Node) -> Node:
        if node in given:
            return Values(node.columns, or_empty(given[node], node.columns))
        return with_inputs(node, [substituted(child) for child in node.inputs])

    return render(substituted(root), scan)
