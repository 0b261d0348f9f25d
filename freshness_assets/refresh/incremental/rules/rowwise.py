"""Filter, project and explode, which look at one row at a time.

Δf(A) = f(ΔA)
"""

from collections.abc import Mapping

from freshness_assets.compiler.plan import Column, Filter, Generate, Node, Projection, Sort
from freshness_assets.compiler.render import render_over
from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.change import Change, Side
from freshness_assets.refresh.incremental.keys import Keys, plain_column
from freshness_assets.refresh.incremental.operator import Operator, same
from freshness_assets.refresh.incremental.trees import is_limit
from freshness_assets.refresh.incremental.workspace import Workspace

_LABELS = {Filter: "filter", Generate: "explode", Sort: "ORDER BY"}


class RowWise(Operator):
    """Also an ORDER BY without LIMIT, which changes no row."""

    method = "applied to the changed rows"

    def __init__(self, work: Workspace, node: Node, source: Operator) -> None:
        super().__init__(work, node, [source])
        self.source = source
        self.label = _LABELS.get(type(node), "projection")

    def _change(self) -> Change:
        if isinstance(self.node, Sort):
            return self.source.change.map(lambda r: bags.padded(r, self.columns, self.columns))
        return self.source.change.map(self._apply)

    def _rows(self, side: Side, keys: Keys | None) -> Sql | None:
        rows = self.source.rows(side, keys)
        return rows and self._apply(rows)

    @property
    def _passes(self) -> Mapping[Sql, Column]:
        return passed_through(self.node)

    def _apply(self, rows: Sql) -> Sql:
        return render_over(self.node, [rows])


def is_rowwise(node: Node) -> bool:
    if isinstance(node, Sort):
        return not is_limit(node)
    return isinstance(node, Filter | Projection | Generate)


def passed_through(node: Node) -> dict[Sql, Column]:
    """The input column behind each output column that is a copy of one."""
    if isinstance(node, Projection):
        copied = zip(node.columns, map(plain_column, node.values), strict=True)
        return {column.id: source for column, source in copied if source}
    sources = same(node.inputs[0].columns)
    return {column.id: column for column in node.columns if column.id in sources}
