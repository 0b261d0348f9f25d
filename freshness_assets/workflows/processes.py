"""Doing a task's work in a child process, which can be ended along with all that it started."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

import psutil

from freshness_assets.secrets import redacted
from freshness_assets.workflows.events import Emit, Event, TaskResult
from freshness_assets.workflows.stopping import POLL_SECONDS, Stop
from freshness_assets.workflows.work import TaskWork

_LONGEST_LINE = 65536


def perform_apart(work: TaskWork, stop: Stop, emit: Emit) -> TaskResult:
    result = None
    with tempfile.TemporaryDirectory(prefix="freshness-task-") as folder:
        reports = Path(folder, "events")
        reports.touch()
        child = subprocess.Popen(
            [sys.executable, "-u", "-P", "-m", "freshness_assets.workflows.child", str(reports)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "PYTHONIOENCODING": "utf-8:backslashreplace"},
            start_new_session=True,
        )
        assert child.stdin and child.stdout
        relay = threading.Thread(target=_relay, args=(child.stdout, emit), daemon=True)
        relay.start()
        try:
            with suppress(BrokenPipeError):
                child.stdin.write(pickle.dumps(work))
                child.stdin.flush()
            for event in _events(child, reports, stop):
                if isinstance(event, TaskResult):
                    result = replace(event, message=redacted(event.message))
                else:
                    emit(event)
        finally:
            kill_tree(child.pid, alive=child.poll() is None)
            child.wait()
            with suppress(BrokenPipeError):
                child.stdin.close()
            relay.join(timeout=2)
    if result or stop.state:
        return result or TaskResult(stop.state or "CANCELLED")
    if child.returncode == 0:
        return TaskResult("SUCCEEDED")
    return TaskResult("FAILED", f"The task's process ended with status {child.returncode}.")


def kill_tree(pid: int, alive: bool = True) -> None:
    """`pid` leads a process group. Descendants that have left the group are ended too."""
    if alive:
        kill_descendants(pid)
    if sys.platform != "win32":
        # The children of a process that has crashed can only be found by their group.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
    elif alive:
        with suppress(psutil.Error):
            psutil.Process(pid).kill()


def kill_descendants(pid: int) -> None:
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def _events(child: "subprocess.Popen[bytes]", reports: Path, stop: Stop) -> Iterator[Event]:
    """They come through a file, which nothing that the task prints or starts can disturb."""
    with reports.open("rb") as stream:
        ended = False
        while not ended:
            with suppress(subprocess.TimeoutExpired):
                child.wait(POLL_SECONDS)
            ended = child.poll() is not None or bool(stop.state)
            while True:
                position = stream.tell()
                try:
                    yield pickle.load(stream)
                except (EOFError, pickle.UnpicklingError):
                    stream.seek(position)
                    break


def _relay(output: IO[bytes], emit: Emit) -> None:
    with output:
        while line := output.readline(_LONGEST_LINE):
            emit(redacted(line.decode(errors="replace").rstrip("\r\n")))
