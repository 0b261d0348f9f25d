"""What feeds a table or a column, and what depends on it."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from freshness_assets.compiler.analysis import analyze, analyze_expression
from freshness_assets.compiler.lineage import SourceColumn, column_lineage
from freshness_assets.compiler.plan import Node
from freshness_assets.definitions.datasets import AutoCdc, Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_tasks import NotebookTask, PipelineTask, PythonTask, SqlTask
from freshness_assets.definitions.job_triggers import TableUpdate
from freshness_assets.definitions.jobs import Job
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.loading.mentions import mentions
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.output import shape
from freshness_assets.refresh.schemas import InferredCatalog, Unknown
from freshness_assets.storage.text import read_text

Sources = dict[str, list[SourceColumn]]


class Element(NamedTuple):
    """A table, a folder of files, or one column of either."""

    source: TableName | FileRead
    column: str | None = None

    def __str__(self) -> str:
        if isinstance(self.source, FileRead):
            return f"{self.source.path} ({self.column})" if self.column else self.source.path
        return f"{self.source}.{self.column}" if self.column else str(self.source)


class _ViewsAsTables(InferredCatalog):
    """Plain views are not inlined, so that their columns are steps of the lineage too."""

    def view(self, name: TableName) -> None:
        return None


class Lineage:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._catalog = _ViewsAsTables(graph, reads_data=True)
        self._columns: dict[TableName, Sources] = {}
        self.untyped: set[TableName] = set()
        """The datasets met so far whose queries could not be typed, so have no column lineage."""

    def column_names(self, name: TableName) -> list[str] | None:
        with suppress(Unknown):
            return [column.name for column in self._catalog.schema(name, SourceLocation(""))]
        return None

    def columns(self, name: TableName) -> Sources:
        """Each column of a dataset, with the columns of what its own definition reads."""
        if name not in self._columns:
            dataset = self.graph.datasets.get(name)
            try:
                self._columns[name] = self._trace(dataset) if dataset else {}
            except (Unknown, FreshnessError):
                self._columns[name] = {}
                self.untyped.add(name)
        return self._columns[name]

    def stored_sources(self, name: TableName) -> Sources:
        """Like `columns`, with plain views looked through."""

        def stored(source: SourceColumn) -> list[SourceColumn]:
            table, column = source
            view = self.graph.datasets.get(table) if isinstance(table, TableName) else None
            if view is None or view.stored:
                return [source]
            return [
                end for inner in self.columns(view.name).get(column, []) for end in stored(inner)
            ]

        return {
            column: list(dict.fromkeys(end for source in sources for end in stored(source)))
            for column, sources in self.columns(name).items()
        }

    def parents(self, element: Element) -> list[Element]:
        source, column = element
        if isinstance(source, FileRead) or source not in self.graph.datasets:
            return []
        if column is None:
            return [Element(read) for read in self._reads(self.graph.datasets[source])]
        found = next((s for c, s in self.columns(source).items() if c.lower() == column), [])
        return [Element(read, name.lower()) for read, name in found]

    def children(self, element: Element) -> list[Element]:
        readers = self._readers.get(element.source, [])
        if element.column is None:
            return [Element(reader) for reader in readers]
        columns = (Element(reader, c.lower()) for reader in readers for c in self.columns(reader))
        return [column for column in columns if element in self.parents(column)]

    def reading_jobs(self, name: TableName | FileRead) -> list[str]:
        """The keys of the jobs that watch the table, or read it in a script."""
        return [key for key, uses in self._job_uses.items() if (name, False) in uses]

    def writing_jobs(self, name: TableName | FileRead) -> list[str]:
        """The keys of the jobs that refresh the table, or write it in a script."""
        return [key for key, uses in self._job_uses.items() if (name, True) in uses]

    @cached_property
    def _readers(self) -> dict[TableName | FileRead, list[TableName]]:
        readers = defaultdict(list)
        for name in sorted(self.graph.datasets):
            for read in self._reads(self.graph.datasets[name]):
                readers[read].append(name)
        return readers

    @cached_property
    def _job_uses(self) -> dict[str, set[tuple[TableName, bool]]]:
        return {key: _job_uses(self.graph, job) for key, job in sorted(self.graph.jobs.items())}

    def _reads(self, dataset: Dataset) -> list[TableName | FileRead]:
        functions = self.graph.inputs(dataset.name).functions
        called = any(query.functions for query in (*dataset.queries, *dataset.expressions))
        hidden = {table for f in functions if called for table in f.body.tables.values()}
        return [*sorted(hidden.union(dataset.reads)), *dataset.files, *dataset.topics]

    def _trace(self, dataset: Dataset) -> Sources:
        if dataset.python:
            raise Unknown
        traced: dict[str, set[SourceColumn]] = defaultdict(set)
        changes = [flow.cdc for flow in dataset.flows] or [None]
        for query, cdc in zip(dataset.queries, changes, strict=False):
            node = analyze(query, self._catalog)
            pairs = self._trace_changes(node, cdc) if cdc else self._trace_rows(node, dataset)
            for column, sources in pairs:
                traced[column] |= sources
        return {c: sorted(found, key=lambda s: str(Element(*s))) for c, found in traced.items()}

    def _trace_rows(self, node: Node, dataset: Dataset) -> list[tuple[str, set[SourceColumn]]]:
        node = shape(node, dataset, self._catalog)
        return [(c.name, set(s)) for c, s in zip(node.columns, column_lineage(node), strict=True)]

    def _trace_changes(self, node: Node, cdc: AutoCdc) -> list[tuple[str, set[SourceColumn]]]:
        sources = dict(zip(node.columns, column_lineage(node), strict=True))
        listed = {name.lower() for name in cdc.columns.names}
        kept = [c for c in node.columns if (c.name.lower() in listed) != cdc.columns.excluded]
        pairs = [(column.name, set(sources[column])) for column in kept]
        if cdc.scd_type == 2:
            sequence = analyze_expression(cdc.sequence_by, node.columns, self._catalog)
            ordering = {source for column in sequence.reads for source in sources[column]}
            pairs += [("__START_AT", ordering), ("__END_AT", ordering)]
        return pairs


def column_sources(graph: Graph, name: TableName) -> Sources:
    """A dataset's columns, with the columns of stored tables and files that each comes from."""
    return Lineage(graph).stored_sources(name)


def watched_tables(job: Job) -> list[TableName]:
    rules = (trigger.rule for trigger in job.triggers)
    return [table for rule in rules if isinstance(rule, TableUpdate) for table in rule.tables]


def _job_uses(graph: Graph, job: Job) -> set[tuple[TableName, bool]]:
    """Each table with whether the job writes it. Scripts are searched, and not run."""
    settings = graph.settings
    uses = {(table, False) for table in watched_tables(job)}
    for action in (task.action for task in job.all_tasks):
        if isinstance(action, PipelineTask):
            uses |= {(n, True) for n, d in graph.datasets.items() if d.pipeline == action.pipeline}
        elif isinstance(action, SqlTask | NotebookTask | PythonTask):
            with suppress(FreshnessError):
                text = read_text(settings.root / action.path)
                found = mentions(text, settings.catalog, settings.schema)
                uses |= {(mention.table, mention.writes) for mention in found}
    return uses
