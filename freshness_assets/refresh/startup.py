"""What a process does once, before it can compute anything. An idle refresh needs none of it."""

import time
from importlib import import_module

from freshness_assets.definitions.datasets import Kind
from freshness_assets.definitions.settings import Settings

_COMPUTERS = {Kind.MATERIALIZED_VIEW: "views", Kind.STREAMING_TABLE: "streams"}
_started: set[Kind] = set()


def start_up(settings: Settings, kind: Kind) -> float:
    """The seconds that it took, which are the process's and no dataset's."""
    if kind in _started:
        return 0.0
    clock = time.perf_counter()
    for module in ("commit", "upkeep", f"{_COMPUTERS[kind]}.compute"):
        import_module(f"freshness_assets.refresh.{module}")
    from freshness_assets.compiler.library import functions
    from freshness_assets.refresh.connection import open_engine

    functions()
    open_engine(settings).close()
    _started.add(kind)
    return time.perf_counter() - clock
