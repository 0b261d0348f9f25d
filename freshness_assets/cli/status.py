"""`freshness status`."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, show, tell, tell_problems
from freshness_assets.definitions.jobs import runnable_jobs
from freshness_assets.definitions.names import TableName
from freshness_assets.loading import load_graph
from freshness_assets.loading.discovery import definition_stamp
from freshness_assets.notifications.dataset_notices import announce
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.preview.left_behind import left_behind
from freshness_assets.refresh.preview.plan import PlannedRefresh
from freshness_assets.scheduling.decision import format_duration
from freshness_assets.status.alerts import alerts, lateness
from freshness_assets.status.edits import planned_edits
from freshness_assets.status.monitor import Monitor
from freshness_assets.status.overview import Overview, Status
from freshness_assets.status.why import files_left_out
from freshness_assets.workflows.repair import last_run
from freshness_assets.workflows.why import explain_job

_LIVE_INTERVAL_SECONDS = 1.0
_DEEPEST_INDENT = 20


def command(
    live: Annotated[
        bool, typer.Option("--live", "--watch", help="Keep the tree on screen and up to date.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if anything is failed or late, and notify.")
    ] = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show whether each dataset is fresh or stale, by how long, and what it waits for."""
    if live and (as_json or check):
        other = "--json prints one object" if as_json else "--check gives an exit status"
        raise DefinitionError(f"{other} and --live never ends.\nGive one of them.")
    if live:
        with suppress(KeyboardInterrupt):
            _watch(project, target)
        return
    survey = Monitor(load_graph(project, target)).survey()
    left = list(left_behind(survey.graph))
    if as_json:
        edits = planned_edits(survey)
        statuses = [survey.status(name) for name in survey.graph.select(())]
        jobs = [{"key": key, "why": explain_job(survey.graph, key)} for key in survey.graph.jobs]
        tell_problems(survey.graph.stray_errors)
        print_json(
            {
                "datasets": [_document(survey, status, edits) for status in statuses],
                "jobs": jobs,
                "alerts": list(map(vars, alerts(survey))),
                "left_behind": [table.name for table in left],
            }
        )
    else:
        show(_report(survey, left))
    if check:
        announce(survey.graph, lateness(survey))
        waiting = _without_a_source(survey)
        if troubled := _failed_or_late(survey, waiting):
            tell(f"Failed or late: {', '.join(troubled)}.")
            for name, cause in waiting.items():
                tell(f"{name} cannot be refreshed: {cause}.")
            raise typer.Exit(1)


def _failed_or_late(survey: Overview, without_a_source: Iterable[TableName]) -> list[str]:
    graph = survey.graph
    names: list[object] = [n for n in graph.select(()) if survey.status(n).state == "failed"]
    names += without_a_source
    names += [alert.name for alert in alerts(survey)]
    for key, job in runnable_jobs(graph.jobs, graph.pipelines).items():
        run = last_run(graph, job)
        names += [key] if run and run.result_state not in ("SUCCEEDED", "CANCELLED") else []
    names += [problem.origin or "the project" for problem in graph.stray_errors]
    return list(dict.fromkeys(map(str, names)))


def _without_a_source(survey: Overview) -> dict[TableName, str]:
    """The datasets that wait for a table or a first file which nothing in the project makes."""
    graph = survey.graph
    return {
        name: str(outlook.decision)
        for name, outlook in survey.outlooks.items()
        if (outlook.held_by == name and survey.status(name).state != "failed")
        or (outlook.held_by in graph.parents(name) and outlook.held_by in graph.sources)
    }


def _watch(project: Path, target: str | None) -> None:
    from rich.live import Live
    from rich.text import Text

    monitor, stamp = None, None
    with Live(auto_refresh=False, vertical_overflow="ellipsis") as screen:
        while True:
            if (current := definition_stamp(project)) != stamp or monitor is None:
                monitor, stamp = Monitor(load_graph(project, target)), current
                left = list(left_behind(monitor.graph))
            screen.update(Text(_report(monitor.survey(), left)), refresh=True)
            time.sleep(_LIVE_INTERVAL_SECONDS)


def _report(survey: Overview, left: Sequence[PlannedRefresh]) -> str:
    graph = survey.graph
    lines = _tree(survey) or [f"{graph.settings.root} defines no dataset."]
    if left:
        lines += ["", *(f"left behind: {table.name}: {table.reason}" for table in left)]
    if found := alerts(survey):
        lines += ["", *(f"alert: {alert.name}: {alert.message}" for alert in found)]
    for key in graph.jobs:
        lines += ["", f"job {key}", *(f"  {line}" for line in explain_job(graph, key))]
    lines += [f"\nnot loaded: {problem}" for problem in graph.stray_errors]
    return "\n".join(lines)


def _tree(survey: Overview) -> list[str]:
    """Each dataset once, under the last table that it reads."""
    graph = survey.graph
    tables = [*graph.sources, *graph.select(())]
    place = {name: position for position, name in enumerate(tables)}
    below: dict[TableName | None, list[TableName]] = {}
    for name in tables:
        parent = max(graph.parents(name), key=place.__getitem__, default=None)
        below.setdefault(parent, []).append(name)
    lines, edits = [], planned_edits(survey)
    pending = [(name, "", "") for name in reversed(below.get(None, []))]
    while pending:
        name, branch, indent = pending.pop()
        known = name in survey.facts or name in graph.broken
        state, *waiting = _describe(survey.status(name)) if known else ["source"]
        if target := survey.deferred_to(name):
            state += f", read from {target}"
        waiting += f"next refresh: {edits[name]}".splitlines() if name in edits else ()
        waiting += files_left_out(graph, name)
        children = below.get(name, [])
        lines.append(f"{branch}{name}  {state}")
        lines += [f"{indent}{'│' if children else ' '}   {line}" for line in waiting]
        indent = indent[: 3 * _DEEPEST_INDENT]
        for child in reversed(children):
            twig, trunk = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
            pending.append((child, indent + twig, indent + trunk))
    return lines


def _describe(status: Status) -> list[str]:
    state: str = status.state
    if status.lag_seconds:
        state += f", {format_duration(timedelta(seconds=status.lag_seconds))} behind"
    if status.breached:
        state += ", over its target lag"
    return [state, *([status.waiting_for] if status.waiting_for else [])]


def _document(
    survey: Overview, status: Status, edits: Mapping[TableName, PlannedRefresh]
) -> dict[str, object]:
    planned = edits.get(status.name)
    return {
        "name": status.name,
        "state": status.state,
        "lag_seconds": status.lag_seconds,
        "waiting_for": status.waiting_for,
        "next_run": status.next_run,
        "target_lag_breached": status.breached,
        "deferred_to": survey.deferred_to(status.name),
        "plan": planned and {"action": planned.action, "reason": planned.reason},
    }
