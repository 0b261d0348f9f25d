"""`freshness take-over`."""

from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, ProjectOption, TargetOption
from freshness_assets.cli.output import show
from freshness_assets.cli.table_names import table_named
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, FreshnessError
from freshness_assets.tables.ownership import owner_of
from freshness_assets.tables.warehouse import Warehouse


def command(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Datasets or source tables.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Every dataset, and each source that a target owns.")
    ] = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
) -> None:
    """Make the target the owner of tables, so that it alone can change them. No row changes."""
    if bool(names) == everything:
        raise DefinitionError("Name the tables to take over, or give --all.")
    graph = load_graph(project, target)
    warehouse, owner = Warehouse.of(graph.settings), graph.settings.target
    chosen = [table_named(graph, text) for text in names or ()] or [*graph.sources, *graph.order]
    tables = {name: warehouse.own(name) for name in chosen}
    if names and (absent := [name for name, table in tables.items() if table is None]):
        raise FreshnessError(f"{absent[0]} is not in this target's warehouse.\nNothing changed.")
    for name, table in tables.items():
        if table and (names or name in graph.datasets or owner_of(table)):
            if owner_of(table) != owner:
                warehouse.take_over(table)
            show(f"{name} belongs to {owner or 'no target'}.")
