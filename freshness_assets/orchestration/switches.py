"""Notes how the sensors of job triggers are switched, so that commands agree with the UI."""

import time

import dagster as dg

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.jobs import runnable_jobs
from freshness_assets.orchestration.names import job_names, trigger_sensor_name
from freshness_assets.status.pauses import RENEW_SECONDS, Switch, note_switches

_LOOK_SECONDS = 1.0
_SWITCHED: dict[str, Switch] = {"RUNNING": "on", "STOPPED": "off"}


class Switches:
    """A sensor that is off cannot say so itself, so another looks at them all."""

    def __init__(self, graph: Graph) -> None:
        self._settings, names = graph.settings, job_names(graph)
        self._sensors = {
            trigger_sensor_name(names[key], index): (key, index, trigger.paused)
            for key, job in runnable_jobs(graph.jobs, graph.pipelines).items()
            for index, trigger in enumerate(job.triggers)
        }
        self._noted: dict[tuple[str, int], Switch] = {}
        self._looked_at = self._noted_at = 0.0

    def look(self, instance: dg.DagsterInstance, *, at_once: bool) -> None:
        now = time.time()
        if not self._sensors or (not at_once and abs(now - self._looked_at) < _LOOK_SECONDS):
            return
        self._looked_at = now
        # An instance without a scheduler's storage has no switches.
        states = instance.all_instigator_state() if instance.schedule_storage else ()
        switched = {
            s.name: _SWITCHED[s.status.value] for s in states if s.status.value in _SWITCHED
        }
        switches: dict[tuple[str, int], Switch] = {
            (key, index): switched.get(name, "on by default")
            for name, (key, index, paused) in self._sensors.items()
            if name in switched or not paused
        }
        if switches != self._noted or abs(now - self._noted_at) > RENEW_SECONDS:
            note_switches(self._settings, switches, now)
            self._noted, self._noted_at = switches, now
