"""Telling work to stop, because it was cancelled or has run out of time."""

import threading
import time
from datetime import timedelta

POLL_SECONDS = 0.05


class Stop:
    """Stops when its parent does."""

    def __init__(self, parent: "Stop | None" = None, timeout: timedelta | None = None) -> None:
        self._parent = parent
        self._deadline = time.monotonic() + timeout.total_seconds() if timeout else None
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    @property
    def state(self) -> str | None:
        """CANCELLED or TIMED_OUT, once it is time to stop."""
        if self._cancelled.is_set():
            return "CANCELLED"
        if self._deadline is not None and time.monotonic() >= self._deadline:
            return "TIMED_OUT"
        return self._parent.state if self._parent else None

    @property
    def has_deadline(self) -> bool:
        return self._deadline is not None or bool(self._parent and self._parent.has_deadline)

    def sleep(self, seconds: float) -> bool:
        """False if it was cut short."""
        end = time.monotonic() + seconds
        while not self.state and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))
        return not self.state
