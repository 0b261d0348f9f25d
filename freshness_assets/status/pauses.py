"""Which job triggers are paused, given what the server adds to the files: switches, `--unpause`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from freshness_assets.definitions.job_triggers import JobTrigger
from freshness_assets.definitions.jobs import Job
from freshness_assets.definitions.settings import Settings
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.log import History

Switch = Literal["on", "off", "on by default"]
"""A sensor that was switched in the UI, or that runs without having been."""

RENEW_SECONDS = 15
_KEY = "job_switches"
_SERVER_GONE_SECONDS = 4 * RENEW_SECONDS


def note_switches(
    settings: Settings, switches: Mapping[tuple[str, int], Switch], now: float
) -> None:
    """By job key and trigger index. A running server repeats this every `RENEW_SECONDS`."""
    stored = {f"{index}:{key}": switch for (key, index), switch in switches.items()}
    with suppress(HistoryUnavailable):
        History.of(settings).set_state(_KEY, {"at": now, "switches": stored})


def note_server_stopped(settings: Settings) -> None:
    history = History.of(settings)
    with suppress(HistoryUnavailable):
        if noted := history.state(_KEY):
            history.set_state(_KEY, noted | {"at": 0})


def as_served(settings: Settings, job: Job, now: float) -> Job:
    """The job, paused as in the UI. A switch outlasts its server, and `--unpause` does not."""
    noted = None
    with suppress(HistoryUnavailable):
        noted = History.of(settings).state(_KEY) if job.triggers else None
    if not noted:
        return job
    serving = abs(now - noted["at"]) < _SERVER_GONE_SECONDS
    triggers = (
        _switched(trigger, noted["switches"].get(f"{index}:{job.key}"), serving)
        for index, trigger in enumerate(job.triggers)
    )
    return replace(job, triggers=tuple(triggers))


def _switched(trigger: JobTrigger, switch: Switch | None, serving: bool) -> JobTrigger:
    if switch in ("on", "off") and (trigger.paused_by_mode or trigger.paused == (switch == "on")):
        reason = f"its sensor is switched {switch} in the UI"
        return JobTrigger(trigger.rule, switch == "off", reason)
    if switch == "on by default" and serving and trigger.paused_by_mode:
        return JobTrigger(trigger.rule, False, "the server was started with --unpause")
    return trigger
