"""Hands runs to warm workers, cancels them, and notices when a worker dies."""

import selectors
import signal
import socket
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from freshness_assets.devserver import messages
from freshness_assets.devserver.processes import end_tethered, start_tethered

_KEPT_WARM = 2
_MOST_WORKERS = 32
_SLOW_RUN_SECONDS = 1.0
_IDLE_SECONDS = 120.0
_CANCEL_GRACE_SECONDS = 5.0
_RESTART_PAUSE_SECONDS = 2.0
_MOST_IDLE_BYTES = 2 << 30
_LAST_WORDS_BYTES = 2000


class _Worker:
    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        self.output = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        with theirs:
            self.process = start_tethered(
                "freshness_assets.devserver.worker",
                str(theirs.fileno()),
                pass_fds=[theirs.fileno()],
                stdout=self.output,
                stderr=self.output,
            )
        self.loading = True
        self.outdated = False
        self.run_id: str | None = None
        self.since = time.monotonic()
        self.kill_at: float | None = None

    @property
    def idle(self) -> bool:
        return not self.loading and self.run_id is None

    @property
    def age(self) -> float:
        """Seconds since it last began or finished something."""
        return time.monotonic() - self.since

    def begin(self, run_id: str) -> None:
        self.run_id, self.since = run_id, time.monotonic()
        self.output.truncate(0)
        # If it has just died, the closed channel reports that next.
        with suppress(OSError):
            self.channel.sendall(run_id.encode() + b"\n")

    def bloated(self) -> bool:
        try:
            return psutil.Process(self.process.pid).memory_info().rss > _MOST_IDLE_BYTES
        except psutil.Error:
            return True

    def end(self) -> str:
        """Stop it, and say how it ended."""
        end_tethered(self.process)
        self.channel.close()
        with self.output as output:
            output.seek(max(0, output.seek(0, 2) - _LAST_WORDS_BYTES))
            last_words = output.read().decode(errors="replace").strip()
        code = self.process.returncode
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return f"The worker (pid {self.process.pid}) {how}.\n{last_words}".strip()


class Pool:
    """Keeps a spare worker beside every slow run, so that quick runs never wait behind one.

    `close_run(run_id, message)` is called for each run that leaves the pool, and must end a run
    that its worker did not. `on_stop(run_id)` is called for each before the pool cancels them all.
    """

    def __init__(
        self, address: Path, close_run: Callable[[str, str], None], on_stop: Callable[[str], None]
    ) -> None:
        self._on_stop = on_stop
        self._close_run = close_run
        self._workers: list[_Worker] = []
        self._waiting: deque[str] = deque()
        self._stopping = False
        self._no_start_before = 0.0
        self._listener = messages.listen(address)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)

    def serve(self) -> None:
        """Work until told to stop, and until the last run has ended."""
        while not self._stopping or self._workers:
            self._tend()
            quiet = not self._stopping and all(worker.idle for worker in self._workers)
            for key, _ in self._selector.select(timeout=2.0 if quiet else 0.2):
                if key.data is None:
                    messages.answer(self._listener, self._handle)
                else:
                    self._hear(key.data)
        self._selector.close()
        self._listener.close()

    def _handle(self, request: list[str]) -> bool:
        match request:
            case ["launch", run_id] if not self._stopping:
                self._waiting.append(run_id)
            case ["cancel", run_id]:
                return self._cancel(run_id)
            case ["reload"]:
                for worker in self._workers:
                    worker.outdated = True
            case ["stop"]:
                self._stopping = True
                for run_id in [*self._waiting, *(w.run_id for w in self._workers if w.run_id)]:
                    self._on_stop(run_id)
                    self._cancel(run_id)
            case _:
                return False
        return True

    def _cancel(self, run_id: str) -> bool:
        if run_id in self._waiting:
            self._waiting.remove(run_id)
            self._close_run(run_id, "The run was stopped before a worker took it.")
            return True
        for worker in self._workers:
            if worker.run_id == run_id:
                worker.outdated = True
                worker.kill_at = time.monotonic() + _CANCEL_GRACE_SECONDS
                worker.process.send_signal(signal.SIGINT)
                return True
        return False

    def _hear(self, worker: _Worker) -> None:
        try:
            alive = bool(worker.channel.recv(1))
        except OSError:
            alive = False
        if not alive:
            if worker.loading:
                self._no_start_before = time.monotonic() + _RESTART_PAUSE_SECONDS
                # Runs would otherwise wait for ever when no worker can start.
                worker.run_id = self._waiting.popleft() if self._waiting else None
            self._remove(worker)
            return
        if worker.run_id:
            self._close_run(worker.run_id, "The worker left the run unfinished.")
            worker.outdated |= worker.bloated()
        worker.loading, worker.run_id, worker.since = False, None, time.monotonic()

    def _tend(self) -> None:
        for worker in reversed(self._workers[:]):
            if self._unwanted(worker):
                self._remove(worker)
        # The oldest worker goes first: its plans and snapshots are cached.
        for worker in self._workers:
            if self._waiting and worker.idle:
                worker.begin(self._waiting.popleft())
        if self._needs_another():
            worker = _Worker()
            self._workers.append(worker)
            self._selector.register(worker.channel, selectors.EVENT_READ, worker)

    def _unwanted(self, worker: _Worker) -> bool:
        if worker.run_id:
            return worker.kill_at is not None and time.monotonic() > worker.kill_at
        spare = sum(other.idle for other in self._workers) > _KEPT_WARM
        return self._stopping or worker.outdated or (spare and worker.age > _IDLE_SECONDS)

    def _needs_another(self) -> bool:
        if self._stopping or time.monotonic() < self._no_start_before:
            return False
        if any(worker.loading for worker in self._workers):
            return False
        all_slow = all(w.run_id and w.age > _SLOW_RUN_SECONDS for w in self._workers)
        return len(self._workers) < (_MOST_WORKERS if all_slow else _KEPT_WARM)

    def _remove(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        self._selector.unregister(worker.channel)
        ending = worker.end()
        if worker.run_id:
            self._close_run(worker.run_id, ending)
