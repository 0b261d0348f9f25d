"""`freshness dev`."""

import os
import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer

from freshness_assets.cli.options import HERE, AllowBreakingOption, ProjectOption, TargetOption
from freshness_assets.cli.output import tell, tell_problems
from freshness_assets.definitions.graph import Graph
from freshness_assets.devserver.server import DevServer, reserved, why_no_warm_workers
from freshness_assets.history.database import HistoryUnavailable
from freshness_assets.history.entries import RefreshResult
from freshness_assets.history.log import History
from freshness_assets.loading.bundle.presets import UNPAUSE_VARIABLE
from freshness_assets.loading.project import load_graph
from freshness_assets.refresh.runner import ALLOW_BREAKING_VARIABLE
from freshness_assets.status.pauses import note_server_stopped


def command(
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="N", help="The UI's port.")] = 3000,
    unpause: Annotated[
        bool, typer.Option("--unpause", help="Run the triggers that `mode: development` pauses.")
    ] = False,
    standard_launcher: Annotated[
        bool,
        typer.Option("--standard-launcher", help="Start a new process for each run; much slower."),
    ] = False,
    allow_breaking: AllowBreakingOption = False,
    project: ProjectOption = HERE,
    target: TargetOption = None,
) -> None:
    """Serve Dagster's UI on loopback, and keep the project's tables fresh."""
    if unpause:
        os.environ[UNPAUSE_VARIABLE] = "1"
    if allow_breaking:
        os.environ[ALLOW_BREAKING_VARIABLE] = "1"
    graph = load_graph(project, target)
    if not standard_launcher and (reason := why_no_warm_workers()):
        tell(reason)
        standard_launcher = True
    stop = threading.Event()
    with reserved(graph, port, warm=not standard_launcher) as environment:
        _introduce(graph)
        tell("Starting Dagster…")
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda *_: stop.set())
        server = DevServer(environment, tell, on_edit=_reloaded)
        server.serve(stop, each_moment=_Commentary(graph).catch_up)
        note_server_stopped(graph.settings)
    tell("Stopped.")


def _introduce(graph: Graph) -> None:
    tell_problems(graph.problems)
    paused = [key for key, job in graph.jobs.items() if any(t.paused_by_mode for t in job.triggers)]
    if paused:
        tell(
            f"Development mode pauses the triggers of {', '.join(paused)}.\n"
            "  Start with --unpause to run them, or switch one on under Automation in the UI."
        )


def _reloaded(graph: Graph) -> None:
    tell("Reloaded the definitions.")
    tell_problems(graph.problems)


class _Commentary:
    """Prints a line for each refresh that did something."""

    def __init__(self, graph: Graph) -> None:
        self._history = History.of(graph.settings)
        self._position: int | None = None

    def catch_up(self) -> None:
        with suppress(HistoryUnavailable):
            earlier, self._position = self._position, self._history.position()
            if earlier is None or earlier == self._position:
                return
            with self._history.exclusive():
                self._position = self._history.position()
                results = self._history.entries(RefreshResult, after=earlier)
            for result in reversed(results):
                if result.outcome == "failed":
                    tell(f"{result.dataset} failed: {result.reason}")
                elif result.strategy != "none":
                    tell(
                        f"{result.dataset} {result.outcome} ({result.strategy}, "
                        f"+{result.rows_added:,} -{result.rows_removed:,} rows, "
                        f"{result.seconds:.2f} s)"
                    )
