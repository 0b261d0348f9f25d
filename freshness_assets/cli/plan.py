"""`freshness plan`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from freshness_assets.cli.options import (
    HERE,
    AllowBreakingOption,
    JsonOption,
    ProjectOption,
    TargetOption,
)
from freshness_assets.cli.output import print_json, progress, show, tell, tell_problems
from freshness_assets.cli.selection import NamesArgument
from freshness_assets.definitions.graph import Graph
from freshness_assets.loading import load_graph
from freshness_assets.refresh.preview.left_behind import left_behind
from freshness_assets.refresh.preview.plan import PlannedRefresh
from freshness_assets.refresh.preview.planner import plan_refresh

_INDENT = " " * 13


def command(
    names: NamesArgument = None,
    diff: Annotated[
        bool, typer.Option("--diff", help="Compute the rows that each would gain and lose.")
    ] = False,
    allow_breaking: AllowBreakingOption = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say what the next refresh would do, and write nothing.

    Exits as that refresh would: with 1 or 2 if a dataset would fail, or an edit breaks a reader.
    """
    graph = load_graph(project, target)
    tell_problems(graph.stray_errors)
    with progress("Planning"):
        plan = _plan(graph, names or (), diff, allow_breaking)
    if as_json:
        print_json({"datasets": [_document(planned) for planned in plan]})
    else:
        show("\n".join(line for planned in plan for line in _lines(planned)))
    if failing := [str(planned.name) for planned in plan if planned.action == "fail"]:
        tell(f"The refresh would fail for {', '.join(failing)}.")
    elif not plan and not graph.stray_errors:
        tell(f"{graph.settings.root} defines no materialized view or streaming table.")
    stray = 2 if graph.stray_errors and not names else 0
    raise typer.Exit(max([stray, *(planned.exit_status for planned in plan)]))


def _plan(
    graph: Graph, patterns: Sequence[str], diff: bool, allow_breaking: bool
) -> list[PlannedRefresh]:
    """Beside the chosen datasets, it has those that they change, and those that hold them back."""
    chosen = set(graph.select(patterns))
    below = graph.downstream(chosen)
    planned = plan_refresh(graph, chosen | below, diff, allow_breaking)
    reached = graph.downstream(name for name in chosen if planned[name].action != "none")
    shown = [
        each
        for name, each in planned.items()
        if name in chosen or each.action == "fail" or (name in reached and each.action != "none")
    ]
    return shown if patterns else [*shown, *left_behind(graph)]


def _document(planned: PlannedRefresh) -> dict[str, object]:
    difference = planned.difference
    return {
        "name": planned.name,
        "action": planned.action,
        "reason": planned.reason,
        "rows_added": None if difference is None else difference.extra,
        "rows_removed": None if difference is None else difference.missing,
    }


def _lines(planned: PlannedRefresh) -> list[str]:
    head = f"{planned.action.replace('_', ' '):<11}  {planned.name}"
    if planned.action == "none":
        return [head]
    details = [*map(str.strip, planned.cause.splitlines()), *planned.notes]
    if (difference := planned.difference) is not None:
        head += f"  +{difference.extra:,} -{difference.missing:,} rows"
        details += difference.lines()
    return [head, *(_INDENT + line for line in details)]
