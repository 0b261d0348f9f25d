"""Makes local files outlast a power cut, in the background until a commit has to wait for them."""

import errno
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_throwaway: set[str] = set()
_unconfirmed: dict[Future[None], str] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unconfirmed.clear)


@contextmanager
def throwaway_folder() -> Iterator[Path]:
    """A temporary folder whose files are never flushed: that is most of a small write's cost."""
    with tempfile.TemporaryDirectory(prefix="freshness-") as folder:
        _throwaway.add(folder)
        try:
            yield Path(folder)
        finally:
            _throwaway.discard(folder)


def flush_now(path: str | Path) -> None:
    """Flush a file or a folder to the disk, where the system and the file system can."""
    if str(path).startswith(tuple(_throwaway)) or (os.name == "nt" and os.path.isdir(path)):
        return
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def flush_later(path: str) -> None:
    flush = _pool(os.getpid()).submit(_flush_if_kept, path)
    _unconfirmed[flush] = path
    flush.add_done_callback(lambda _: flush.exception() or _unconfirmed.pop(flush, None))


def await_flushes(folder: str) -> None:
    """Raises the OSError of a flush under `folder` that failed, however long ago."""
    inside = os.path.join(folder, "")
    awaited = [flush for flush, path in _unconfirmed.copy().items() if path.startswith(inside)]
    errors = [flush.exception() for flush in awaited]
    for flush in awaited:
        _unconfirmed.pop(flush, None)
    for error in filter(None, errors):
        raise error


def _flush_if_kept(path: str) -> None:
    with suppress(FileNotFoundError):
        flush_now(path)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One to a process, as threads do not survive a fork.

    It has many, because a file system serves the requests that wait together with one write.
    """
    return ThreadPoolExecutor(16, "flush")
