"""Which source columns each output column is computed from."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from freshness_assets.compiler import plan
from freshness_assets.compiler.plan import Column, Node
from freshness_assets.compiler.traversal import reads_of, walk
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead

SourceColumn = tuple[TableName | FileRead, str]


def column_lineage(root: Node) -> list[frozenset[SourceColumn]]:
    """For each of `root.columns`. A column that only filters, joins or groups does not count."""
    scanned: dict[Column, SourceColumn] = {}
    parents: dict[Column, set[Column]] = defaultdict(set)
    for node in walk(root):
        if isinstance(node, plan.Scan):
            scanned |= {column: (node.source, column.name) for column in node.columns}
        for column, read in _derivations(node):
            parents[column].update(read)

    def sources(column: Column) -> frozenset[SourceColumn]:
        seen, pending = {column}, [column]
        while pending:
            fresh = parents[pending.pop()] - seen
            seen |= fresh
            pending += fresh
        return frozenset(scanned[found] for found in seen if found in scanned)

    return [sources(column) for column in root.columns]


def _derivations(node: Node) -> Iterator[tuple[Column, Iterable[Column]]]:
    """The columns that an operator makes, each with those that it is made from."""
    columns = node.columns
    match node:
        case plan.Projection(values=values) | plan.Window(functions=values):
            made = columns[len(columns) - len(values) :]
            yield from zip(made, (value.reads for value in values), strict=True)
        case plan.Aggregate(keys=keys, aggregations=aggregations):
            values = (*keys, *(aggregation.value for aggregation in aggregations))
            yield from zip(columns, (value.reads for value in values), strict=False)
        case plan.Generate(input=below, rows=rows):
            yield from ((column, rows.reads) for column in columns if column not in below.columns)
        case plan.Apply(kind="scalar" | "in", subquery=subquery, probe=probe):
            yield columns[-1], reads_of(probe).union(subquery.columns)
        case plan.UnionAll() | plan.SetOperation() | plan.Recursion():
            subtracts = isinstance(node, plan.SetOperation) and node.kind == "except"
            branches = node.inputs[:1] if subtracts else node.inputs
            yield from ((c, [b.columns[n] for b in branches]) for n, c in enumerate(columns))
        case plan.WorkingTable(of=of):
            yield from ((column, [source]) for column, source in zip(columns, of, strict=True))
