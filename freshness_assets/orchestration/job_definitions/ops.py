"""A job as a Dagster job, with an op for each task."""

from collections.abc import Callable, Iterator, Mapping
from keyword import iskeyword
from typing import Any

import dagster as dg

from freshness_assets.definitions.job_tasks import RunIf, Task
from freshness_assets.definitions.jobs import Job, runnable_jobs
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import RefreshResult
from freshness_assets.orchestration import markdown
from freshness_assets.orchestration.job_definitions.session import JobSession, request_of
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.names import distinct_identifiers
from freshness_assets.workflows.events import TaskResult, describe
from freshness_assets.workflows.runner import JobRunner
from freshness_assets.workflows.why import find_job

AssetKeys = Callable[[TableName], dg.AssetKey]

JOB_TAG = "freshness/job"
_RESOURCE = "job_run"
_RESERVED = (
    *("context", "conf", "config", "meta", "arg_dict", "dict", "input_arg_dict", "output_arg_dict"),
    *("int", "str", "float", "bool", "input", "output", "type"),
)


def dagster_job(
    project: LiveProject, job: Job, name: str, asset_key: AssetKeys
) -> dg.JobDefinition:
    keys = [task.key for task in job.tasks]
    steps = dict(zip(keys, map(_allowed, distinct_identifiers(keys)), strict=True))
    ops = {
        task.key: _op(f"{name}__{steps[task.key]}", task, _decides(job, task), asset_key)
        for task in job.tasks
    }

    @dg.job(
        name=_allowed(name),
        description=markdown.text(job.description or job.name),
        resource_defs={_RESOURCE: _session_resource(project, job, steps)},
        executor_def=dg.in_process_executor,
        run_tags={JOB_TAG: job.key},
        metadata={f"tag {key}": value for key, value in job.tags.items()},
    )
    def definition() -> None:
        ends: dict[str, Any] = {}
        for task in job.tasks:
            parents = [ends[key] for key in dict.fromkeys(p.task_key for p in task.depends_on)]
            step = ops[task.key].alias(steps[task.key])
            ends[task.key] = step(after=parents) if parents else step()

    return definition


def _session_resource(
    project: LiveProject, loaded: Job, steps: Mapping[str, str]
) -> dg.ResourceDefinition:
    """Its configuration is the job's parameters."""
    schema = {name: dg.Field(str, is_required=False) for name in loaded.parameters}

    @dg.resource(config_schema=schema, description="The job's parameters.")
    def job_run(context: dg.InitResourceContext) -> Iterator[JobSession]:
        graph, run, instance = project.graph(), context.run, context.instance
        assert run and instance
        chosen = run.step_keys_to_execute or run.resolved_op_selection or steps.values()
        only = [key for key, step in steps.items() if step in chosen]
        runner = JobRunner(
            graph,
            find_job(graph, loaded.key),
            request_of(run),
            dict(context.resource_config or {}),
            dagster_run_id=run.run_id,
            only=only if len(only) < len(steps) else None,
        )
        session = JobSession(runner, only, lambda: _is_paused(project, loaded, run, instance))
        try:
            yield session
        finally:
            session.cancel()

    return job_run


def _is_paused(
    project: LiveProject, loaded: Job, run: dg.DagsterRun, instance: dg.DagsterInstance
) -> bool:
    """In the UI, or by an edit since the run began."""
    graph, sensor = project.recent_graph(), run.tags.get("dagster/sensor_name")
    job = runnable_jobs(graph.jobs, graph.pipelines).get(loaded.key)
    edited = job is not None and (not job.continuous or (job.paused and not loaded.paused))
    states = (state for state in instance.all_instigator_state() if state.name == sensor)
    return edited or any(not state.is_running for state in states)


def _op(name: str, task: Task, decides: bool, asset_key: AssetKeys) -> dg.OpDefinition:
    @dg.op(
        name=name,
        description=markdown.text(task.description) if task.description else None,
        ins={"after": dg.In(dg.Nothing)} if task.depends_on else {},
        out=dg.Out(dg.Nothing),
        required_resource_keys={_RESOURCE},
    )
    def wait_for_task(context: dg.OpExecutionContext) -> Iterator[Any]:
        session: JobSession = getattr(context.resources, _RESOURCE)
        try:
            yield from _relay(context, session, task.key, asset_key)
            result = session.results.get(task.key)
            # No later op may run to report the rest, or the tasks that an edit has added.
            if session.was_last(task.key) or (decides and result and result.failed):
                yield from _relay(context, session, None, asset_key)
        except BaseException:
            session.cancel()
            raise
        missing = session.results.get("") or TaskResult("EXCLUDED")
        result = session.results.get(task.key, missing)
        if result.failed and decides and not session.paused:
            raise dg.Failure(describe(result), allow_retries=False)
        (context.log.error if result.failed else context.log.info)(describe(result))
        yield dg.Output(None, metadata={"result_state": result.state, "attempts": result.attempts})

    return wait_for_task


def _relay(
    context: dg.OpExecutionContext, session: JobSession, task_key: str | None, asset_key: AssetKeys
) -> Iterator[dg.AssetMaterialization]:
    from freshness_assets.orchestration.metadata import materialization

    for key, event in session.follow(task_key):
        context.log.info(f"[{key}] {describe(event)}" if key else describe(event))
        if isinstance(event, RefreshResult) and event.succeeded:
            yield materialization(session.graph, event, asset_key)


def _decides(job: Job, task: Task) -> bool:
    """Whether the task's failure fails the job. A failed op would hide the tasks that handle it."""
    below = {task.key}
    for other in job.tasks:
        if any(parent.task_key in below for parent in other.depends_on):
            if other.run_if not in (RunIf.ALL_SUCCESS, RunIf.NONE_FAILED) or other.disabled:
                return False
            below.add(other.key)
    return True


def _allowed(name: str) -> str:
    return f"{name}_" if name in _RESERVED or iskeyword(name) else name
