"""Child processes that cannot outlive their parent, however it ends."""

import os
import subprocess
import sys
import threading
from typing import Any

from freshness_assets.workflows.processes import kill_descendants, kill_tree


def start_tethered(module: str, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
    """Run a module that calls `exit_with_parent`.

    It gets a session of its own, so that Ctrl-C reaches only the parent, which stops it in order.
    """
    command = [sys.executable, "-m", module, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)


def exit_with_parent() -> None:
    """End this process and its descendants when the pipe on standard input closes."""
    tether = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        os.read(tether, 1)
        kill_descendants(os.getpid())
        os._exit(0)

    threading.Thread(target=wait, name="tether", daemon=True).start()


def end_tethered(process: subprocess.Popen[bytes]) -> None:
    """End a tethered process, dead or alive, and everything that it started."""
    kill_tree(process.pid, alive=process.poll() is None)
    process.wait()
    if process.stdin:
        process.stdin.close()
