"""`freshness refresh`."""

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
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.runner import Run
from freshness_assets.status.alerts import look_and_announce


def command(
    names: NamesArgument = None,
    full: Annotated[
        bool, typer.Option("--full", help="Recompute views, and clear and reload streaming tables.")
    ] = False,
    allow_data_loss: Annotated[
        bool,
        typer.Option(
            "--allow-data-loss", help="With --full, drop rows that cannot be read again too."
        ),
    ] = False,
    allow_breaking: AllowBreakingOption = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Bring datasets up to date in dependency order, whatever their triggers say."""
    if allow_data_loss and not full:
        raise DefinitionError(
            "--allow-data-loss is for a full refresh.\nAdd --full, or leave it out."
        )
    graph = load_graph(project, target)
    chosen = graph.select(names or ())
    stray = graph.stray_errors
    tell_problems(stray)
    cause = Cause(detail="freshness refresh")
    run = Run(graph, cause, graph.named(names or ()), allow_data_loss, allow_breaking)
    results = refresh_and_report(run, chosen, full, as_json)
    look_and_announce(graph)
    if as_json:
        print_json({"refreshes": [result_document(result) for result in results]})
    elif not chosen and not stray:
        tell(f"{graph.settings.root} defines no materialized view or streaming table.")
    raise typer.Exit(max([2 if stray and not names else 0, *(r.exit_status for r in results)]))


def refresh_and_report(
    run: Run, names: Sequence[TableName], full: bool, as_json: bool
) -> list[RefreshResult]:
    """Prints a line for each dataset as it is done; to stderr if stdout is kept for JSON."""
    results, coming = [], run.refresh_all(names, full)
    for number, name in enumerate(names, 1):
        with progress(f"[{number}/{len(names)}] {name}"):
            result = next(coming)
        results.append(result)
        (tell if as_json else show)(_line(result))
        if result.outcome == "failed":
            tell(f"error: {result.reason}")
    return results


def _line(result: RefreshResult) -> str:
    line = f"{result.outcome:<9}  {result.dataset}"
    if result.outcome == "failed":
        return line
    if result.strategy == "none":
        return f"{line}  ({result.reason})"
    rows = f"+{result.rows_added:,} -{result.rows_removed:,} rows"
    lines = [f"{line}  {rows} in {result.seconds:.2f} s  ({result.strategy}: {result.reason})"]
    for count in result.expectations:
        if count.failed:
            fate = "dropped" if count.action == "drop" else "kept"
            total = count.passed + count.failed
            lines.append(f"{'':11}{count.name}: {count.failed:,} of {total:,} rows fail, {fate}")
    return "\n".join(lines)


def result_document(result: RefreshResult) -> dict[str, object]:
    return {
        "dataset": result.dataset,
        "outcome": result.outcome,
        "strategy": result.strategy,
        "reason": result.reason,
        "seconds": round(result.seconds, 6),
        "rows_added": result.rows_added,
        "rows_removed": result.rows_removed,
        "expectations": [
            {"name": c.name, "action": c.action, "passed": c.passed, "failed": c.failed}
            for c in result.expectations
        ],
    }
