"""Keeps Python's cycle collector from searching, again and again, objects that are all in use."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """For making very many objects that stay, where collecting would take half of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_seldom() -> None:
    """For a process of our own: most of what a command makes is modules, which last to its end."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
