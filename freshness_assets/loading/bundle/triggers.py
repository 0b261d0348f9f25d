"""Reading a job's `schedule`, `trigger`, `continuous` and `triggers`."""

from collections.abc import Callable
from datetime import timedelta

from freshness_assets.definitions.job_triggers import (
    Continuous,
    FileArrival,
    JobTrigger,
    TableUpdate,
    Timers,
    TriggerRule,
)
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import Cron, Every
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.presets import PAUSE_STATUSES, Presets
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.scheduling import quartz

_TIMERS = ("min_time_between_triggers_seconds", "wait_after_last_change_seconds")
_UNITS = ("MINUTES", "HOURS", "DAYS", "WEEKS")
_UNSUPPORTED = ("model", "job_completion", "sql_condition", "overrides")


def read_triggers(
    reading: BundleReader, job: ConfigNode, presets: Presets
) -> tuple[JobTrigger, ...]:
    blocks = [job[key] for key in ("schedule", "trigger", "continuous") if job[key]]
    if len(blocks) + bool(job["triggers"]) > 1:
        reading.extension(
            "Databricks takes only one of schedule, trigger, continuous and triggers.\n"
            "List them all under `triggers`.",
            blocks[-1].origin,
        )
    triggers = []
    for block in (*blocks, *job["triggers"].sequence()):
        kind = block if block.name in _READERS else _only_kind(block)
        if unsupported := [
            node[key] for node in (block, kind) for key in _UNSUPPORTED if node[key]
        ]:
            reading.warn(
                f'A trigger with "{unsupported[0].name}" needs Databricks, and never fires here.\n'
                "Use a table_update trigger or a run_job_task, or start it with `freshness run`.",
                unsupported[0].origin,
            )
        elif kind:
            status = block["pause_status"] or kind["pause_status"]
            triggers.append(_with_pause(_READERS[kind.name](reading, kind), status, presets))
    return tuple(triggers)


def read_cron(reading: BundleReader, node: ConfigNode) -> Cron:
    node.only(("quartz_cron_expression", "timezone_id", "pause_status"))
    expression, zone = node.required("quartz_cron_expression"), node["timezone_id"]
    if not zone:
        reading.extension("Databricks needs a timezone_id.\nAdd `timezone_id: UTC`.", node.origin)
    quartz.find_zone(zone.text("UTC"), zone.origin)
    cron = Cron(expression.text(), zone.text("UTC"), expression.origin)
    quartz.parse(cron)
    return cron


def read_periodic(reading: BundleReader, node: ConfigNode) -> Every:
    node.only(("interval", "unit"))
    count = node.required("interval").integer(least=1, most=100_000)
    interval = timedelta(**{node.required("unit").choice(_UNITS).lower(): count})
    if interval < timedelta(hours=1):
        reading.extension(
            "Databricks' shortest periodic trigger is 1 hour.\nUse a cron schedule.", node.origin
        )
    return Every(interval, node.origin)


def _only_kind(block: ConfigNode) -> ConfigNode:
    block.only((*_READERS, *_UNSUPPORTED, "pause_status"))
    kinds = [node for key, node in block.mapping().items() if key in _READERS and node]
    if len(kinds) > 1:
        raise kinds[1].error(
            f'A trigger has one type, and this has "{kinds[0].name}" and "{kinds[1].name}".\n'
            "Keep one, or list each under `triggers`."
        )
    if not kinds and not any(block[key] for key in _UNSUPPORTED):
        raise block.error("The trigger has no type.\nAdd table_update, file_arrival or periodic.")
    return kinds[0] if kinds else block.holding(None)


def _with_pause(rule: TriggerRule, status: ConfigNode, presets: Presets) -> JobTrigger:
    if written := status.choice(PAUSE_STATUSES):
        reason = f"pause_status is {written} at {status.origin}"
        return JobTrigger(rule, written == "PAUSED", reason)
    if presets.faulty:
        return JobTrigger(rule, True, "the target's mode or presets have an error")
    if presets.pause_status:
        reason = f"the target's presets.trigger_pause_status is {presets.pause_status}"
        return JobTrigger(rule, presets.pause_status == "PAUSED", reason)
    if presets.pausing:
        reason = "the target has mode: development, and the trigger sets no pause_status"
        return JobTrigger(rule, True, reason, paused_by_mode=True)
    return JobTrigger(rule)


def _table_update(reading: BundleReader, node: ConfigNode) -> TableUpdate:
    node.only(("table_names", "condition", *_TIMERS))
    settings, names = reading.settings, node.required("table_names")
    tables = dict.fromkeys(
        TableName.parse(name.text(), settings.catalog, settings.schema, name.origin)
        for name in names.sequence()
    )
    if not tables:
        raise names.error('"table_names" is empty.\nList the tables to watch.')
    if len(tables) > 10:
        reading.extension(
            f"Databricks watches up to 10 tables in one trigger, and this has {len(tables)}.\n"
            "Split the job.",
            names.origin,
        )
    every = node["condition"].choice(("ANY_UPDATED", "ALL_UPDATED")) == "ALL_UPDATED"
    timers = _timers(reading, node)
    return TableUpdate(
        tuple(tables), "ALL_UPDATED" if every else "ANY_UPDATED", timers, node.origin
    )


def _file_arrival(reading: BundleReader, node: ConfigNode) -> FileArrival:
    url = node.only(("url", *_TIMERS)).required("url")
    if "*" in url.text() or not url.text().strip():
        raise url.error(
            "A file arrival trigger watches a folder and all below it, without wildcards.\n"
            "Give the folder."
        )
    return FileArrival(url.text(), _timers(reading, node), node.origin)


def _timers(reading: BundleReader, node: ConfigNode) -> Timers:
    for key in _TIMERS:
        if 0 < node[key].integer() < 60:
            reading.extension(
                f'Databricks needs "{key}" to be at least 60 seconds.\nRaise it.', node[key].origin
            )
    return Timers(*(timedelta(seconds=node[key].integer()) for key in _TIMERS))


def _continuous(reading: BundleReader, node: ConfigNode) -> Continuous:
    reading.keys(node, ("pause_status", "task_retry_mode"), ("maintenance_window",))
    mode = node["task_retry_mode"].choice(("NEVER", "ON_FAILURE"))
    return Continuous(mode == "ON_FAILURE", node.origin)


_READERS: dict[str, Callable[[BundleReader, ConfigNode], TriggerRule]] = {
    "schedule": read_cron,
    "periodic": read_periodic,
    "table_update": _table_update,
    "table": _table_update,
    "file_arrival": _file_arrival,
    "continuous": _continuous,
}
