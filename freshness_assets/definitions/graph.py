"""A whole project: its definitions, and who reads whom."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from graphlib import TopologicalSorter

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.jobs import Job, Pipeline
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead, Query, SqlFunction
from freshness_assets.definitions.settings import Settings
from freshness_assets.problems import DefinitionError, Problem, did_you_mean


@dataclass(frozen=True)
class Inputs:
    """What a dataset reads once plain views and functions are looked through."""

    tables: tuple[TableName, ...]
    files: tuple[FileRead, ...]
    views: tuple[Dataset, ...]
    functions: tuple[SqlFunction, ...]
    topics: tuple[KafkaRead, ...]

    @property
    def outside_tables(self) -> tuple[FileRead, ...]:
        """The folders and topics, whose changes show in no Delta log."""
        return *self.files, *self.topics


@dataclass(frozen=True, eq=False)
class Graph:
    """`datasets` has no cycle: members of one, like every faulty definition, are in `broken`."""

    settings: Settings
    datasets: Mapping[TableName, Dataset] = field(default_factory=dict)
    broken: Mapping[TableName, Problem] = field(default_factory=dict)
    functions: Mapping[TableName, SqlFunction] = field(default_factory=dict)
    jobs: Mapping[str, Job] = field(default_factory=dict)
    pipelines: Mapping[str, Pipeline] = field(default_factory=dict)
    problems: tuple[Problem, ...] = ()
    target: str | None = None
    targets: tuple[str, ...] = ()
    """All that the project declares."""
    deferred: "Graph | None" = None
    """The project under the target that this one defers to."""
    broken_jobs: Mapping[str, Problem] = field(default_factory=dict)
    """Those that did not load, and whose keys are known."""
    broken_reads: Mapping[TableName, tuple[TableName | FileRead, ...]] = field(default_factory=dict)
    """What each broken dataset seems to read. It is only for showing."""

    @cached_property
    def order(self) -> tuple[TableName, ...]:
        """The stored datasets, each after those it reads."""
        stored = sorted(name for name, dataset in self.datasets.items() if dataset.stored)
        sorter = TopologicalSorter({name: self.inputs(name).tables for name in stored})
        return tuple(name for name in sorter.static_order() if name in self.datasets)

    @cached_property
    def sources(self) -> tuple[TableName, ...]:
        """The tables that datasets read and that someone else writes."""
        read = {table for name in self.datasets for table in self.inputs(name).tables}
        return tuple(sorted(read - self.datasets.keys() - self.broken.keys()))

    @cached_property
    def max_ages(self) -> dict[TableName, timedelta]:
        """How long each source or dataset that has a limit may go without a change."""
        own = {name: age for name in self.order if (age := self.datasets[name].max_age)}
        return {**self.settings.max_age, **own}

    @property
    def stray_errors(self) -> list[Problem]:
        """Errors of no known dataset: in a job, or in a statement that a typo left nameless."""
        owned = set(self.broken.values())
        return [p for p in self.problems if p.severity == "error" and p not in owned]

    def inputs(self, name: TableName) -> Inputs:
        return self._inputs[name]

    def parents(self, name: TableName) -> tuple[TableName, ...]:
        """The stored tables that `name` reads; none for a source."""
        return self._inputs[name].tables if name in self.datasets else ()

    def children(self, name: TableName) -> tuple[TableName, ...]:
        """The stored datasets that read the stored table `name`."""
        return self._children.get(name, ())

    def upstream(self, names: Iterable[TableName]) -> set[TableName]:
        return reachable(names, self.parents)

    def downstream(self, names: Iterable[TableName]) -> set[TableName]:
        return reachable(names, self.children)

    def resolve(self, text: str) -> TableName:
        """A name as typed. A partial one will do if only one dataset ends with it."""
        name = TableName.parse(text, self.settings.catalog, self.settings.schema)
        known = {*self.datasets, *self.broken, *self.sources, *self.settings.max_age}
        if name in known:
            return name
        suffix = "." + text.lower().replace("`", "")
        matches = sorted(str(other) for other in known if str(other).endswith(suffix))
        if len(matches) == 1:
            return TableName.parse(matches[0])
        if matches:
            raise DefinitionError(f'"{text}" could be {" or ".join(matches)}.\nGive its full name.')
        hint = did_you_mean(text, [*map(str, known), *(other.table for other in known)])
        raise DefinitionError(
            f'The project has no dataset "{text}".' + (hint or "\n`freshness check` lists them.")
        )

    def named(self, patterns: Iterable[str]) -> set[TableName]:
        """The tables that `patterns` spell out, without those that `+` adds."""
        return {self.resolve(pattern.strip("+")) for pattern in patterns}

    def select(self, patterns: Iterable[str]) -> list[TableName]:
        """The datasets that `NAME`, `+NAME` and `NAME+` pick, or all of them if none is given.

        Broken ones come first, then the stored ones in dependency order.
        """
        everything = [*sorted(self.broken), *self.order]
        chosen: set[TableName] = set()
        for pattern in patterns:
            name = self.resolve(pattern.strip("+"))
            picked = {name}
            if pattern.startswith("+"):
                picked |= self.upstream([name])
            if pattern.endswith("+"):
                picked |= self.downstream([name])
                picked |= {n for n in self.order if name in (v.name for v in self.inputs(n).views)}
            if picked.isdisjoint(everything):
                what = "a plain view" if name in self.datasets else "a source"
                raise DefinitionError(
                    f"{name} is {what}, which this project does not store.\n"
                    f"Write {name}+ for the datasets that read it."
                )
            chosen |= picked
        return [name for name in everything if name in chosen] if chosen else everything

    @cached_property
    def _inputs(self) -> dict[TableName, Inputs]:
        return {name: self._look_through(dataset) for name, dataset in self.datasets.items()}

    @cached_property
    def _children(self) -> dict[TableName, tuple[TableName, ...]]:
        children = defaultdict(list)
        for name in self.order:
            for parent in self.parents(name):
                children[parent].append(name)
        return {parent: tuple(names) for parent, names in children.items()}

    def _look_through(self, dataset: Dataset) -> Inputs:
        tables = set(dataset.python.inputs if dataset.python else ())
        files: dict[FileRead, None] = {}
        topics: dict[KafkaRead, None] = {}
        views: dict[TableName, Dataset] = {}
        functions: dict[TableName, SqlFunction] = {}
        queries: list[Query] = [*dataset.queries, *dataset.expressions]
        names = list(tables)
        while queries or names:
            if queries:
                query = queries.pop()
                files.update(dict.fromkeys(query.files))
                topics.update(dict.fromkeys(query.topics))
                names += query.tables.values()
                for called in set(query.functions.values()) - functions.keys():
                    if called in self.functions:
                        functions[called] = self.functions[called]
                        queries.append(functions[called].body)
                continue
            name = names.pop()
            view = self.datasets.get(name)
            if view is None or view.stored:
                tables.add(name)
            elif name not in views:
                views[name] = view
                queries += [*view.queries, *view.expressions]
        return Inputs(
            tuple(sorted(tables - views.keys())),
            tuple(files),
            tuple(views[name] for name in sorted(views)),
            tuple(functions[name] for name in sorted(functions)),
            tuple(topics),
        )


def reachable(
    names: Iterable[TableName], step: Callable[[TableName], Iterable[TableName]]
) -> set[TableName]:
    """Everything one or more steps away from `names`."""
    found: set[TableName] = set()
    pending = list(names)
    while pending:
        fresh = set(step(pending.pop())) - found
        found |= fresh
        pending += fresh
    return found
