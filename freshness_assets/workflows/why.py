"""Why a job last ran, and why it is not running now."""

import re
import time
from collections.abc import Iterator
from pathlib import PurePosixPath

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_triggers import FileArrival, TableUpdate, TriggerRule
from freshness_assets.definitions.jobs import Job, runnable_jobs
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.history.entries import JobRun
from freshness_assets.history.job_runs import live_runs
from freshness_assets.history.log import History
from freshness_assets.problems import DefinitionError, did_you_mean
from freshness_assets.scheduling.datasets import moment
from freshness_assets.scheduling.decision import Fire, format_duration, iso
from freshness_assets.status.pauses import as_served
from freshness_assets.workflows.triggers import TriggerMonitor

_CREDENTIALS = re.compile(r"(?<=://)[^/]*:[^/]*@|\?[^/]*=.*")


def find_job(graph: Graph, text: str) -> Job:
    """By its key, its name, or the name of the file that holds it alone. Pipelines count too."""
    jobs = runnable_jobs(graph.jobs, graph.pipelines)
    named = [job for job in jobs.values() if job.name == text]
    filed = [job for job in graph.jobs.values() if PurePosixPath(job.origin.file).stem == text]
    if text in jobs or len(named or filed) == 1:
        return jobs.get(text) or (named or filed)[0]
    raise DefinitionError(
        f'The project has no job "{text}".'
        + (did_you_mean(text, jobs) + not_loaded(graph) or "\n`freshness jobs` lists them.")
    )


def not_loaded(graph: Graph) -> str:
    """To follow the news that a name is unknown."""
    errors = "".join(f"\n{problem}" for problem in graph.stray_errors[:20])
    return f"\nIt may be one that did not load:{errors}" if errors else ""


def explain_job(graph: Graph, key: str, now: float | None = None) -> list[str]:
    """The lines of `freshness why JOB`."""
    now = time.time() if now is None else now
    job, history = as_served(graph.settings, find_job(graph, key), now), History.of(graph.settings)
    lines = [f"Running: {_describe_run(run)}" for run in live_runs(history, job.key)]
    last = next((r for r in history.entries(JobRun, job.key, limit=100) if r.ended_at), None)
    lines.append(f"Last run: {_describe_run(last) if last else 'none in the history'}")
    if job.fault:
        return [*lines, f"Now: it cannot run: {job.fault}"]
    if not job.triggers:
        lines.append("Now: it has no trigger, so it waits for `freshness run` or another job")
    for index in range(len(job.triggers)):
        lines += _explain_trigger(TriggerMonitor(graph, job, index), now)
    return lines


def describe_trigger(rule: TriggerRule) -> str:
    match rule:
        case Cron():
            return f"cron {rule.expression} in {rule.time_zone}"
        case Every():
            return f"every {format_duration(rule.interval)}"
        case TableUpdate():
            joiner = " and " if rule.condition == "ALL_UPDATED" else " or "
            return f"an update of {joiner.join(map(str, rule.tables))}"
        case FileArrival():
            return "a new file in " + _CREDENTIALS.sub("", rule.url)
    return "continuous"


def _explain_trigger(monitor: TriggerMonitor, now: float) -> Iterator[str]:
    trigger, decision = monitor.trigger, monitor.decide(now)
    unpaused = f" ({trigger.pause_reason})" if trigger.pause_reason and not trigger.paused else ""
    yield f"Trigger: {describe_trigger(trigger.rule)}{unpaused}"
    yield f"Now: {decision}" + (", so it is due" if isinstance(decision, Fire) else "")
    yield from _overwrites(monitor, now)
    if not trigger.paused and not monitor.is_watched(now):
        yield "No sensor is watching: start `freshness dev`, or switch the job's sensor on."


def _overwrites(monitor: TriggerMonitor, now: float) -> Iterator[str]:
    if files := monitor.overwritten_files(now):
        others = f" and {len(files) - 1} more were" if files[1:] else " was"
        yield f"{files[0]}{others} overwritten, and only a new file starts a run."


def _describe_run(run: JobRun) -> str:
    cause = run.cause.trigger_type + (f" ({run.cause.detail})" if run.cause.detail else "")
    state = run.result_state or ("queued" if run.details.get("queued") else "started")
    message = f": {run.message.splitlines()[0]}" if run.message else ""
    return f"{state} at {iso(moment(run.ended_at or run.started_at))}, started by {cause}{message}"
