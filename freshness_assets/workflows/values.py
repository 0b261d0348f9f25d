"""The values of a run's `{{…}}` references."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from freshness_assets.definitions.job_tasks import NotebookTask, Task
from freshness_assets.definitions.job_triggers import FileArrival
from freshness_assets.definitions.jobs import Job
from freshness_assets.loading.bundle.dynamic_values import substitute
from freshness_assets.problems import FreshnessError
from freshness_assets.workflows.events import TaskResult
from freshness_assets.workflows.triggers import Request

_TRIGGER_TYPES = {"CRON": "periodic", "ONETIME": "one_time"}


@dataclass(frozen=True)
class DynamicValues:
    job: Job
    request: Request
    started_at: float
    parameters: Mapping[str, str] = field(default_factory=dict)
    results: Mapping[str, TaskResult] = field(default_factory=dict)
    task: Task | None = None
    task_run_id: str = ""
    attempt: int = 0
    input: tuple[Any, ...] = ()
    """The item that a for-each task is at, if any."""
    repair_count: int = 0

    def fill(self, text: str) -> str:
        """What is filled in is not searched for references again."""
        return substitute(text, lambda name: _as_text(self._value(name)))

    def fill_all(self, texts: Mapping[str, str]) -> dict[str, str]:
        return {name: self.fill(text) for name, text in texts.items()}

    def _value(self, name: str) -> Any:
        match name.split("."):
            case ["job", "parameters", *parameter]:
                return self.parameters[".".join(parameter)]
            case ["job", "start_time", part]:
                return _time_part(self.started_at, part)
            case ["job", "trigger", "time", part]:
                return _time_part(self.request.time, part)
            case ["job", "trigger", "table_update", *table, "version"]:
                return self._table(table).get("version", "")
            case ["job", "trigger", "table_update", *table, "commit_timestamp", part]:
                update = self._table(table)
                return _time_part(update["timestamp"], part) if update else ""
            case ["tasks", key, *path]:
                return _descend(self._of_task(key), path, name)
            case ["input", *path]:
                return _descend(self.input, ["0", *path], name)
        return self._fixed()[name]

    def _fixed(self) -> dict[str, Any]:
        kind = self.request.trigger_type
        folders = (t.rule.url for t in self.job.triggers if isinstance(t.rule, FileArrival))
        return {
            "job.id": self.job.id,
            "job.name": self.job.name,
            "job.run_id": self.request.run_id,
            "job.repair_count": self.repair_count,
            "job.trigger.type": _TRIGGER_TYPES.get(kind, kind.lower()),
            "job.trigger.file_arrival.location": next(folders, ""),
            "job.trigger.table_update.updated_tables": sorted(self.request.tables),
            "task.name": self.task.key if self.task else "",
            "task.run_id": self.task_run_id,
            "task.execution_count": self.attempt + 1,
            "task.notebook_path": _notebook_path(self.task),
            "workspace.id": 0,
            "workspace.url": "",
        }

    def _table(self, parts: list[str]) -> Mapping[str, Any]:
        """Empty for a table that did not start this run."""
        return self.request.tables.get(".".join(parts).lower(), {})

    def _of_task(self, key: str) -> dict[str, Any]:
        if (result := self.results.get(key)) is None:
            return {}
        states = {"SUCCEEDED": "success", "CANCELLED": "canceled", "TIMED_OUT": "timedout"}
        return {
            "result_state": states.get(result.state, result.state.lower()),
            "error_code": "RunExecutionError" if result.state == "FAILED" else "",
            "run_id": result.run_id,
            "execution_count": result.attempts,
            "notebook_path": _notebook_path(next(t for t in self.job.tasks if t.key == key)),
            "values": result.values,
            "output": result.output,
        }


def _descend(value: Any, path: list[str], name: str) -> Any:
    for step in path:
        if isinstance(value, list | tuple):
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, Mapping) or step not in value:
            raise FreshnessError(
                f"{{{{{name}}}}} has no value in this run.\n"
                "Check its spelling, and that this task depends on the one that sets it."
            )
        value = value[step]
    return value


def _notebook_path(task: Task | None) -> str:
    return task.action.path if task and isinstance(task.action, NotebookTask) else ""


def _time_part(seconds: float, part: str) -> Any:
    moment = datetime.fromtimestamp(seconds, UTC)
    derived = {
        "iso_date": moment.date().isoformat(),
        "iso_datetime": moment.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z",
        "iso_weekday": moment.isoweekday(),
        "is_weekday": moment.isoweekday() <= 5,
        "timestamp_ms": round(seconds * 1000),
    }
    return derived[part] if part in derived else getattr(moment, part)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
