"""Starts Dagster's services for a project, restarts one that dies, and reloads on an edit."""

import json
import os
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from freshness_assets.definitions.graph import Graph
from freshness_assets.devserver import home, messages
from freshness_assets.devserver.environment import (
    HAS_SOCKETS,
    LOCATION_MODULE,
    LOCATION_NAME,
    DevEnvironment,
)
from freshness_assets.devserver.private import TESTED_VERSIONS
from freshness_assets.devserver.processes import end_tethered, start_tethered
from freshness_assets.devserver.services import WRONG_SETTINGS
from freshness_assets.loading.discovery import definition_stamp
from freshness_assets.loading.settings_backup import load_with_backup
from freshness_assets.problems import DefinitionError, FreshnessError, SourceLocation

_LOOK_SECONDS = 0.5
_STOP_SECONDS = 8
_MOST_RESTARTS_A_MINUTE = 5


class DevServer:
    """`say` is given each thing that the user should know, and `on_edit` is told of reloads."""

    def __init__(
        self, dev: DevEnvironment, say: Callable[[str], None], on_edit: Callable[[Graph], None]
    ) -> None:
        self._dev = dev
        self._say = say
        self._on_edit = on_edit
        self._services: dict[str, subprocess.Popen[bytes]] = {}
        self._restarts: list[float] = []
        self._stamp = definition_stamp(Path(dev.project))
        self._answering = False
        self._loader: psutil.Process | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._dev.port}"

    def serve(self, stop: threading.Event, each_moment: Callable[[], None]) -> None:
        try:
            self._start_all()
            pause = _LOOK_SECONDS
            while not stop.wait(pause):
                started = time.process_time()
                self._revive()
                self._follow_edits()
                each_moment()
                pause = max(_LOOK_SECONDS, 50 * (time.process_time() - started))
        finally:
            self._stop_all()

    def _start_all(self) -> None:
        dev = self._dev
        Path(dev.home).mkdir(parents=True, exist_ok=True)
        home.write_config(Path(dev.home), Path(dev.project), warm=dev.warm)
        location = (
            {"grpc_server": {"socket": str(dev.code_socket), "location_name": LOCATION_NAME}}
            if HAS_SOCKETS
            else {"python_module": {"module_name": LOCATION_MODULE, "location_name": LOCATION_NAME}}
        )
        home.write_yaml(dev.workspace_file, {"load_from": [location]})
        dev.ready_file.unlink(missing_ok=True)
        for name in ("code", "daemon", "web") if HAS_SOCKETS else ("daemon", "web"):
            self._start(name)

    def _start(self, name: str) -> None:
        if name == "code":
            self._dev.code_socket.unlink(missing_ok=True)
        self._services[name] = start_tethered(
            "freshness_assets.devserver.services",
            name,
            cwd=self._dev.home,
            env=os.environ | self._dev.variables,
        )

    def _stop_all(self) -> None:
        if "daemon" in self._services and messages.send(self._dev.pool_socket, "stop"):
            with suppress(subprocess.TimeoutExpired):
                self._services["daemon"].wait(_STOP_SECONDS)
        while self._services:
            end_tethered(self._services.popitem()[1])

    def _revive(self) -> None:
        if self._services["daemon"].poll() == WRONG_SETTINGS:
            raise DefinitionError(
                "Dagster refuses these settings, for the reason above.",
                SourceLocation(home.CONFIG_FILE),
            )
        if not Path(self._dev.home, home.CONFIG_FILE).exists():
            self._stop_all()
            self._start_all()
        for name in [name for name in self._services if self._is_dead(name)]:
            now = time.monotonic()
            self._restarts = [*(then for then in self._restarts if now - then < 60), now]
            if len(self._restarts) > _MOST_RESTARTS_A_MINUTE:
                raise FreshnessError(f"Dagster's {name} process keeps stopping; see above for why.")
            self._say(f"Dagster's {name} process stopped. Starting it again.")
            end_tethered(self._services[name])
            self._start(name)

    def _is_dead(self, name: str) -> bool:
        process = self._services[name]
        if process.poll() is not None:
            return True
        if name != "code" or not self._dev.code_socket.exists():
            return False
        return self._loader_is_dead(process.pid)

    def _loader_is_dead(self, proxy: int) -> bool:
        """The code server is a proxy for a child that holds the definitions."""
        with suppress(psutil.Error):
            if self._loader and self._loader.status() != psutil.STATUS_ZOMBIE:
                return False
        with suppress(psutil.Error):
            children = psutil.Process(proxy).children()
            living = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
            self._loader = living[-1] if living else None
            return not living
        return False

    def _follow_edits(self) -> None:
        if not self._answering:
            self._answering = self._ask("{ version }")
            if self._answering:
                self._say(f"Dagster is at {self.url}/assets\n  Press Ctrl-C to stop.")
            return
        stamp = definition_stamp(Path(self._dev.project))
        if stamp == self._stamp:
            return
        try:
            graph = load_with_backup(
                Path(self._dev.project), self._dev.target, self._dev.settings_backup
            )
        except FreshnessError as error:
            self._stamp = stamp
            self._say(f"error: {error}\nThe definitions are not reloaded until this is put right.")
            return
        messages.send(self._dev.pool_socket, "reload")
        if self._ask("mutation { reloadWorkspace { __typename } }"):
            self._stamp = stamp
            self._on_edit(graph)

    def _ask(self, query: str) -> bool:
        request = urllib.request.Request(
            f"{self.url}/graphql",
            json.dumps({"query": query}).encode(),
            {"Content-Type": "application/json"},
        )
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(request, timeout=180):
                return True
        except OSError:
            return False


def why_no_warm_workers() -> str | None:
    if (installed := version("dagster")) not in TESTED_VERSIONS:
        return (
            f"Dagster {installed} has not been tested with warm workers, so its standard launcher "
            f"is used, and runs start seconds later.\n  Install dagster=={TESTED_VERSIONS[-1]} "
            "to have them."
        )
    return None if HAS_SOCKETS else "Windows has no warm workers, so runs start seconds later."


@contextmanager
def reserved(graph: Graph, port: int, *, warm: bool) -> Iterator[DevEnvironment]:
    """Check that the port is free and that no other server has the project."""
    root = graph.settings.root.resolve()
    folder = graph.settings.state_folder / "dagster"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "server.lock").acquire(timeout=0)
    except Timeout:
        raise DefinitionError(
            f"`freshness dev` is already running for {root}.\nUse that server, or stop it first."
        ) from None
    except OSError as error:
        raise FreshnessError(
            f"Dagster cannot keep its runs in {folder}: {error.strerror}."
        ) from None
    with lock, tempfile.TemporaryDirectory(prefix="freshness-") as scratch:
        _require_free(port)
        yield DevEnvironment(str(root), str(folder), scratch, port, graph.target, warm)


def _require_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise DefinitionError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0).lower()}.\n"
            "Choose another with --port."
        ) from None
