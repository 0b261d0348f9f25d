"""Divides the datasets to refresh among runs, so that a slow one holds up only what reads it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from freshness_assets.definitions.graph import reachable
from freshness_assets.definitions.names import TableName

MOST_SHARED_RUNS = 4


def divide(
    after: Mapping[TableName, Sequence[TableName]], is_slow: Callable[[TableName], bool]
) -> list[list[TableName]]:
    """`after` gives, for each dataset, those that must be refreshed before it in the same run.

    A cascade is one run. Many quick cascades share a few runs, since a run has a cost of its own.
    """
    cascades = _cascades(after)
    alone = [cascade for cascade in cascades if any(map(is_slow, cascade))]
    quick = [cascade for cascade in cascades if not any(map(is_slow, cascade))]
    shared: list[list[TableName]] = [[] for _ in quick[:MOST_SHARED_RUNS]]
    for cascade in sorted(quick, key=len, reverse=True):
        min(shared, key=len).extend(cascade)
    return shared + alone


def _cascades(after: Mapping[TableName, Sequence[TableName]]) -> list[list[TableName]]:
    neighbours = defaultdict(list)
    for name, earlier in after.items():
        for parent in earlier:
            neighbours[name].append(parent)
            neighbours[parent].append(name)
    cascades, placed = [], set()
    for name in after:
        if name not in placed:
            members = reachable([name], neighbours.__getitem__) | {name}
            placed |= members
            cascades.append(sorted(members))
    return cascades
