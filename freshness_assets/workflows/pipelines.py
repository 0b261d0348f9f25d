"""Updating a pipeline: once, or for as long as it is left running."""

import os
import time
from collections.abc import Collection, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from graphlib import TopologicalSorter

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.job_tasks import PipelineTask
from freshness_assets.definitions.jobs import Pipeline
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import OnUpdate
from freshness_assets.history.entries import Cause, PipelineUpdate, RefreshResult
from freshness_assets.history.log import History
from freshness_assets.loading import load_graph
from freshness_assets.loading.discovery import definition_stamp
from freshness_assets.notifications.delivery import Notice, deliver
from freshness_assets.problems import FreshnessError, did_you_mean
from freshness_assets.refresh.runner import Run
from freshness_assets.status.monitor import Monitor
from freshness_assets.tables.warehouse import Warehouse
from freshness_assets.workflows.events import Emit, TaskResult
from freshness_assets.workflows.stopping import Stop
from freshness_assets.workflows.work import TaskWork

_RETRY_SECONDS = (0.5, 2.0)
_LOCAL_POLL_SECONDS = 0.05
_REMOTE_POLL_SECONDS = 1.0
_EDIT_POLL_SECONDS = 2.0


def update_pipeline(
    graph: Graph, task: PipelineTask, work: TaskWork, stop: Stop, emit: Emit
) -> TaskResult:
    pipeline = graph.pipelines.get(task.pipeline)
    if pipeline is None:
        raise FreshnessError(
            f'The pipeline "{task.pipeline}" did not load.\nRun `freshness check`.'
        )
    update = PipelineUpdate(
        subject=pipeline.key,
        started_at=time.time(),
        cause=work.cause,
        details={"job_task_run_id": work.task_run_id},
        full_refresh=task.full_refresh.lower() == "true",
        refresh_selection=task.refresh_selection,
        full_refresh_selection=task.full_refresh_selection,
    )
    history = History.of(graph.settings)
    history.put(update)
    faults = ["The update did not finish."]
    try:
        cause = replace(work.cause, update_id=update.id)
        stays_up = (work.continuous or pipeline.continuous) and not pipeline.unrunnable
        later = _lacking_a_source(graph, pipeline.key) if stays_up else set()
        allow_data_loss = work.parameters.get("allow_data_loss", "").lower() == "true"
        run = Run(graph, cause, allow_data_loss=allow_data_loss)
        faults = _update_once(pipeline, update, later, run, stop, emit)
        if stays_up:
            emit(
                "\n".join([*faults, f"{pipeline.key} now runs continuously, until it is stopped."])
            )
            _follow(graph, pipeline.key, cause, stop, emit)
    except FreshnessError as error:
        faults = [str(error)]
    finally:
        state = "CANCELED" if stop.state else "FAILED" if faults else "COMPLETED"
        message = "\n".join(faults)
        history.put(replace(update, ended_at=time.time(), result_state=state, message=message))
    if state == "COMPLETED":
        notice = Notice(
            "pipelines.on_update_success", f"The pipeline {pipeline.name} is up to date"
        )
        deliver(graph.settings, notice, pipeline.alerts.on_success)
    return TaskResult(stop.state or ("FAILED" if faults else "SUCCEEDED"), message)


def _update_once(
    pipeline: Pipeline,
    update: PipelineUpdate,
    later: Collection[TableName],
    run: Run,
    stop: Stop,
    emit: Emit,
) -> list[str]:
    """Gives what went wrong. The datasets in `later` are left alone."""
    graph = run.graph
    names = _members(graph, pipeline.key)
    full = {_member(text, names) for text in update.full_refresh_selection}
    chosen = full | {_member(text, names) for text in update.refresh_selection}
    names = [name for name in names if (name in chosen or not chosen) and name not in later]
    results = _refresh(run, names, names if update.full_refresh else full, stop, emit)
    errors = [p for p in graph.problems if p.severity == "error" and p.origin]
    files = (*pipeline.files, *pipeline.python_files)
    return [
        *(f"{result.dataset}: {result.reason}" for result in results if not result.succeeded),
        *(str(p) for p in errors if p.origin and p.origin.file in files),
        *map(str, pipeline.unrunnable),
    ]


