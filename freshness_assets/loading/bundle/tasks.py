"""Reading a job's tasks."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from graphlib import CycleError, TopologicalSorter

from freshness_assets.definitions.job_tasks import (
    Action,
    ConditionTask,
    Dependency,
    ForEachTask,
    InertTask,
    NotebookTask,
    PipelineTask,
    PythonTask,
    RunIf,
    RunJobTask,
    SqlTask,
    Task,
    UnrunnableTask,
)
from freshness_assets.loading.bundle import keys
from freshness_assets.loading.bundle.alerts import read_alerts
from freshness_assets.loading.bundle.dynamic_values import checked_text
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.problems import DefinitionError, did_you_mean

MAX_TASKS = 1000

_COMPARISONS = (
    "EQUAL_TO",
    "NOT_EQUAL",
    "GREATER_THAN",
    "GREATER_THAN_OR_EQUAL",
    "LESS_THAN",
    "LESS_THAN_OR_EQUAL",
)
_SELECTIONS = ("refresh_selection", "full_refresh_selection")
_UNSUPPORTED_OF_PIPELINE = ("parameters", "refresh_flow_selection", "reset_checkpoint_selection")
_UNSUPPORTED_OF_SQL = ("query", "alert")
_UNSUPPORTED_OF_RUN_JOB = (
    *("dbt_commands", "jar_params", "notebook_params", "pipeline_params", "python_named_params"),
    *("python_params", "spark_submit_params", "sql_params"),
)


@dataclass(frozen=True)
class Resources:
    """The keys of the project's jobs and pipelines, by each key, id and name."""

    jobs: Mapping[str, str]
    pipelines: Mapping[str, str]


