"""What Dagster shows of a project before anything has run. Nothing here opens a table."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import dagster as dg

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph, reachable
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead, KafkaRead
from freshness_assets.definitions.triggers import OnUpdate
from freshness_assets.orchestration import markdown
from freshness_assets.orchestration.names import folder_key, identifier, table_key
from freshness_assets.problems import FreshnessError, Problem, SourceLocation
from freshness_assets.refresh.hashes import definition_hash
from freshness_assets.storage.paths import table_location

SpecHook = Callable[[dg.AssetSpec, Dataset | None], dg.AssetSpec]
"""Given an asset's default spec and its dataset (None if it has none), the spec to use."""

_SHORTEST_POLICY = timedelta(minutes=1)


@dataclass(frozen=True)
class Specs:
    tables: Mapping[TableName, dg.AssetSpec]
    """Datasets, broken definitions and sources."""
    folders: Mapping[FileRead, dg.AssetSpec]
    project_name: str
    absent: Mapping[TableName, str]
    """The local sources that had no folder at load, and the lines that name them."""

    def key(self, source: TableName | FileRead) -> dg.AssetKey:
        if source in self._keys:
            return self._keys[source]
        return folder_key(source) if isinstance(source, FileRead) else table_key(source)

    @cached_property
    def _keys(self) -> dict[TableName | FileRead, dg.AssetKey]:
        tables = {name: spec.key for name, spec in self.tables.items()}
        return tables | {read: spec.key for read, spec in self.folders.items()}


def build_specs(
    graph: Graph,
    conditions: Mapping[TableName, dg.AutomationCondition],
    timers: Mapping[TableName, str],
    hook: SpecHook | None,
    excluded: Collection[TableName],
    project_name: str,
) -> Specs:
    broken_reads = _without_cycles(graph)
    seemingly_read = {read for reads in broken_reads.values() for read in reads}
    sources = {*graph.sources, *graph.settings.max_age}
    sources |= {read for read in seemingly_read if isinstance(read, TableName)}
    sources -= {*graph.datasets, *excluded}
    absent = _absent(graph, [name for name in graph.sources if name in sources])
    tables = {name: _source(graph, name, absent.get(name)) for name in sorted(sources)}
    for name, problem in graph.broken.items():
        tables[name] = _broken(graph, name, problem, broken_reads[name])
    for name, dataset in graph.datasets.items():
        tables[name] = _dataset(graph, dataset, conditions.get(name), timers.get(name))
    reads = (read for name in graph.datasets for read in graph.inputs(name).outside_tables)
    folders = {
        read: _folder(read) for read in (*reads, *seemingly_read) if isinstance(read, FileRead)
    }
    if hook is None:
        return Specs(tables, folders, project_name, absent)
    custom = {spec.key: hook(spec, None) for spec in folders.values()}
    custom |= {spec.key: hook(spec, graph.datasets.get(name)) for name, spec in tables.items()}
    custom = {key: _with_renamed_deps(spec, custom) for key, spec in custom.items()}
    return Specs(
        {name: custom[spec.key] for name, spec in tables.items()},
        {read: custom[spec.key] for read, spec in folders.items()},
        project_name,
        absent,
    )


def _dataset(
    graph: Graph, dataset: Dataset, condition: dg.AutomationCondition | None, timer: str | None
) -> dg.AssetSpec:
    name, inputs = dataset.name, graph.inputs(dataset.name)
    # A plain view has no step, so only an edge past it puts the steps on its two sides in order.
    tables = {*dataset.reads, *(inputs.tables if dataset.stored else ())}
    folders = inputs.outside_tables if dataset.stored else (*dataset.files, *dataset.topics)
    language = "python" if dataset.python or dataset.in_python else "sql"
    code = dataset.python.text if dataset.python else dataset.statement
    summary = markdown.text(dataset.comment or _KINDS[dataset.kind])
    metadata = _origin(graph, dataset.origin) | {"dagster/table_name": str(name)}
    if dataset.stored:
        on_update = "on update" if isinstance(dataset.trigger, OnUpdate) else "manual"
        metadata["trigger"] = timer or on_update
    if dataset.columns and all(column.type for column in dataset.columns):
        columns = [table_column(c.name, str(c.type), c.comment) for c in dataset.columns]
        metadata["dagster/column_schema"] = dg.TableSchema(columns)
    return dg.AssetSpec(
        table_key(name),
        deps=sorted({*map(table_key, tables), *map(folder_key, folders)}),
        description=f"{summary}\n\n{markdown.code_block(code)}",
        group_name=_group(name),
        kinds={language, "deltalake"} if dataset.stored else {language, "view"},
        tags=_tags(dataset),
        metadata=metadata,
        code_version=definition_hash(graph, name) if dataset.stored else None,
        automation_condition=condition,
        freshness_policy=_policy(dataset.max_age or graph.settings.max_age.get(name)),
        is_virtual=not dataset.stored,
    )


