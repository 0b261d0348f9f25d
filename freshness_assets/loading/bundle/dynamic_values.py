"""The `{{…}}` references that a job's run fills in."""

import re
from collections.abc import Callable, Collection

from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.problems import did_you_mean

TIME_FIELDS = (
    "iso_date",
    "iso_datetime",
    "iso_weekday",
    "is_weekday",
    "year",
    "month",
    "day",
    "hour",
    "minute",
    "second",
    "timestamp_ms",
)
LEGACY_NAMES = {
    "job_id": "job.id",
    "run_id": "task.run_id",
    "parent_run_id": "job.run_id",
    "task_key": "task.name",
    "start_date": "job.start_time.iso_date",
    "start_time": "job.start_time.timestamp_ms",
}

_REFERENCE = re.compile(r"\{\{\s*+([\w.`-]++)\s*+\}\}")
_NAMESPACES = ("job", "task", "tasks", "input", "workspace")
_FIXED = (
    *("job.id", "job.name", "job.run_id", "job.repair_count", "job.trigger.type"),
    *("job.trigger.file_arrival.location", "job.trigger.table_update.updated_tables"),
    *("task.name", "task.run_id", "task.execution_count", "task.notebook_path"),
    *("workspace.id", "workspace.url", "input"),
    *(f"job.{time}.{field}" for time in ("start_time", "trigger.time") for field in TIME_FIELDS),
)
_OF_A_TASK = ("result_state", "run_id", "error_code", "execution_count", "notebook_path")
_OPEN_ENDED = re.compile(
    r"input\..+|job\.trigger\.table_update\..+\."
    rf"(version|commit_timestamp\.({'|'.join(TIME_FIELDS)}))"
)


def substitute(text: str, value_of: Callable[[str], str]) -> str:
    """Replace each reference in a known namespace. Other text in braces stays as it is."""

    def replacement(match: re.Match[str]) -> str:
        name = match[1].replace("`", "")
        name = LEGACY_NAMES.get(name, name)
        return value_of(name) if name.partition(".")[0] in _NAMESPACES else match[0]

    return _REFERENCE.sub(replacement, text)


def checked_text(node: ConfigNode, task_keys: Collection[str], parameters: Collection[str]) -> str:
    """The node's text, once each reference in it is known to name something."""

    def check(name: str) -> str:
        of_task = re.fullmatch(r"tasks\.([^.]+)\.(values|output)\..+", name)
        if name in _FIXED or _OPEN_ENDED.fullmatch(name) or (of_task and of_task[1] in task_keys):
            return ""
        known = [*_FIXED, *(f"job.parameters.{parameter}" for parameter in parameters)]
        known += [f"tasks.{key}.{field}" for key in task_keys for field in _OF_A_TASK]
        if name not in known:
            hint = did_you_mean(of_task[1], task_keys) if of_task else did_you_mean(name, known)
            raise node.error(
                f"{{{{{name}}}}} is not a dynamic value of this job."
                + (hint or "\nDeclare the parameter or task that it names, or correct it.")
            )
        return ""

    substitute(node.text(), check)
    return node.text()
