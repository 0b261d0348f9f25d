"""Notices about jobs and their tasks."""

from freshness_assets.definitions.job_tasks import Alerts
from freshness_assets.definitions.jobs import Job
from freshness_assets.definitions.settings import Settings
from freshness_assets.history.entries import Execution, JobRun, TaskRun
from freshness_assets.notifications.delivery import Notice, deliver

_VERBS = {
    None: "started",
    "SUCCEEDED": "succeeded",
    "SKIPPED": "was skipped",
    "CANCELLED": "was cancelled",
    "TIMED_OUT": "timed out",
}


def notify_of_run(settings: Settings, job: Job, run: JobRun) -> None:
    """Of its start or its end. The project's `notify` list hears of failures only."""
    failed = run.result_state not in (None, "SUCCEEDED", "SKIPPED", "CANCELLED")
    _notify(settings, job, job.alerts, run, settings.notify if failed else ())


def notify_of_task(settings: Settings, job: Job, alerts: Alerts, run: TaskRun) -> None:
    _notify(settings, job, alerts, run, ())


def notify_of_slowness(settings: Settings, job: Job, alerts: Alerts, run: Execution) -> None:
    event = "on_duration_warning_threshold_exceeded"
    deliver(settings, _notice(event, "is taking longer than expected", job, run), alerts.on_slow)


def notify_of_trigger(settings: Settings, job: Job, message: str) -> None:
    subject = f"The trigger of the job {job.name} cannot be evaluated"
    notice = Notice("jobs.on_failure", subject, message, {"job": _fields(job)})
    deliver(settings, notice, (*job.alerts.on_failure, *settings.notify))


def _notify(
    settings: Settings, job: Job, alerts: Alerts, run: Execution, others: tuple[str, ...]
) -> None:
    state = run.result_state
    if not {"SKIPPED": alerts.for_skipped, "CANCELLED": alerts.for_cancelled}.get(
        state or "", True
    ):
        return
    event = {None: "on_start", "SUCCEEDED": "on_success"}.get(state, "on_failure")
    notice = _notice(event, _VERBS.get(state, "failed"), job, run)
    deliver(settings, notice, (*getattr(alerts, event), *others))


def _notice(event: str, verb: str, job: Job, run: Execution) -> Notice:
    about = {"run_id": run.id, "result_state": run.result_state}
    fields = {"job": _fields(job), "run": {**about, "trigger_type": run.cause.trigger_type}}
    subject = f"The job {job.name} {verb}"
    if isinstance(run, TaskRun):
        fields["task"] = {"task_key": run.task_key}
        subject = f"The task {run.task_key} of the job {job.name} {verb}"
    return Notice(f"jobs.{event}", subject, run.message, fields)


def _fields(job: Job) -> dict[str, str | None]:
    return {"job_id": job.id, "key": job.key, "name": job.name}
