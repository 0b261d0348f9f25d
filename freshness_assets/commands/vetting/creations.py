"""What the tasks that have run so far would have made."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import SqlFunction
from freshness_assets.refresh.schemas import InferredCatalog
from freshness_assets.tables.snapshot import Snapshot


@dataclass
class Creations:
    tables: dict[TableName, Snapshot | None] = field(default_factory=dict)
    """None for one whose columns only a run can tell."""
    dropped: set[TableName] = field(default_factory=set)
    datasets: dict[TableName, Dataset] = field(default_factory=dict)
    functions: dict[TableName, SqlFunction] = field(default_factory=dict)
    statements: dict[tuple[str, TableName], str] = field(default_factory=dict)
    """The SQL that defines each "dataset" and "function", as a file would hold it."""
    is_incomplete: bool = False
    """Something has run that cannot be followed, and may have made any table or function."""
    python_words: set[str] = field(default_factory=set)
    """The words of the Python that has run. It may have changed a table that it names."""

    @classmethod
    def merged(cls, branches: Iterable["Creations"]) -> "Creations":
        """Where two give a table different columns, neither is believed."""
        whole = cls()
        for branch in branches:
            for name, table in branch.tables.items():
                other = whole.tables.setdefault(name, table)
                if other and (table is None or table.schema != other.schema):
                    whole.tables[name] = None
            whole.dropped |= branch.dropped
            whole.datasets |= branch.datasets
            whole.functions |= branch.functions
            whole.statements |= branch.statements
            whole.is_incomplete |= branch.is_incomplete
            whole.python_words |= branch.python_words
        whole.dropped -= whole.tables.keys()
        return whole

    def added_to(self, graph: Graph) -> Graph:
        if not (self.datasets or self.functions):
            return graph
        datasets, functions = (
            {**graph.datasets, **self.datasets},
            {**graph.functions, **self.functions},
        )
        return replace(graph, datasets=datasets, functions=functions)


class CatalogAfterTasks(InferredCatalog):
    """The tables that tasks make stand in the place of those that are stored."""

    def __init__(self, graph: Graph, made: Mapping[TableName, Snapshot | None]) -> None:
        super().__init__(graph)
        self._made = made

    def stored(self, name: TableName) -> Snapshot | None:
        return self._made[name] if name in self._made else super().stored(name)

    def is_remote(self, name: TableName) -> bool:
        return self._made.get(name) is None and super().is_remote(name)
