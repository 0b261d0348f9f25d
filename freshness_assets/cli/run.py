"""`freshness run`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, JsonOption, ProjectOption, TargetOption
from freshness_assets.cli.output import print_json, show, tell
from freshness_assets.definitions.jobs import Job
from freshness_assets.loading import load_graph
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.status.alerts import look_and_announce
from freshness_assets.workflows.events import Event, describe
from freshness_assets.workflows.repair import plan_repair
from freshness_assets.workflows.runner import JobResult, JobRunner
from freshness_assets.workflows.stopping import Stop
from freshness_assets.workflows.triggers import Request
from freshness_assets.workflows.why import find_job

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def command(
    job: Annotated[str, typer.Argument(metavar="JOB", help="A job's or pipeline's key or name.")],
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Set a job parameter. May be repeated."),
    ] = None,
    repair: Annotated[
        bool, typer.Option("--repair", help="Run only what failed last time, and what follows it.")
    ] = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a job once and wait for it. Needs no server, and ignores pauses."""
    graph = load_graph(project, target)
    chosen = find_job(graph, job)
    given, plan = _given(chosen, param or []), plan_repair(graph, chosen) if repair else None
    if repair and plan is None:
        message = "No task of its last run failed, so there is nothing to repair."
        if as_json:
            print_json(
                {"run_id": None, "result_state": "SUCCEEDED", "message": message, "tasks": []}
            )
        else:
            show(f"{chosen.key}: {message}")
        return
    request = Request(reason=f"it was {'repaired' if plan else 'started'} with `freshness run`")
    with _stopped_by_signals() as stop:
        result = JobRunner(graph, chosen, request, given, _tell, stop, repair=plan).run()
    look_and_announce(graph)
    if as_json:
        print_json(_as_json(result))
    else:
        show(f"{chosen.key}: {result.run.result_state}. {result.run.message}".strip())
    if result.run.result_state != "SUCCEEDED":
        raise typer.Exit(1)


def _given(job: Job, settings: list[str]) -> dict[str, str]:
    parameters = {}
    for name, equals, value in (setting.partition("=") for setting in settings):
        if not equals:
            raise DefinitionError(f'--param "{name}" has no value.\nWrite NAME=VALUE.')
        if name not in job.parameters:
            hint = did_you_mean(name, job.parameters) or "\nDeclare it under its `parameters`."
            raise DefinitionError(f'The job has no parameter "{name}".{hint}', job.origin)
        parameters[name] = value
    return parameters


def _tell(task_key: str, event: Event) -> None:
    tell(f"[{task_key}] {describe(event)}" if task_key else describe(event))


@contextmanager
def _stopped_by_signals() -> Iterator[Stop]:
    """The first signal cancels the run in good order, and a second ends the process."""
    stop = Stop()

    def cancel(number: int, frame: object) -> None:
        stop.cancel()
        signal.signal(number, signal.SIG_DFL)

    handled = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, cancel) for number in handled}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _as_json(result: JobResult) -> dict[str, object]:
    tasks = [
        {
            "task_key": key,
            "result_state": task.state,
            "message": task.message,
            "attempts": task.attempts,
            "values": task.values,
        }
        for key, task in result.tasks.items()
    ]
    run = result.run
    return {
        "run_id": run.id,
        "result_state": run.result_state,
        "message": run.message,
        "tasks": tasks,
    }
