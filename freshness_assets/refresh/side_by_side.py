"""Refreshes datasets that do not depend on each other at the same time, in threads."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from threading import current_thread

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.duck.connection import interrupt
from freshness_assets.history.entries import RefreshResult

_MOST_AT_ONCE = 4
# They share `memory_limit`, and a query needs some memory even to spill.
_BYTES_FOR_EACH = 1e9


def side_by_side(
    graph: Graph, names: Sequence[TableName], refresh: Callable[[TableName], RefreshResult]
) -> Iterator[RefreshResult]:
    """`names` are in dependency order, and their results come in that order too."""
    places = {name: place for place, name in enumerate(names)}
    order = TopologicalSorter(
        {n: [p for p in graph.parents(n) if places.get(p, len(names)) < places[n]] for n in names}
    )
    order.prepare()
    most, ready, given = at_once(graph.settings), list[int](), 0
    running: dict[Future[RefreshResult], TableName] = {}
    results: dict[TableName, RefreshResult] = {}
    threads = set()
    with ThreadPoolExecutor(most, "refresh", lambda: threads.add(current_thread())) as pool:
        try:
            while given < len(names):
                for name in order.get_ready():
                    heappush(ready, places[name])
                if not running and (len(ready) == 1 or most == 1):
                    name = names[heappop(ready)]
                    finished = {name: refresh(name)}
                else:
                    while ready and len(running) < most:
                        name = names[heappop(ready)]
                        running[pool.submit(refresh, name)] = name
                    done = wait(running, return_when=FIRST_COMPLETED).done
                    finished = {running.pop(future): future.result() for future in done}
                order.done(*finished)
                results |= finished
                while given < len(names) and names[given] in results:
                    yield results[names[given]]
                    given += 1
        finally:
            # Ctrl-C reaches only this thread, and stops only a query that is under way.
            while wait(running, timeout=0.05).not_done:
                interrupt(threads)


def at_once(settings: Settings) -> int:
    """A small refresh keeps one core busy, and spends some of its time waiting for the disk."""
    most = min(max(os.cpu_count() or 1, 2), _MOST_AT_ONCE)
    if limit := re.match(r"([\d.]+)([KMGT])", settings.memory_limit or ""):
        size = float(limit[1]) * 1000 ** (1 + "KMGT".index(limit[2]))
        return max(min(most, int(size / _BYTES_FOR_EACH)), 1)
    return most
