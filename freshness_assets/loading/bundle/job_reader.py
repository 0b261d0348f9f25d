"""Reading one job."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta

from freshness_assets.definitions.job_triggers import Continuous
from freshness_assets.definitions.jobs import Job
from freshness_assets.loading.bundle import keys
from freshness_assets.loading.bundle.alerts import read_alerts
from freshness_assets.loading.bundle.dynamic_values import checked_text
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.presets import Presets
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.loading.bundle.tasks import Resources, read_tasks
from freshness_assets.loading.bundle.triggers import read_triggers
from freshness_assets.problems import DefinitionError

_SCRIPT_KEYS = ("notebook_path", "python_file", "path")


def read_job(
    reading: BundleReader, node: ConfigNode, presets: Presets, resources: Resources
) -> Job:
    """The node's name is the job's key."""
    reading.keys(node, keys.JOB, keys.JOB_CLOUD)
    parameters = _parameters(node["parameters"])
    tasks = read_tasks(reading, node["tasks"], resources, parameters)
    if not tasks:
        reading.warn(f'The job "{node.name}" has no tasks.\nAdd some under `tasks`.', node.origin)
    triggers = read_triggers(reading, node, presets)
    limit = node["max_concurrent_runs"].integer(presets.max_concurrent_runs, most=1000)
    if any(isinstance(trigger.rule, Continuous) for trigger in triggers):
        _refuse_dependencies(node)
        limit = min(limit, 1)
    return Job(
        node.name,
        presets.name_prefix + node["name"].text(node.name),
        node.origin,
        tasks=tasks,
        triggers=triggers,
        parameters=parameters,
        description=node["description"].text() or None,
        tags={**presets.tags, **node["tags"].text_mapping()},
        timeout=timedelta(seconds=node["timeout_seconds"].integer()) or None,
        max_concurrent_runs=limit,
        queue=node["queue"].only(("enabled",))["enabled"].boolean(presets.queue),
        alerts=read_alerts(reading, node),
    )


def note_scripts(reading: BundleReader, job: ConfigNode) -> None:
    """Even a broken job's scripts must not be taken for definitions."""
    for path in _script_paths(job, depth=7):
        with suppress(DefinitionError):
            if file := reading.find_file(path):
                reading.scripts.add(file)


def _script_paths(node: ConfigNode, depth: int) -> Iterator[ConfigNode]:
    if isinstance(node.value, str) and node.name in _SCRIPT_KEYS:
        yield node
    elif depth and not isinstance(node.value, str | None):
        for child in node.value.values() if isinstance(node.value, Mapping) else node.value:
            yield from _script_paths(child, depth - 1)


def _parameters(node: ConfigNode) -> dict[str, str]:
    entries = (entry.only(("name", "default")) for entry in node.sequence())
    return {e.required("name").text(): checked_text(e["default"], (), ()) for e in entries}


def _refuse_dependencies(job: ConfigNode) -> None:
    for task in job["tasks"].sequence():
        if task["depends_on"].value:
            raise task["depends_on"].error(
                "Task dependencies are not allowed for continuous jobs.\n"
                "Remove depends_on, or give the job a table_update or file_arrival trigger."
            )
