"""The sensor of one job trigger. Switching it off in the UI pauses the trigger."""

import json
import time

import dagster as dg

from freshness_assets.definitions.jobs import Job, runnable_jobs
from freshness_assets.orchestration.causes import CAUSE_TAG
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.names import trigger_sensor_name
from freshness_assets.orchestration.runs import is_alive
from freshness_assets.scheduling.decision import Wait
from freshness_assets.workflows.triggers import Request, TriggerMonitor
from freshness_assets.workflows.why import describe_trigger

REQUEST_TAG = ".dagster/freshness_request"
RUN_ID_TAG = "freshness/job_run_id"


def trigger_sensor(
    project: LiveProject, job: Job, index: int, target: dg.JobDefinition, interval: int
) -> dg.SensorDefinition:
    trigger = job.triggers[index]
    if not trigger.paused:
        # The first tick comes seconds later, and a change in between must count.
        TriggerMonitor(project.loaded, job, index).arm(time.time())

    def evaluate(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        graph = project.recent_graph()
        current = runnable_jobs(graph.jobs, graph.pipelines).get(job.key)
        if current is None or [t.type for t in current.triggers] != [t.type for t in job.triggers]:
            return dg.SkipReason("its definition has changed, so reload the code location")
        if current.triggers[index].paused and not trigger.paused:
            return dg.SkipReason(f"it is paused: {current.triggers[index].pause_reason}")
        monitor = TriggerMonitor(graph, current, index)
        answer = monitor.poll(time.time(), context.last_sensor_start_time or 0.0)
        return (
            dg.SkipReason(str(answer))
            if isinstance(answer, Wait)
            else _ask(context, monitor, answer)
        )

    status = dg.DefaultSensorStatus
    reason = f" ({trigger.pause_reason})" if trigger.pause_reason else ""
    return dg.SensorDefinition(
        name=trigger_sensor_name(target.name, index),
        evaluation_fn=evaluate,
        job=target,
        minimum_interval_seconds=interval,
        default_status=status.STOPPED if trigger.paused else status.RUNNING,
        # The UI shows a sensor's description as plain text.
        description=f"Trigger: {describe_trigger(trigger.rule)}{reason}.",
    )


def _ask(
    context: dg.SensorEvaluationContext, monitor: TriggerMonitor, request: Request
) -> dg.RunRequest | dg.SkipReason:
    """A request stands until its run starts, so Dagster may already have it."""
    tags = {RUN_ID_TAG: request.run_id}
    for record in context.instance.get_run_records(dg.RunsFilter(tags=tags), limit=1):
        run = record.dagster_run
        if run.is_finished or not is_alive(context.instance, record):
            monitor.abandon(request, cancelled=run.status == dg.DagsterRunStatus.CANCELED)
        return dg.SkipReason(f"{request.reason}, and its run is starting")
    tags |= {REQUEST_TAG: json.dumps(vars(request)), "freshness/trigger_type": request.trigger_type}
    return dg.RunRequest(run_key=request.run_id, tags=tags | {CAUSE_TAG: request.reason[:500]})
