"""A job as a Dagster job, with an op for each task.

Dagster skips an op that gets none of its inputs. So a task that may be excluded gets an output of
its own from each op before it, and they all leave that out if it is.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dagster as dg

from freshness_assets.definitions.job_tasks import RunIf, Task
from freshness_assets.definitions.jobs import Job
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import RefreshResult
from freshness_assets.orchestration import markdown
from freshness_assets.orchestration.job_definitions.resource import SESSION_RESOURCE, job_resources
from freshness_assets.orchestration.job_definitions.session import JobSession
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.names import distinct_identifiers, unreserved
from freshness_assets.orchestration.runs import canceled_on_interrupt
from freshness_assets.problems import Problem
from freshness_assets.workflows.events import TaskResult, describe

AssetKeys = Callable[[TableName], dg.AssetKey]

JOB_TAG = "freshness/job"
_RESULT = "result"


def dagster_job(
    project: LiveProject, job: Job, name: str, asset_key: AssetKeys
) -> dg.JobDefinition:
    keys = [task.key for task in job.tasks]
    *names, start_name = map(unreserved, distinct_identifiers([*keys, "start"]))
    steps = dict(zip(keys, names, strict=True))
    gates = {task.key: f"to_{steps[task.key]}" for task in job.tasks if _may_be_excluded(task)}
    ops = {t.key: _op(f"{name}__{steps[t.key]}", job, t, gates, asset_key) for t in job.tasks}

    @dg.job(
        name=name,
        description=markdown.text(job.description or job.name),
        resource_defs=job_resources(project, job, steps),
        executor_def=dg.in_process_executor,
        run_tags={JOB_TAG: job.key},
        metadata={f"tag {key}": value for key, value in job.tags.items()},
    )
    def definition() -> None:
        outputs: dict[str, dict[str, Any]] = {}
        never = None
        for task in job.tasks:
            after = [outputs[key][gates.get(task.key, _RESULT)] for key in _parents(task)]
            if task.disabled and not after:
                never = never or _start_op(f"{name}__{start_name}").alias(start_name)()
                after = [never]
            step, names = ops[task.key].alias(steps[task.key]), list(ops[task.key].outs)
            ends = step(after=after) if after else step()
            outputs[task.key] = dict(zip(names, ends if names[1:] else [ends], strict=True))

    return definition


def broken_job(name: str, problem: Problem) -> dg.JobDefinition:
    """Keeps the place of a job that did not load, and says why it did not."""
    description = f"This definition is broken.\n\n{markdown.code_block(str(problem))}"

    @dg.op(name=f"{name}__broken", description=description)
    def fail() -> None:
        raise dg.Failure(str(problem), allow_retries=False)

    @dg.job(name=name, description=description, executor_def=dg.in_process_executor)
    def definition() -> None:
        fail.alias("broken")()

    return definition


def _start_op(name: str) -> dg.OpDefinition:
    @dg.op(
        name=name,
        description="Lets disabled tasks show as skipped.",
        out=dg.Out(dg.Nothing, is_required=False),
        required_resource_keys={SESSION_RESOURCE},
    )
    def start(context: dg.OpExecutionContext) -> Iterator[Any]:
        session: JobSession = getattr(context.resources, SESSION_RESOURCE)
        if session.was_last(""):
            list(session.follow(None))
        yield from ()

    return start


def _op(
    name: str, job: Job, task: Task, gates: Mapping[str, str], asset_key: AssetKeys
) -> dg.OpDefinition:
    decides = _decides(job, task)
    gated = [child for child in job.tasks if child.key in gates and task.key in _parents(child)]
    outs = {gates[child.key]: dg.Out(dg.Nothing, is_required=False) for child in gated}

    def follow(context: dg.OpExecutionContext, session: JobSession) -> Iterator[Any]:
        deciders = (key for child in gated if not child.disabled for key in _parents(child))
        for key in (task.key, *deciders):
            yield from _relay(context, session, key, asset_key, len(job.tasks) > 1)
        result = session.results.get(task.key)
        # No later op may run to report the rest, or the tasks that an edit has added.
        if session.was_last(task.key) or (decides and result and result.failed):
            yield from _relay(context, session, None, asset_key, len(job.tasks) > 1)
        if session.paused:
            context.instance.report_run_canceling(context.run, "The job was paused.")
            raise dg.DagsterExecutionInterruptedError

    @dg.op(
        name=name,
        description=markdown.text(task.description) if task.description else None,
        ins={"after": dg.In(dg.Nothing)} if task.depends_on or task.disabled else {},
        out={_RESULT: dg.Out(dg.Nothing), **outs},
        required_resource_keys={SESSION_RESOURCE},
    )
    def wait_for_task(context: dg.OpExecutionContext) -> Iterator[Any]:
        session: JobSession = getattr(context.resources, SESSION_RESOURCE)
        try:
            with canceled_on_interrupt(context.instance, context.run.run_id):
                yield from follow(context, session)
        except BaseException:
            session.cancel()
            raise
        missing = session.results.get("") or TaskResult("EXCLUDED")
        result = session.results.get(task.key, missing)
        if result.failed and decides:
            raise dg.Failure(describe(result), allow_retries=False)
        (context.log.error if result.failed else context.log.info)(describe(result))
        yield dg.Output(None, metadata={"result_state": result.state, "attempts": result.attempts})
        excluded = session.excluded()
        yield from (dg.Output(None, gates[c.key]) for c in gated if c.key not in excluded)

    return wait_for_task


def _relay(
    context: dg.OpExecutionContext,
    session: JobSession,
    task_key: str | None,
    asset_key: AssetKeys,
    labelled: bool,
) -> Iterator[dg.AssetMaterialization]:
    """What tasks print goes to the run's stdout, `labelled` with the task if there are several."""
    from freshness_assets.orchestration.metadata import materialization

    for key, event in session.follow(task_key):
        line = f"[{key}] {describe(event)}" if key else describe(event)
        context.log.info(line)
        if isinstance(event, str) and key:
            print(line if labelled else event, flush=True)
        elif isinstance(event, RefreshResult) and event.succeeded:
            yield materialization(session.graph, event, asset_key)


def _parents(task: Task) -> list[str]:
    return list(dict.fromkeys(parent.task_key for parent in task.depends_on))


def _may_be_excluded(task: Task) -> bool:
    """Whether it may be although a task that it depends on was not."""
    handles_failure = task.run_if in (RunIf.AT_LEAST_ONE_FAILED, RunIf.ALL_FAILED)
    return task.disabled or handles_failure or any(parent.outcome for parent in task.depends_on)


def _decides(job: Job, task: Task) -> bool:
    """Whether the task's failure fails the job. A failed op would hide the tasks that handle it."""
    below = {task.key}
    for other in job.tasks:
        if any(parent.task_key in below for parent in other.depends_on):
            if other.run_if not in (RunIf.ALL_SUCCESS, RunIf.NONE_FAILED) or other.disabled:
                return False
            below.add(other.key)
    return True
