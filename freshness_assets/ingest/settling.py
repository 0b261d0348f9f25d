"""Telling a finished file from one that is still being written."""

import os
import re
import signal
import sys
import time
from collections.abc import Iterable, Sequence

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.libraries import psutil
from freshness_assets.problems import DefinitionError

SETTLE_PROPERTY = "freshness.settle_seconds"
DEFAULT_SETTLE_SECONDS = 1.5


def settle_seconds(dataset: Dataset) -> float:
    """How long a file must have been left alone before `dataset` loads it."""
    text = dataset.properties.get(SETTLE_PROPERTY)
    if text is None:
        return DEFAULT_SETTLE_SECONDS
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text.strip()):
        raise DefinitionError(
            f'{SETTLE_PROPERTY} cannot be "{text}".\nGive a number of seconds, such as 0 or 30.',
            dataset.origin,
        )
    return float(text)


def settles_at(file: LandedFile, seconds: float) -> float:
    """An object store shows a file only once it is whole."""
    return file.arrived + seconds if file.location.local else file.arrived


def wait_for(files: Iterable[LandedFile], seconds: float) -> None:
    """Sleep until the newest of `files` is old enough to load, unless it changes meanwhile."""
    last = max((settles_at(file, seconds) for file in files), default=0.0)
    time.sleep(min(max(last - time.time(), 0), seconds))


def changed(files: Sequence[LandedFile]) -> list[LandedFile]:
    """The local files that are no longer as they were listed."""
    return [file for file in files if file.location.local and _stamp(file) != file.stamp]


def open_for_writing(file: LandedFile) -> bool:
    """Whether a process of this machine has the file open to write. Only Linux can tell."""
    if sys.platform != "linux" or not file.location.local:
        return False
    import fcntl

    try:
        descriptor = os.open(file.location.url, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        # A writer that opens the file during the lease would otherwise send a fatal SIGIO.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return _leases_tell(file)
    except OSError:
        return False
    finally:
        os.close(descriptor)
    return False


def _leases_tell(file: LandedFile) -> bool:
    """Network file systems refuse a read lease whether or not the file is open."""
    path = os.path.realpath(file.location.url)
    mounts = [m for m in psutil.disk_partitions(all=True) if path.startswith(m.mountpoint)]
    nearest = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return nearest is None or not nearest.fstype.startswith(("nfs", "cifs", "smb"))


def _stamp(file: LandedFile) -> str | None:
    entry = file.location.stat()
    return entry and f"{entry.size}:{entry.modified_ns}"
