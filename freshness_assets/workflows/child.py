"""The main module of a task's own process."""

import ctypes
import os
import pickle
import sys
import threading
from typing import IO

from freshness_assets.workflows.events import Event
from freshness_assets.workflows.perform import perform
from freshness_assets.workflows.processes import kill_tree
from freshness_assets.workflows.stopping import Stop
from freshness_assets.workflows.work import TaskWork

_PR_SET_CHILD_SUBREAPER = 36


def main(reports: str) -> None:
    parent = os.fdopen(os.dup(0), "rb", buffering=0)
    work: TaskWork = pickle.load(sys.stdin.buffer)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    if sys.platform == "linux":
        # Daemons that the task starts then stay its descendants, and a time-out finds them.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    writing = threading.Lock()

    def emit(event: Event) -> None:
        if isinstance(event, str):
            print(event)
            return
        with writing, open(reports, "ab") as stream:
            stream.write(pickle.dumps(event))

    emit(perform(work, Stop(), emit))


def _end_with(parent: IO[bytes]) -> None:
    """The pipe closes when the job's process dies, however it dies."""
    parent.read()
    kill_tree(os.getpid())


if __name__ == "__main__":
    main(sys.argv[1])
