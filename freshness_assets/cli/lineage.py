"""`freshness lineage`"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, progress, show, tell
from freshness_assets.definitions.names import TableName
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.status.lineage import Element, Lineage

Edges = dict[Element, list[Element]]
JobKeys = dict[Element, list[str]]


class LineageFormat(StrEnum):
    TREE = "tree"
    JSON = "json"
    MERMAID = "mermaid"


def command(
    name: Annotated[
        str, typer.Argument(metavar="NAME[.COLUMN]", help="A table or a view, or a column of one.")
    ],
    output: Annotated[
        LineageFormat, typer.Option("--format", help="How to print it.")
    ] = LineageFormat.TREE,
    as_json: JsonOption = False,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="As --format mermaid.")] = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
) -> None:
    """Show everything upstream and downstream of a table or column, jobs included."""
    lineage = Lineage(load_graph(project, target))
    with progress("Tracing"):
        start = _find(lineage, name)
        up, down = _explore(start, lineage.parents), _explore(start, lineage.children)
    if isinstance(start.source, TableName) and start.source in lineage.graph.broken:
        tell(f"warning: The definition of {start} is broken, so what it reads is not known.")
    for untyped in sorted(lineage.untyped):
        tell(f"warning: The columns of {untyped} cannot be traced. See `freshness check`.")
    jobs = {element: lineage.reading_jobs(element.source) for element in down}
    writers = {element: lineage.writing_jobs(element.source) for element in up}
    if as_json or output is LineageFormat.JSON:
        print_json(_as_json(start, up, down, jobs, writers))
    elif mermaid or output is LineageFormat.MERMAID:
        show("\n".join(_mermaid(up, down, jobs, writers)))
    else:
        show(str(start))
        for heading, edges, marks in (("upstream", up, writers), ("downstream", down, jobs)):
            show("\n".join([f"\n{heading}", *(list(_tree(start, edges, marks)) or ["(nothing)"])]))


def _find(lineage: Lineage, text: str) -> Element:
    owner, _, column = text.rpartition(".")
    try:
        return Element(_table(lineage, text))
    except DefinitionError as error:
        try:
            table = _table(lineage, owner)
        except DefinitionError as owner_error:
            raise (owner_error if text.count(".") > 2 else error) from None
    column, names = column.strip("`").lower(), lineage.column_names(table)
    if names is None:
        raise DefinitionError(
            f"The columns of {table} are not known, as it or a source of it is missing or broken.\n"
            "`freshness check` says which."
        )
    if column not in map(str.lower, names):
        advice = did_you_mean(column, names) or f"\nIts columns are {', '.join(names)}."
        raise DefinitionError(f'{table} has no column "{column}".{advice}')
    return Element(table, column)


def _table(lineage: Lineage, text: str) -> TableName:
    """A table that no dataset reads has a lineage too, if it exists or a job watches it."""
    settings = lineage.graph.settings
    try:
        return lineage.graph.resolve(text)
    except DefinitionError:
        with suppress(DefinitionError):
            name = TableName.parse(text, settings.catalog, settings.schema)
            if (
                lineage.reading_jobs(name)
                or lineage.writing_jobs(name)
                or lineage.column_names(name)
            ):
                return name
        raise


def _explore(start: Element, step: Callable[[Element], list[Element]]) -> Edges:
    edges: Edges = {}
    pending = [start]
    while pending:
        if (element := pending.pop()) not in edges:
            edges[element] = step(element)
            pending += edges[element]
    return edges


def _as_json(
    start: Element, up: Edges, down: Edges, jobs: JobKeys, writers: JobKeys
) -> dict[str, object]:
    tables = {str(e) for e in up if e != start and isinstance(e.source, TableName)}
    return {
        "upstream": sorted(tables),
        "downstream": sorted(str(element) for element in down if element != start),
        "jobs": sorted({key for keys in jobs.values() for key in keys}),
        "upstream_jobs": sorted({key for keys in writers.values() for key in keys}),
        "files": sorted({str(element) for element in up} - tables - {str(start)}),
        "edges": [{"from": source, "to": reader} for source, reader in _pairs(up, down)],
    }


def _pairs(up: Edges, down: Edges) -> list[tuple[str, str]]:
    pairs = {(str(parent), str(child)) for child, parents in up.items() for parent in parents}
    return sorted(
        pairs | {(str(p), str(child)) for p, children in down.items() for child in children}
    )


def _tree(start: Element, edges: Edges, jobs: JobKeys) -> Iterator[str]:
    """A branch that was shown already is not shown again."""

    def below(element: Element, indent: str) -> list[tuple[Element | str, str, bool]]:
        items: list[Element | str] = [
            *edges[element],
            *(f"job {key}" for key in jobs.get(element, [])),
        ]
        return [(item, indent, n == 0) for n, item in enumerate(reversed(items))]

    seen, pending = set(), below(start, "")
    while pending:
        item, indent, last = pending.pop()
        branches = (
            below(item, indent + ("    " if last else "│   ")) if isinstance(item, Element) else []
        )
        repeated = item in seen and branches
        yield f"{indent}{'└── ' if last else '├── '}{item}{' (see above)' if repeated else ''}"
        pending += [] if repeated else branches
        seen.add(item)


def _mermaid(up: Edges, down: Edges, jobs: JobKeys, writers: JobKeys) -> Iterator[str]:
    uses = [(str(element), f"job {key}") for element, keys in jobs.items() for key in keys]
    uses += [(f"job {key}", str(element)) for element, keys in writers.items() for key in keys]
    labels = sorted({*map(str, up), *map(str, down), *(end for use in uses for end in use)})
    ids = {label: f"n{number}" for number, label in enumerate(labels)}
    yield "flowchart LR"
    for label in labels:
        text = "".join(c if c.isalnum() or c in " ._/-" else f"#{ord(c)};" for c in label)
        yield f'  {ids[label]}["{text}"]'
    yield from (f"  {ids[source]} --> {ids[reader]}" for source, reader in _pairs(up, down))
    yield from (f"  {ids[earlier]} -.-> {ids[later]}" for earlier, later in uses)