def read_tasks(
    reading: BundleReader, tasks: ConfigNode, resources: Resources, parameters: Collection[str]
) -> tuple[Task, ...]:
    """In dependency order."""
    if len(tasks.sequence()) > MAX_TASKS:
        raise tasks.error(f"A job holds up to {MAX_TASKS} tasks.\nSplit it.")
    nodes: dict[str, ConfigNode] = {}
    for node in tasks.sequence():
        key = _task_key(reading, node)
        if key in nodes:
            raise node.error(f'The task "{key}" is already at {nodes[key].origin}.\nRename one.')
        nodes[key] = node
    reader = _TaskReader(reading, resources, nodes, parameters)
    read = {key: reader.task(node) for key, node in nodes.items()}
    parents = {key: [parent.task_key for parent in task.depends_on] for key, task in read.items()}
    try:
        return tuple(read[key] for key in TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = error.args[1]
        raise nodes[cycle[0]]["depends_on"].error(
            f"These tasks depend on each other in a cycle: {' → '.join(cycle)}.\n"
            "Remove one of the depends_on entries."
        ) from None


def _task_key(reading: BundleReader, task: ConfigNode) -> str:
    new_types = [key for key in task.mapping() if _is_new_type(key)]
    reading.keys(task, {*keys.TASK, *_ACTIONS, *keys.CLOUD_TASK_TYPES, *new_types}, keys.TASK_CLOUD)
    key = task.required("task_key")
    if not re.fullmatch(r"[^\x00-\x1f]{1,100}", key.text()):
        raise key.error("A task_key is 1 to 100 characters on one line.\nRename the task.")
    return key.text()


def _is_new_type(key: str) -> bool:
    known = (name.removesuffix("_task") for name in _ACTIONS)
    return key.endswith("_task") and not did_you_mean(key.removesuffix("_task")[:100], known)


@dataclass(frozen=True)
class _TaskReader:
    reading: BundleReader
    resources: Resources
    siblings: Mapping[str, ConfigNode]
    parameters: Collection[str]

    def task(self, node: ConfigNode) -> Task:
        interval = node["min_retry_interval_millis"].integer()
        return Task(
            node["task_key"].text(),
            self._action(node),
            node.origin,
            depends_on=tuple(map(self._dependency, node["depends_on"].sequence())),
            run_if=RunIf(node["run_if"].choice(tuple(RunIf), RunIf.ALL_SUCCESS)),
            description=node["description"].text() or None,
            disabled=node["disabled"].boolean(),
            timeout=timedelta(seconds=node["timeout_seconds"].integer()) or None,
            max_retries=node["max_retries"].integer(least=-1),
            retry_interval=timedelta(milliseconds=interval),
            retry_on_timeout=node["retry_on_timeout"].boolean(),
            alerts=read_alerts(self.reading, node),
        )

    def pipeline(self, node: ConfigNode) -> Action:
        node.only(("pipeline_id", "full_refresh", *_SELECTIONS, *_UNSUPPORTED_OF_PIPELINE))
        if refused := self._refuse_any(node, _UNSUPPORTED_OF_PIPELINE):
            return refused
        key = self.resources.pipelines.get(node.required("pipeline_id").text())
        if key is None:
            return self._elsewhere(node["pipeline_id"], "pipeline", self.resources.pipelines)
        full = node["full_refresh"]
        full_refresh = self._text(full) if "{{" in full.text() else str(full.boolean()).lower()
        chosen, rebuilt = (tuple(map(self._text, node[key].sequence())) for key in _SELECTIONS)
        return PipelineTask(key, full_refresh, chosen, rebuilt)

    def sql(self, node: ConfigNode) -> Action:
        self.reading.keys(
            node, ("file", "parameters", "dashboard", *_UNSUPPORTED_OF_SQL), ("warehouse_id",)
        )
        if refused := self._refuse_any(node, _UNSUPPORTED_OF_SQL):
            return refused
        if node["dashboard"].value:
            return self._inert(node["dashboard"])
        file = self.reading.keys(node.required("file"), ("path",), ("source",))
        return SqlTask(self._script(file.required("path")), self._texts(node["parameters"]))

    def notebook(self, node: ConfigNode) -> Action:
        self.reading.keys(node, ("notebook_path", "base_parameters"), ("source", "warehouse_id"))
        path = self._script(node.required("notebook_path"))
        return NotebookTask(path, self._texts(node["base_parameters"]))

    def python(self, node: ConfigNode) -> Action:
        self.reading.keys(node, ("python_file", "parameters"), ("source",))
        arguments = tuple(map(self._text, node["parameters"].sequence()))
        return PythonTask(self._script(node.required("python_file")), arguments)

    def run_job(self, node: ConfigNode) -> Action:
        node.only(("job_id", "job_parameters", *_UNSUPPORTED_OF_RUN_JOB))
        if refused := self._refuse_any(node, _UNSUPPORTED_OF_RUN_JOB):
            return refused
        key = self.resources.jobs.get(node.required("job_id").text())
        if key is None:
            return self._elsewhere(node["job_id"], "job", self.resources.jobs)
        return RunJobTask(key, self._texts(node["job_parameters"]))

    def condition(self, node: ConfigNode) -> Action:
        op = node.only(("left", "op", "right")).required("op").choice(_COMPARISONS)
        return ConditionTask(self._text(node["left"]), op, self._text(node["right"]))

    def for_each(self, node: ConfigNode) -> Action:
        inputs = node.only(("inputs", "task", "concurrency")).required("inputs")
        if isinstance(inputs.value, list):
            inputs = inputs.holding(json.dumps(_plain(inputs)))
        nested = node.required("task")
        _task_key(self.reading, nested)
        for key in ("for_each_task", "depends_on"):
            if nested[key].value:
                raise nested[key].error(f'A repeated task cannot have "{key}".\nMove it out.')
        concurrency = node["concurrency"].integer(1, least=1, most=100)
        return ForEachTask(self._text(inputs), self.task(nested), concurrency)

    def _action(self, task: ConfigNode) -> Action:
        key = task["task_key"].text()
        types = [node for name, node in task.mapping().items() if name.endswith("_task") and node]
        if len(types) != 1:
            raise task.error(
                f'The task "{key}" has {" and ".join(node.name for node in types) or "no type"}.\n'
                f"Give it one of: {', '.join(_ACTIONS)}."
            )
        if types[0].name in _ACTIONS:
            return _ACTIONS[types[0].name](self, types[0])
        if types[0].name in ("dashboard_task", "power_bi_task"):
            return self._inert(types[0])
        return self._unrunnable(
            types[0],
            f'The task "{key}" is a {types[0].name}, which cannot run here, and will fail.\n'
            "Use a notebook_task or spark_python_task, or set `disabled: true`.",
        )

    def _dependency(self, node: ConfigNode) -> Dependency:
        parent = node.only(("task_key", "outcome")).required("task_key")
        if parent.text() not in self.siblings:
            raise parent.error(
                f'The job has no task "{parent.text()}" to depend on.'
                + (did_you_mean(parent.text(), self.siblings) or "\nAdd it, or remove the entry.")
            )
        if not node["outcome"]:
            return Dependency(parent.text())
        if not self.siblings[parent.text()]["condition_task"]:
            raise node["outcome"].error(
                f'"{parent.text()}" is not a condition_task, so it has no outcome.\nUse run_if.'
            )
        return Dependency(parent.text(), str(node["outcome"].boolean()).lower())

    def _script(self, path: ConfigNode) -> str:
        if found := self.reading.find_file(path):
            return found
        self.reading.warn(
            f'The file "{path.text()}" does not exist, so its task will fail.\nPaths start from '
            "this file's folder. Map a workspace folder with `locations` in freshness.yml.",
            path.origin,
        )
        return self.reading.relative(self.reading.candidates(path)[0])

    def _refuse_any(self, node: ConfigNode, unsupported: Collection[str]) -> UnrunnableTask | None:
        for key in unsupported:
            if node[key].value:
                return self._unrunnable(
                    node[key],
                    f'A {node.name} with "{key}" cannot run here, and will fail.\n'
                    "Remove the key, or set `disabled: true` on the task.",
                )
        return None

    def _elsewhere(self, node: ConfigNode, kind: str, known: Collection[str]) -> UnrunnableTask:
        fix = f"\nDefine it, and write ${{resources.{kind}s.KEY.id}} here."
        return self._unrunnable(
            node,
            f'The project has no {kind} "{node.text()}", so this task will fail.'
            + (did_you_mean(node.text(), known) or fix),
        )

    def _inert(self, node: ConfigNode) -> InertTask:
        message = f"A {node.name} does nothing here: there is no dashboard to refresh."
        return InertTask(str(self.reading.warn(message, node.origin)))

    def _unrunnable(self, node: ConfigNode, message: str) -> UnrunnableTask:
        return UnrunnableTask(str(self.reading.warn(message, node.origin)))

    def _text(self, node: ConfigNode) -> str:
        return checked_text(node, self.siblings, self.parameters)

    def _texts(self, node: ConfigNode) -> dict[str, str]:
        return {name: self._text(value) for name, value in node.mapping().items()}


def _plain(node: ConfigNode, depth: int = 0) -> object:
    if depth > 3:
        raise DefinitionError("These inputs are nested deeply.\nWrite them as JSON.", node.origin)
    if isinstance(node.value, Mapping):
        return {key: _plain(child, depth + 1) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [_plain(child, depth + 1) for child in node.value]
    return node.text()


_ACTIONS: dict[str, Callable[[_TaskReader, ConfigNode], Action]] = {
    "pipeline_task": _TaskReader.pipeline,
    "sql_task": _TaskReader.sql,
    "notebook_task": _TaskReader.notebook,
    "spark_python_task": _TaskReader.python,
    "run_job_task": _TaskReader.run_job,
    "condition_task": _TaskReader.condition,
    "for_each_task": _TaskReader.for_each,
}
