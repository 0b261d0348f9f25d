"""The part of a project that one test runs: its dataset, cut off at the inputs that it gives."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from freshness_assets.definitions.datasets import Dataset, Flow, Kind, RefreshPolicy
from freshness_assets.definitions.graph import Graph, reachable
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.ingest.globs import split_glob
from freshness_assets.ingest.settling import SETTLE_PROPERTY
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.unit_tests.cases import UnitTest

Source = TableName | FileRead


@dataclass(frozen=True)
class Isolated:
    """A graph whose tables and files are all in a temporary folder."""

    graph: Graph
    name: TableName
    sources: Mapping[str, Source]
    """What each input of the test, as it is written, is in the project."""
    stand_ins: Mapping[TableName, TableName]
    """The table that holds the rows of a given view which reads a stream."""


def isolate(graph: Graph, test: UnitTest, folder: Path) -> Isolated:
    """A dataset between the given inputs and the tested one is computed too."""
    name = _tested(graph, test.dataset)
    above = reachable([name], lambda each: _tables_read(graph, each))
    reads = [r for n in (name, *above) if n in graph.datasets for r in graph.inputs(n).files]
    nodes = {given.input.text(): given.input for b in test.batches for given in b.given}
    sources = {text: _source(graph, node, name, above, reads) for text, node in nodes.items()}
    given = {_key(source) for source in sources.values()}
    needed = dict.fromkeys(_needed(graph, name, given, test))
    for text, source in sources.items():
        if _key(source) not in needed:
            raise nodes[text].error(
                f"{text} is read only by an input that is given too.\nRemove one of the two."
            )
    computed = [n for n in (name, *needed) if isinstance(n, TableName) and n not in given]
    datasets = {n: _quick(graph, graph.datasets[n], stored=n == name) for n in computed}
    for dataset in datasets.values():
        _require_no_outside_source(dataset, test)
    stand_ins: dict[TableName, TableName] = {}
    for view in (s for s in sources.values() if isinstance(s, TableName) and _streams(graph, s)):
        stand_ins[view] = TableName("given", "views", f"view_{len(stand_ins)}")
        text, origin = f"SELECT * FROM STREAM({stand_ins[view]})", graph.datasets[view].origin
        query = SqlSession.start(graph.settings).query(text, origin)
        datasets[view] = Dataset(view, Kind.VIEW, origin, query=query)
    paths = sorted({key if isinstance(key, str) else key.path or "" for key in given} - {""})
    places = {path: folder / f"{n}" / (Path(path).name or "_") for n, path in enumerate(paths)}
    settings = replace(
        graph.settings,
        warehouse=str(folder / "warehouse"),
        tables={},
        locations={path: str(place) for path, place in places.items()},
        target=None,
        deferred=None,
        deferred_names={},
    )
    return Isolated(Graph(settings, datasets, functions=graph.functions), name, sources, stand_ins)


def _require_no_outside_source(dataset: Dataset, test: UnitTest) -> None:
    finds_its_own = any(flow.snapshots and flow.snapshots.following for flow in dataset.flows)
    if dataset.topics or finds_its_own:
        source = "Kafka" if dataset.topics else "the snapshots that its function finds"
        raise test.dataset.error(
            f"{dataset.name} reads {source}, which a test cannot give.\n"
            "Do that read in a table or a view of its own, and give that as the input."
        )


def _tested(graph: Graph, node: ConfigNode) -> TableName:
    try:
        name = graph.resolve(node.text())
    except DefinitionError as error:
        raise node.error(error.problem.message) from None
    if problem := graph.broken.get(name):
        raise node.error(f"The definition of {name} is broken.\n{problem}")
    if name not in graph.datasets:
        raise node.error(f"{name} is a source, which has no logic to test.\nName a dataset.")
    return name


def _tables_read(graph: Graph, name: TableName) -> list[TableName]:
    """Those that the definition or its functions name, plain views among them."""
    if name not in graph.datasets:
        return []
    dataset = graph.datasets[name]
    called = {f for q in (*dataset.queries, *dataset.expressions) for f in q.functions.values()}
    called &= graph.functions.keys()
    called |= reachable(
        called, lambda f: graph.functions.keys() & graph.functions[f].body.functions.values()
    )
    bodies = (graph.functions[function].body for function in sorted(called))
    return [*dataset.reads, *(table for body in bodies for table in body.tables.values())]


def _key(source: Source) -> TableName | str:
    """Reads of one folder share their files, whatever their patterns and options."""
    return source if isinstance(source, TableName) else split_glob(source.path)[0]


def _source(
    graph: Graph, node: ConfigNode, name: TableName, tables: set[TableName], reads: list[FileRead]
) -> Source:
    text, settings = node.text(), graph.settings
    for spelling in (lambda read: read.path.rstrip("/"), _key):
        if read := next((r for r in reads if spelling(r) == text.rstrip("/")), None):
            return read
    written = text.lower().replace("`", "")
    for among in (_tables_read(graph, name), tables):
        matches = {n for n in among if text in (str(n), n.path) or f".{n}".endswith(f".{written}")}
        usual = {n for n in matches if n.parts[:2] == (settings.catalog, settings.schema)}
        if len(usual or matches) == 1:
            return min(usual or matches)
        if matches:
            choices = " or ".join(map(str, sorted(matches)))
            raise node.error(f'"{text}" could be {choices}.\nGive its full name.')
    direct = [*map(str, _tables_read(graph, name)), *(r.path for r in graph.datasets[name].files)]
    hint = did_you_mean(text[:200], [*(n.table for n in tables), *direct])
    raise node.error(
        f'{name} does not read "{text[:200]}".'
        + (hint or f"\nIt reads: {', '.join(direct) or 'nothing'}.")
    )


def _needed(
    graph: Graph, name: TableName, given: set[TableName | str], test: UnitTest
) -> Iterator[TableName | str]:
    """All that the dataset reads, as far as the given inputs. Raises if one is left out."""
    pending, seen = [name], {name}
    while pending:
        reader = pending.pop()
        sources: list[Source] = [*_tables_read(graph, reader), *graph.datasets[reader].files]
        for source in sources:
            yield (key := _key(source))
            if key in given or source in seen:
                continue
            if not (isinstance(source, TableName) and _follows_from(graph, source, given)):
                shown = source if isinstance(source, TableName) else source.path
                raise DefinitionError(
                    f"{reader} reads {shown}, which the test does not give.\n"
                    f"Add `- input: {shown}` under `given`, with `rows: []` if it is to be empty.",
                    test.origin,
                )
            seen.add(source)
            pending.append(source)


def _follows_from(graph: Graph, name: TableName, given: set[TableName | str]) -> bool:
    """Whether it is a dataset that reads something given, or one that reads nothing at all."""
    if name not in graph.datasets:
        return False
    above = reachable([name], lambda each: _tables_read(graph, each))
    files = [r for n in (name, *above) if n in graph.datasets for r in graph.inputs(n).files]
    read = {*above, *map(_key, files)}
    is_constant = read <= graph.datasets.keys() and not graph.inputs(name).topics
    return is_constant or not read.isdisjoint(given)


def _streams(graph: Graph, name: TableName) -> bool:
    view = graph.datasets.get(name)
    if view is None or view.stored:
        return False
    return any(q.streams for each in (view, *graph.inputs(name).views) for q in each.queries)


def _quick(graph: Graph, dataset: Dataset, stored: bool) -> Dataset:
    """The same rows with no wait, engine, sink or state to patch from. `stored` gives a table."""
    if stored and _streams(graph, dataset.name) and dataset.query:
        flow = Flow("", dataset.query, dataset.origin)
        dataset = replace(dataset, kind=Kind.STREAMING_TABLE, query=None, flows=(flow,))
    elif stored and not dataset.stored:
        dataset = replace(dataset, kind=Kind.MATERIALIZED_VIEW)
    properties = {**dataset.properties, SETTLE_PROPERTY: "0"}
    return replace(
        dataset, properties=properties, engine=None, sink=None, policy=RefreshPolicy.FULL
    )
