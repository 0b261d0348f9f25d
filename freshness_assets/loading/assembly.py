"""Puts statements together into datasets: flows, ALTERs, defaults, duplicates and cycles."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query, SqlFunction
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.triggers import OnUpdate
from freshness_assets.loading.ddl.alterations import Alteration, kind_in_words
from freshness_assets.loading.ddl.files import AddedFlow, ParsedStatement
from freshness_assets.problems import DefinitionError, Problem, SourceLocation, did_you_mean


@dataclass
class Assembly:
    datasets: dict[TableName, Dataset] = field(default_factory=dict)
    """Every definition that parsed, the `broken` ones included."""
    functions: dict[TableName, SqlFunction] = field(default_factory=dict)
    broken: dict[TableName, Problem] = field(default_factory=dict)
    broken_functions: dict[TableName, Problem] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def fail(self, name: TableName, problem: Problem) -> None:
        self.broken.setdefault(name, problem)
        self.problems.append(problem)

    def fail_function(self, name: TableName, problem: Problem) -> None:
        self.broken_functions.setdefault(name, problem)
        self.problems.append(problem)

    def sound(self) -> dict[TableName, Dataset]:
        return {name: found for name, found in self.datasets.items() if name not in self.broken}


def assemble(
    entries: list[ParsedStatement], views: Iterable[Dataset], settings: Settings
) -> Assembly:
    """`views` are those defined in Python."""
    assembly = Assembly()
    first_seen: dict[tuple[str, TableName], SourceLocation] = {}
    for entry in entries:
        if entry.name and entry.role in ("dataset", "function"):
            _define(assembly, entry, entry.name, first_seen)
    for view in views:
        if problem := _duplicate(first_seen, "dataset", view.name, view.origin):
            assembly.fail(view.name, problem)
        assembly.datasets.setdefault(view.name, view)
    for entry in entries:
        if entry.name and entry.role in ("flow", "alteration"):
            _amend(assembly, entry, entry.name)
    _apply_default_trigger(assembly, settings)
    _break_cycles(assembly)
    _fail_callers(assembly)
    return assembly


def _define(
    assembly: Assembly,
    entry: ParsedStatement,
    name: TableName,
    first_seen: dict[tuple[str, TableName], SourceLocation],
) -> None:
    fail = assembly.fail if entry.role == "dataset" else assembly.fail_function
    for problem in (
        entry.problem,
        _duplicate(first_seen, entry.role, name, entry.statement.origin),
    ):
        if problem:
            fail(name, problem)
    if isinstance(entry.content, Dataset):
        assembly.datasets.setdefault(name, entry.content)
    elif isinstance(entry.content, SqlFunction):
        assembly.functions.setdefault(name, entry.content)


def _duplicate(
    first_seen: dict[tuple[str, TableName], SourceLocation],
    role: str,
    name: TableName,
    origin: SourceLocation,
) -> Problem | None:
    if (role, name) not in first_seen:
        first_seen[role, name] = origin
        return None
    return Problem(
        f"Duplicate definition: {name} is already defined at {first_seen[role, name]}.\n"
        "Rename or remove one. If two pipelines share the file, give each its own schema.",
        origin,
    )


def _amend(assembly: Assembly, entry: ParsedStatement, name: TableName) -> None:
    dataset = assembly.datasets.get(name)
    if dataset is None and name not in assembly.broken:
        advice = "\nDeclare it with CREATE STREAMING TABLE." if entry.role == "flow" else ""
        hint = did_you_mean(name.table, (other.table for other in assembly.datasets))
        message = f"{name} is not defined in this project.{hint or advice}"
        assembly.problems.append(entry.problem or Problem(message, entry.statement.origin))
        return
    try:
        if dataset and isinstance(entry.content, AddedFlow):
            assembly.datasets[name] = _with_flow(dataset, entry.content)
        elif dataset and isinstance(entry.content, Alteration):
            assembly.datasets[name] = entry.content.apply(dataset)
    except DefinitionError as error:
        assembly.fail(name, error.problem)
    if entry.problem:
        assembly.fail(name, entry.problem)


def _with_flow(dataset: Dataset, added: AddedFlow) -> Dataset:
    flow = added.flow
    if dataset.kind is not Kind.STREAMING_TABLE:
        raise DefinitionError(
            f"A flow writes to a streaming table, and {dataset.name} is a "
            f"{kind_in_words(dataset.kind)}.\nDeclare it with CREATE STREAMING TABLE.",
            flow.origin,
        )
    for other in dataset.flows:
        if other.name == flow.name:
            which = f'a flow named "{flow.name}"' if flow.name else "an unnamed flow"
            raise DefinitionError(
                f"{dataset.name} already has {which}, at {other.origin}.\n"
                "Give each its own name: CREATE FLOW name AS …",
                flow.origin,
            )
    return replace(dataset, flows=tuple(sorted((*dataset.flows, flow), key=lambda f: f.name)))


def _apply_default_trigger(assembly: Assembly, settings: Settings) -> None:
    if settings.default_trigger != "on_update":
        return
    for name, dataset in assembly.datasets.items():
        if dataset.stored and dataset.trigger is None and dataset.target_lag is None:
            trigger = OnUpdate(settings.default_at_most_every, dataset.origin)
            assembly.datasets[name] = replace(dataset, trigger=trigger, trigger_is_default=True)


def _needs(queries: Iterable[Query]) -> list[tuple[str, TableName]]:
    needs = []
    for query in queries:
        needs += [("dataset", name) for name in query.tables.values()]
        needs += [("function", name) for name in query.functions.values()]
    return needs


def _break_cycles(assembly: Assembly) -> None:
    edges = {("function", name): _needs([f.body]) for name, f in assembly.functions.items()}
    for name, dataset in assembly.sound().items():
        read = [("dataset", table) for table in dataset.reads]
        edges["dataset", name] = read + _needs((*dataset.queries, *dataset.expressions))
    while True:
        try:
            TopologicalSorter(edges).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
        else:
            return
        path = " -> ".join(str(name) for _, name in cycle[:20]) + " -> …" * (len(cycle) > 20)
        message = f"These read each other in a cycle: {path}.\nRemove one of the references."
        for role, name in cycle[1:]:
            del edges[role, name]
            if role == "function":
                assembly.fail_function(name, Problem(message, assembly.functions[name].origin))
            else:
                assembly.fail(name, Problem(message, assembly.datasets[name].origin))


def _fail_callers(assembly: Assembly) -> None:
    """A broken function fails every function and dataset that calls it."""

    def fault(queries: Iterable[Query]) -> Problem | None:
        for query in queries:
            for called in query.functions.values():
                if cause := assembly.broken_functions.get(called):
                    message = f"This calls {called}, whose definition is broken ({cause.origin})."
                    return Problem(message, query.origin)
        return None

    failures = 0
    while failures < len(assembly.broken_functions):
        failures = len(assembly.broken_functions)
        for name, function in assembly.functions.items():
            if name not in assembly.broken_functions and (problem := fault([function.body])):
                assembly.fail_function(name, problem)
    for name, dataset in assembly.sound().items():
        if problem := fault((*dataset.queries, *dataset.expressions)):
            assembly.fail(name, problem)
