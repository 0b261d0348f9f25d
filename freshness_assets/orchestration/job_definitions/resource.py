"""The resource that starts a job's runner for a Dagster run, as the Launchpad configured it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import dagster as dg

from freshness_assets.definitions.job_tasks import ForEachTask, PipelineTask, Task
from freshness_assets.definitions.jobs import Job, runnable_jobs
from freshness_assets.orchestration.job_definitions.session import JobSession, request_of
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.options import (
    OPTIONS_RESOURCE,
    PIPELINE_OPTIONS,
    chosen_options,
)
from freshness_assets.workflows.repair import plan_reexecution
from freshness_assets.workflows.runner import JobRunner
from freshness_assets.workflows.why import find_job

SESSION_RESOURCE = "job_run"


def job_resources(
    project: LiveProject, loaded: Job, steps: Mapping[str, str]
) -> dict[str, dg.ResourceDefinition]:
    """`steps` gives each task's op."""
    refreshes = any(isinstance(task.action, PipelineTask) for task in loaded.all_tasks)
    others = {OPTIONS_RESOURCE: PIPELINE_OPTIONS} if refreshes else {}
    schema = {name: dg.Field(str, default_value=text) for name, text in loaded.parameters.items()}

    @dg.resource(schema, description="The job's parameters.", required_resource_keys=set(others))
    def job_run(context: dg.InitResourceContext) -> Iterator[JobSession]:
        graph, run, instance = project.graph(), context.run, context.instance
        assert run and instance
        job = find_job(graph, loaded.key)
        # A default is left to the runner, which fills in its dynamic values.
        given = {k: v for k, v in context.resource_config.items() if v != loaded.parameters[k]}
        options = chosen_options(run, getattr(context.resources, OPTIONS_RESOURCE, {}))
        if "full_refresh" in options:
            job = replace(job, tasks=tuple(map(_in_full, job.tasks)))
        if "allow_data_loss" in options:
            given["allow_data_loss"] = "true"
        runner = JobRunner(graph, job, request_of(run), given, dagster_run_id=run.run_id)
        chosen = run.step_keys_to_execute or run.resolved_op_selection or steps.values()
        shown = [key for key, step in steps.items() if step in chosen]
        if len(shown) < len(steps) and run.parent_run_id:
            repair, only = plan_reexecution(graph, job, run.parent_run_id, shown)
            runner = replace(runner, repair=repair, only=only)
        elif len(shown) < len(steps):
            runner = replace(runner, only=shown)
        session = JobSession(runner, shown, lambda: _is_paused(project, loaded, run, instance))
        try:
            yield session
        finally:
            session.cancel()

    return {SESSION_RESOURCE: job_run, **others}


def _in_full(task: Task) -> Task:
    match action := task.action:
        case PipelineTask():
            return replace(task, action=replace(action, full_refresh="true"))
        case ForEachTask():
            return replace(task, action=replace(action, task=_in_full(action.task)))
    return task


def _is_paused(
    project: LiveProject, loaded: Job, run: dg.DagsterRun, instance: dg.DagsterInstance
) -> bool:
    """In the UI, or by an edit since the run began."""
    graph, sensor = project.recent_graph(), run.tags.get("dagster/sensor_name")
    job = runnable_jobs(graph.jobs, graph.pipelines).get(loaded.key)
    edited = job is not None and (not job.continuous or (job.paused and not loaded.paused))
    states = (state for state in instance.all_instigator_state() if state.name == sensor)
    return edited or any(not state.is_running for state in states)
