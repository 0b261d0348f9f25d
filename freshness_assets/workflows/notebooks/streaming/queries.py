"""`StreamingQuery` and `spark.streams`. Each stream runs in a thread of the task's process."""

from __future__ import annotations

import json
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NoReturn
from uuid import NAMESPACE_URL, uuid4, uuid5

from pyspark.errors import StreamingQueryException

from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.dataset import Refreshed
from freshness_assets.refresh.streams.sinks import last_batch_number
from freshness_assets.workflows.notebooks.streaming.checkpoint import StreamCheckpoint

_IDLE_SECONDS = 0.5
_PROGRESS_KEPT = 100


class Progress(dict[str, Any]):
    """As in PySpark 4, each member is both a key and an attribute."""

    def __getattr__(self, name: str) -> Any:
        if name in ("json", "prettyJson"):
            return json.dumps(self, indent=4 if name == "prettyJson" else None)
        if name not in self:
            raise AttributeError(f"A stream's progress has no {name}. It has {', '.join(self)}.")
        return self[name]


class StreamingQuery:
    """Without an `interval` in seconds, it ends once it has taken in what was there."""

    def __init__(
        self,
        name: str | None,
        checkpoint: StreamCheckpoint,
        interval: float | None,
        streams: TaskStreams,
    ) -> None:
        self.name, self.runId = name, str(uuid4())
        self.id = str(uuid5(NAMESPACE_URL, str(checkpoint.name)))
        self.isActive = False
        self.failure_was_seen = False
        self._checkpoint, self._interval, self._streams = checkpoint, interval, streams
        self._error: BaseException | None = None
        self._progress: deque[dict[str, Any]] = deque(maxlen=_PROGRESS_KEPT)
        self._stopping, self._working = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._run, daemon=True)

    @property
    def recentProgress(self) -> list[dict[str, Any]]:
        return list(self._progress)

    @property
    def lastProgress(self) -> dict[str, Any] | None:
        return self._progress[-1] if self._progress else None

    @property
    def status(self) -> dict[str, Any]:
        is_busy = self._working.locked()
        idle = "Waiting for data to arrive" if self.isActive else "Stopped"
        message = "Processing new data" if is_busy else idle
        return {"message": message, "isDataAvailable": is_busy, "isTriggerActive": is_busy}

    def start(self) -> None:
        self.isActive = True
        self._thread.start()

    def stop(self) -> None:
        """A batch that has begun is finished first."""
        self._stopping.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def awaitTermination(self, timeout: float | None = None) -> bool | None:
        self._thread.join(timeout)
        self.raise_failure()
        return None if timeout is None else not self.isActive

    def processAllAvailable(self) -> None:
        self.raise_failure()
        if self.isActive:
            self._guarded(self._drain)
        self.raise_failure()

    def exception(self) -> StreamingQueryException | None:
        if self._error is None:
            return None
        failure = StreamingQueryException(
            f"The stream {self.name or self.id} failed: {self._error}"
        )
        failure.__cause__, self.failure_was_seen = self._error, True
        return failure

    def raise_failure(self) -> None:
        if failure := self.exception():
            raise failure

    def take_batch(self, waits: bool) -> Refreshed:
        with self._working:
            began, clock = datetime.now(UTC), time.monotonic()
            done = self._checkpoint.advance(waits)
        if done.write:
            print(f"Stream {self.name or self._checkpoint.path}: {done.write.reason}")
            seconds, read = time.monotonic() - clock, done.write.rows_read or 0
            rates = {"numInputRows": read, "processedRowsPerSecond": read / max(seconds, 1e-3)}
            self._progress.append(
                Progress(
                    id=self.id,
                    runId=self.runId,
                    name=self.name,
                    timestamp=began.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                    batchId=last_batch_number(done.table),
                    batchDuration=round(seconds * 1000),
                    durationMs={"triggerExecution": round(seconds * 1000)},
                    sink=Progress(numOutputRows=done.write.rows_added),
                    **rates,
                )
            )
        return done

    def _run(self) -> None:
        self._guarded(self._drain if self._interval is None else self._follow)
        self._streams.note_end(self)

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except BaseException as error:
            self._error = error
            self._stopping.set()
            print(f"Stream {self.name or self._checkpoint.path} failed: {error}")

    def _drain(self) -> None:
        left = _batches_left(self.take_batch(waits=True))
        while left and not self._stopping.is_set():
            left = min(left - 1, _batches_left(self.take_batch(waits=True)))

    def _follow(self) -> None:
        while not self._stopping.is_set():
            clock, took_rows = time.monotonic(), self.take_batch(waits=False).write is not None
            pause = self._interval or (0 if took_rows else _IDLE_SECONDS)
            self._stopping.wait(clock + pause - time.monotonic())


class TaskStreams:
    """`spark.streams`."""

    def __init__(self) -> None:
        self._started: list[StreamingQuery] = []
        self._ended: list[StreamingQuery] = []
        self._change = threading.Condition()

    @property
    def active(self) -> list[StreamingQuery]:
        return [query for query in self._started if query.isActive]

    def get(self, id: str) -> StreamingQuery | None:
        return next((query for query in self.active if query.id == str(id)), None)

    def awaitAnyTermination(self, timeout: float | None = None) -> bool | None:
        with self._change:
            has_ended = bool(self._change.wait_for(lambda: self._ended, timeout))
        for query in self._ended:
            query.raise_failure()
        return None if timeout is None else has_ended

    def resetTerminated(self) -> None:
        self._ended = []

    def addListener(self, listener: Any) -> NoReturn:
        raise DefinitionError("spark.streams.addListener is not supported.\nRead lastProgress.")

    def require_apart(self, query: StreamingQuery) -> None:
        for other in self.active:
            if other.id == query.id or (query.name and other.name == query.name):
                shared = "checkpointLocation" if other.id == query.id else "queryName"
                raise DefinitionError(f"A running stream has this {shared}.\nGive each its own.")

    def start(self, query: StreamingQuery) -> None:
        self._started.append(query)
        query.start()

    def note_end(self, query: StreamingQuery) -> None:
        with self._change:
            query.isActive = False
            self._ended.append(query)
            self._change.notify_all()

    def finish(self) -> None:
        """As on Databricks, a task lasts while a stream runs, and fails with one that fails."""
        with self._change:
            while True:
                for query in (query for query in self._started if not query.failure_was_seen):
                    query.raise_failure()
                if not self.active:
                    return
                self._change.wait()

    def stop(self) -> None:
        for query in self.active:
            query.stop()


def _batches_left(done: Refreshed) -> int:
    return done.write.batches_left if done.write else 0