def _lacking_a_source(graph: Graph, key: str) -> set[TableName]:
    """A continuous update waits for a table that others have yet to write, and does not fail."""
    members, lacking = _members(graph, key), set()
    for name in members:
        for parent in graph.parents(name):
            with suppress(FreshnessError):
                if parent in lacking or not (
                    parent in members or Warehouse.of(graph.settings).latest(parent)
                ):
                    lacking.add(name)
    return lacking


def _members(graph: Graph, key: str) -> list[TableName]:
    return [name for name in graph.order if graph.datasets[name].pipeline == key]


def _member(text: str, names: Sequence[TableName]) -> TableName:
    suffix = "." + text.lower().replace("`", "")
    matches = [name for name in names if f".{name}".endswith(suffix)]
    if len(matches) != 1:
        raise FreshnessError(
            f'"{text}" is not the name of one dataset of the pipeline.'
            + (did_you_mean(text, (name.table for name in names)) or "\nGive its full name.")
        )
    return matches[0]


def _refresh(
    run: Run, names: Sequence[TableName], full: Collection[TableName], stop: Stop, emit: Emit
) -> list[RefreshResult]:
    """Each dataset after those it reads, and independent ones side by side."""

    def refresh(name: TableName) -> RefreshResult:
        result = run.refresh(name, name in full)
        for pause in _RETRY_SECONDS:
            if result.outcome == "failed" and result.retryable and stop.sleep(pause):
                emit(f"Trying {name} again after: {result.reason}")
                result = run.refresh(name, name in full)
        emit(result)
        return result

    chosen = set(names)
    order = TopologicalSorter({name: run.graph.upstream([name]) & chosen for name in names})
    order.prepare()
    results: list[RefreshResult] = []
    running: dict[Future[RefreshResult], TableName] = {}
    with ThreadPoolExecutor(min(max(os.cpu_count() or 1, 2), 8)) as pool:
        while order.is_active() and not stop.state:
            running |= {pool.submit(refresh, name): name for name in order.get_ready()}
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                results.append(future.result())
                order.done(running.pop(future))
        pool.shutdown(cancel_futures=True)
    return results


def _follow(graph: Graph, key: str, cause: Cause, stop: Stop, emit: Emit) -> None:
    """A dataset that fails backs off by itself, and the others stay fresh meanwhile."""
    settings = graph.settings
    reads = (read for name in _members(graph, key) for read in graph.inputs(name).outside_tables)
    remote = settings.uses_object_store or any("://" in read.path for read in reads)
    poll = _REMOTE_POLL_SECONDS if remote else _LOCAL_POLL_SECONDS
    monitor, stamp, checked = Monitor(_on_update(graph, key)), None, time.monotonic()
    while not stop.state:
        if time.monotonic() - checked > _EDIT_POLL_SECONDS:
            checked = time.monotonic()
            with suppress(FreshnessError):
                if stamp != (stamp := definition_stamp(settings.root)):
                    graph = load_graph(settings.root, graph.target)
                    monitor = Monitor(_on_update(graph, key))
        if monitor.has_news() and (due := monitor.survey().to_run()):
            _refresh(Run(graph, cause), due, (), stop, emit)
        stop.sleep(poll)


def _on_update(graph: Graph, key: str) -> Graph:
    """The pipeline alone, with each dataset due when its sources change. A throttle stays."""
    datasets = {name: dataset for name, dataset in graph.datasets.items() if not dataset.stored}
    for name in _members(graph, key):
        dataset = graph.datasets[name]
        if not isinstance(dataset.trigger, OnUpdate):
            dataset = replace(dataset, trigger=OnUpdate(timedelta(0), dataset.origin))
        datasets[name] = replace(dataset, target_lag=None)
    return replace(graph, datasets=datasets)
