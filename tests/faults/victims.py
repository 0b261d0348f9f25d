"""Commands run in processes of their own, which a fault can then be done to."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys

_FILE_EVENTS = ("os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir")

# Forked from a server that has imported the product and run nothing, a victim starts in no time.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(
    [
        "duckdb",
        "pyarrow.parquet",
        "tests.faults.victims",
        "freshness_assets.cli.refresh",
        "freshness_assets.refresh.commit",
        "freshness_assets.refresh.upkeep",
        "freshness_assets.refresh.streams.compute",
        "freshness_assets.refresh.views.compute",
    ]
)


def start_refresh(root, output, indexes, fault=None, *arguments):
    """Start `freshness refresh`, after calling `fault(*arguments)` in its process."""
    process = _processes.Process(target=_refresh, args=(root, output, indexes, fault, arguments))
    process.start()
    return process


def finish(process):
    process.join(240)
    return process.exitcode


def kill_at_step(step):
    """Die just before the process's `step`-th change to a file or folder."""
    steps = iter(range(step, -1, -1))

    def count(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in _FILE_EVENTS) and not next(steps, 0):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)


def limit_file_size(size):
    """Writes fail part-way, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """Root may write to a read-only folder until it gives up its capabilities."""
    if os.geteuid() == 0:
        header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, none) == 0


def _refresh(root, output, indexes, fault, arguments):
    from freshness_assets.cli import main
    from freshness_assets.refresh.incremental import sizes

    if indexes:
        sizes.FEW_ROWS, sizes.scanned_to_a_looked_up_row = 0, lambda is_text: 1

    sys.stdout = sys.stderr = os.fdopen(output.fileno(), "w", buffering=1, closefd=False)
    if fault:
        fault(*arguments)
    sys.exit(main(["refresh", "--project", str(root)]))
