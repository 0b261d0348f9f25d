"""The process in which a pipeline's Python runs, where it can hang or crash without harm.

An interpreter imports PySpark once, and forks for each conversation, so that no run of users' code
sees what another left behind. `freshness_assets.pipelines` is its side.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

from freshness_assets.loading.python.messages import (
    TIMEOUT_VARIABLE,
    LoadRequest,
    Question,
    Reply,
    Running,
    load_timeout,
)
from freshness_assets.problems import DefinitionError, FreshnessError, Problem, SourceLocation
from freshness_assets.secrets import redacted

# The interpreter stops code at the time limit itself, unless that code cannot be interrupted.
_GRACE_SECONDS = 3
_IDLE_SECONDS = 60

Answerer = Callable[[Question], Any]


class InterpreterLost(FreshnessError):
    """Users' code ended the process, or had to be killed. Its origin is the file that ran."""


class _Interpreter:
    def __init__(self) -> None:
        self.topic: object = None
        """What the open conversation is about."""
        self.refreshes = False
        self.owner = os.getpid()
        self.timer: threading.Timer | None = None
        self._connection, theirs = Pipe()
        self._output, self._shown = tempfile.TemporaryFile(), 0  # noqa: SIM115
        # A fixed seed keeps the order of a set, and so a definition's hash, the same in each run.
        variables = {"PYTHONHASHSEED": "0", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-Pu", "-m", "freshness_assets.pipelines", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=[theirs.fileno()],
                env=os.environ | variables,
                start_new_session=True,
            )

    @property
    def is_usable(self) -> bool:
        return self.owner == os.getpid() and self._process.poll() is None

    def ask(self, request: Callable[[bool], object], topic: object, answer: Answerer) -> Any:
        file: str | None = None
        limit = load_timeout()
        try:
            is_new = topic is None or topic != self.topic
            if is_new:
                self._end_conversation()
                self._connection.send(dict(os.environ))
            self.topic = topic or object()
            self._connection.send(sent := request(is_new))
            self.refreshes |= not isinstance(sent, LoadRequest)
            while self._connection.poll(limit + _GRACE_SECONDS if file else None):
                match self._connection.recv():
                    case Running(file=file):
                        pass
                    case Question() as question:
                        self._connection.send(answer(question))
                    case Reply(value):
                        if topic is None:
                            self._end_conversation()
                        return value
            cause = (
                f"This file was still running after {limit:g} seconds, and was stopped.\n"
                f"Move slow work into a job's task, or raise {TIMEOUT_VARIABLE}."
            )
        except (EOFError, ConnectionError):
            cause = (
                "The pipeline's Python ended its process, by a crash or by os._exit.\n"
                "What it printed is above."
            )
        finally:
            self._show_output()
        raise InterpreterLost(cause, SourceLocation(file) if file else None)

    def close(self) -> None:
        if self.owner == os.getpid() and self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._connection.close()
        self._output.close()

    def _end_conversation(self) -> None:
        if self.topic is not None:
            self._connection.send(None)
            self.topic = None

    def _show_output(self) -> None:
        """What the code prints must not reach the JSON on standard output."""
        size = os.fstat(self._output.fileno()).st_size
        printed = os.pread(self._output.fileno(), size - self._shown, self._shown)
        self._shown = size
        if printed:
            sys.stderr.write(redacted(printed.decode(errors="replace")))


_lock = threading.Lock()
_idle: list[_Interpreter] = []


def ask(request: Callable[[bool], object], answer: Answerer, topic: object = None) -> Any:
    """Requests on one `topic` go to one fork while it lasts; `request` is told if that is new.

    Raises `DefinitionError` for a `Problem` in the reply.
    """
    interpreter = _take(topic)
    try:
        value = interpreter.ask(request, topic, answer)
    except BaseException:
        interpreter.close()
        raise
    _put_back(interpreter)
    if isinstance(value, Problem):
        raise DefinitionError(value.message, value.origin)
    return value


def _take(topic: object) -> _Interpreter:
    with _lock:
        _idle[:] = [interpreter for interpreter in _idle if interpreter.is_usable]
        if not _idle:
            return _Interpreter()
        found = max(_idle, key=lambda each: (each.topic == topic, each.topic is None))
        _idle.remove(found)
        if found.timer:
            found.timer.cancel()
        return found


def _put_back(interpreter: _Interpreter) -> None:
    """One that has only loaded definitions is not kept for long: it holds much memory."""
    with _lock:
        _idle.append(interpreter)
        if not interpreter.refreshes:
            interpreter.timer = threading.Timer(_IDLE_SECONDS, _retire, [interpreter])
            interpreter.timer.daemon = True
            interpreter.timer.start()


def _retire(interpreter: _Interpreter) -> None:
    with _lock:
        if interpreter in _idle:
            _idle.remove(interpreter)
            interpreter.close()