_KINDS = {
    Kind.MATERIALIZED_VIEW: "Materialized view",
    Kind.STREAMING_TABLE: "Streaming table",
    Kind.VIEW: "Plain view",
}


def table_column(name: str, type_name: str, comment: str | None) -> dg.TableColumn:
    return dg.TableColumn(name, type_name, description=comment and markdown.text(comment))


def _tags(dataset: Dataset) -> dict[str, str]:
    tags = {"freshness/kind": dataset.kind.value}
    if dataset.pipeline:
        tags["freshness/pipeline"] = identifier(dataset.pipeline)[:63]
    return tags


def _absent(graph: Graph, sources: Iterable[TableName]) -> dict[TableName, str]:
    absent = []
    for name in (name for name in sources if name.catalog != "system"):
        with suppress(FreshnessError):
            folder = table_location(graph.settings, name).local
            if folder and not graph.deferred and not os.path.exists(folder):
                absent.append(name)
    if not absent:
        return {}
    from freshness_assets.loading.source_warnings import missing_sources

    return {name: "\n".join(map(str, missing_sources(graph, [name]))) for name in absent}


def _source(graph: Graph, name: TableName, absence: str | None) -> dg.AssetSpec:
    description = "A table that is written outside this project."
    if absence:
        description = f"It was missing at the last reload.\n\n{markdown.code_block(absence)}"
    return dg.AssetSpec(
        table_key(name),
        description=description,
        group_name=_group(name),
        kinds={"deltalake"},
        metadata={} if name.path else {"dagster/table_name": str(name)},
        freshness_policy=_policy(graph.settings.max_age.get(name)),
    )


def _folder(read: FileRead) -> dg.AssetSpec:
    if isinstance(read, KafkaRead):
        description = "Kafka topics that are watched for new messages."
        return dg.AssetSpec(
            folder_key(read), description=description, group_name="kafka", kinds={"kafka"}
        )
    return dg.AssetSpec(
        folder_key(read),
        description="Files that are watched for new arrivals.",
        group_name="files",
        kinds={"file"},
    )


def _without_cycles(graph: Graph) -> dict[TableName, list[TableName | FileRead]]:
    """What the broken datasets read, less any edge that closes a cycle, which Dagster refuses."""
    kept: dict[TableName, list[TableName | FileRead]] = {}

    def above(name: TableName) -> Iterable[TableName]:
        return graph.parents(name) or [r for r in kept.get(name, ()) if isinstance(r, TableName)]

    for name in sorted(graph.broken):
        kept[name] = [
            read
            for read in graph.broken_reads.get(name, ())
            if isinstance(read, FileRead) or name not in {read, *reachable([read], above)}
        ]
    return kept


def _broken(
    graph: Graph, name: TableName, problem: Problem, reads: Iterable[TableName | FileRead]
) -> dg.AssetSpec:
    return dg.AssetSpec(
        table_key(name),
        deps=sorted({folder_key(r) if isinstance(r, FileRead) else table_key(r) for r in reads}),
        description=f"This definition is broken.\n\n{markdown.code_block(str(problem))}",
        group_name=_group(name),
        kinds={"broken"},
        metadata=_origin(graph, problem.origin) if problem.origin else {},
    )


def _origin(graph: Graph, origin: SourceLocation) -> dict[str, object]:
    path = str(graph.settings.root.resolve() / origin.file)
    link = dg.LocalFileCodeReference(file_path=path, line_number=origin.line)
    return {
        "dagster/code_references": dg.CodeReferencesMetadataValue(code_references=[link]),
        "defined_in": str(origin),
    }


def _group(name: TableName) -> str:
    return identifier(name.schema or "paths")


def _policy(max_age: timedelta | None) -> dg.FreshnessPolicy | None:
    if max_age is None:
        return None
    return dg.FreshnessPolicy.time_window(fail_window=max(max_age, _SHORTEST_POLICY))


def _with_renamed_deps(
    spec: dg.AssetSpec, custom: Mapping[dg.AssetKey, dg.AssetSpec]
) -> dg.AssetSpec:
    deps: Iterable[dg.AssetDep] = spec.deps
    renamed = [custom[d.asset_key].key if d.asset_key in custom else d for d in deps]
    return spec.replace_attributes(deps=renamed)
