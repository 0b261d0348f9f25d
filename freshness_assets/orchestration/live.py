"""A project as its files are now, which may be newer than the definitions that Dagster loaded."""

import time
from functools import partial
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

from freshness_assets.definitions.graph import Graph
from freshness_assets.loading.discovery import definition_stamp
from freshness_assets.loading.settings_backup import load_with_backup
from freshness_assets.problems import DefinitionError, Problem

if TYPE_CHECKING:
    from freshness_assets.status.monitor import Monitor
    from freshness_assets.status.overview import Overview

_SHORTEST_PAUSE_SECONDS = 0.04
_REMOTE_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 5.0
# Polling takes about this share of a core, whatever the size of the project.
_PROBE_SHARE = 0.03
_EDIT_SHARE = 0.01


class LiveProject:
    """Holds caches only. Shared by the threads of one process."""

    def __init__(self, folder: Path, target: str | None, backup: Path | None = None) -> None:
        self._folder = folder
        self._load = partial(load_with_backup, folder, target, backup)
        self._stamp = definition_stamp(folder)
        self.loaded = self._graph = self._load()
        self.fault: Problem | None = None
        """Why the files, as last seen, could not be loaded at all."""
        self._lock = RLock()
        self._monitor: Monitor | None = None
        self._survey: Overview | None = None
        self._next_probe = self._next_edit_check = 0.0

    @property
    def edited(self) -> bool:
        """Whether the files were last seen to differ from what Dagster shows."""
        return self._graph is not self.loaded

    def graph(self) -> Graph:
        """While `freshness.yml` or the target cannot be read, the last graph that could."""
        with self._lock:
            started = time.thread_time()
            stamp = definition_stamp(self._folder)
            pause = max(1.0, (time.thread_time() - started) / _EDIT_SHARE)
            if stamp != self._stamp:
                self._stamp = stamp
                try:
                    self._graph, self.fault = self._load(), None
                except DefinitionError as error:
                    self.fault = error.problem
            self._next_edit_check = time.monotonic() + pause
            return self._graph

    def recent_graph(self) -> Graph:
        """The graph as of a second or so ago."""
        return self.graph() if time.monotonic() >= self._next_edit_check else self._graph

    def survey(self) -> "Overview":
        """A new survey, of the files as they are now."""
        with self._lock:
            self.graph()
            self._survey = self.monitor().survey()
            return self._survey

    def glance(self, *, at_once: bool = False) -> "Overview":
        """The last survey, or a new one if there is news. Cheap enough to call in a loop."""
        with self._lock:
            self.recent_graph()
            monitor = self.monitor()
            if (
                self._survey is None
                or self._survey.graph is not monitor.graph
                or ((at_once or time.monotonic() >= self._next_probe) and self._has_news(monitor))
            ):
                self._survey = monitor.survey()
            return self._survey

    def pause(self) -> None:
        """Sleep until a glance could show something new."""
        time.sleep(max(self._next_probe - time.monotonic(), _SHORTEST_PAUSE_SECONDS / 2))

    def monitor(self) -> "Monitor":
        from freshness_assets.status.monitor import Monitor

        with self._lock:
            if self._monitor is None or self._monitor.graph is not self._graph:
                self._monitor = Monitor(self._graph)
            return self._monitor

    def _has_news(self, monitor: "Monitor") -> bool:
        started = time.thread_time()
        if monitor.has_news():
            return True
        remote = self._graph.settings.uses_object_store
        pause = min((time.thread_time() - started) / _PROBE_SHARE, _LONGEST_PAUSE_SECONDS)
        shortest = _REMOTE_PAUSE_SECONDS if remote else _SHORTEST_PAUSE_SECONDS
        self._next_probe = time.monotonic() + max(pause, shortest)
        return False
