"""`freshness jobs`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, show, show_table, tell_problems
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.jobs import Job
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError
from freshness_assets.scheduling.datasets import moment
from freshness_assets.scheduling.decision import iso
from freshness_assets.status.pauses import as_served
from freshness_assets.workflows.triggers import TriggerMonitor
from freshness_assets.workflows.why import describe_trigger


def command(
    after: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="ISO 8601, in UTC unless it says. Default: now."),
    ] = None,
    count: Annotated[
        int, typer.Option(metavar="N", min=0, max=10_000, help="How many fire times to show.")
    ] = 3,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """List jobs, their triggers and next fire times."""
    start = _time(after)
    graph = load_graph(project, target)
    errors = [problem for problem in graph.problems if problem.severity == "error"]
    tell_problems(errors)
    served = [as_served(graph.settings, job, _time(None)) for job in graph.jobs.values()]
    jobs = [(job, _next_runs(graph, job, start, count)) for job in served]
    if as_json:
        print_json({"jobs": [_as_json(job, times) for job, times in jobs]})
    elif jobs:
        rows = [(job.key, _triggers(job), ", ".join(times)) for job, times in jobs]
        show_table(("Job", "Trigger", "Next runs"), rows)
        for job in served:
            for trigger in (trigger for trigger in job.triggers if trigger.pause_reason):
                show(
                    f"{job.key} is {'' if trigger.paused else 'not '}paused: {trigger.pause_reason}"
                )
    else:
        show("The project has no jobs.")
    if errors:
        raise typer.Exit(2)


def _time(text: str | None) -> float:
    try:
        time = datetime.now(UTC) if text is None else datetime.fromisoformat(text)
        if not 1970 <= time.year <= 2199:
            raise ValueError
    except ValueError:
        raise DefinitionError(
            f'"{text}" is not a time from 1970 to 2199.\nWrite it like 2026-03-08T10:00:00Z.'
        ) from None
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _next_runs(graph: Graph, job: Job, after: float, count: int) -> list[str]:
    monitors = (TriggerMonitor(graph, job, index) for index in range(len(job.triggers)))
    times = {time for monitor in monitors for time in monitor.next_times(after, count)}
    return [iso(moment(time)) for time in sorted(times)[:count]]


def _triggers(job: Job) -> str:
    described = (describe_trigger(t.rule) + (" (paused)" if t.paused else "") for t in job.triggers)
    return "; ".join(described) or "none"


def _as_json(job: Job, next_runs: list[str]) -> dict[str, object]:
    return {
        "key": job.key,
        "id": job.id,
        "name": job.name,
        "trigger_type": job.trigger_type,
        "paused": job.paused,
        "pause_reason": next((t.pause_reason for t in job.triggers if t.pause_reason), None),
        "next_runs": next_runs,
        "max_concurrent_runs": job.max_concurrent_runs,
        "queue": job.queue,
        "tasks": [task.key for task in job.tasks],
    }
