"""The decision for every dataset at one moment, with what each owes to those around it."""

from collections.abc import Mapping
from dataclasses import dataclass

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.scheduling.datasets import Deadline, Facts, decide, throttled_until
from freshness_assets.scheduling.decision import Decision, Fire, Wait
from freshness_assets.scheduling.staleness import Staleness, earliest
from freshness_assets.scheduling.target_lag import deadlines

# How long a due dataset lets a busy upstream go first.
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Outlook:
    decision: Decision
    oldest: float | None = None
    """When the oldest change that has not reached the dataset was made; None if it is fresh."""
    follows: Fire | None = None
    """Set if it is to run straight after an upstream that is firing now."""
    held_by: TableName | None = None
    """The failed or missing table, itself or upstream, that holds back what reads this one."""

    @property
    def fire(self) -> Fire | None:
        return self.decision if isinstance(self.decision, Fire) else self.follows


FRESH = Outlook(Wait("no source has changed"))


def look_ahead(
    graph: Graph,
    feeders: Mapping[TableName, tuple[TableName, ...]],
    facts: Mapping[TableName, Facts],
    now: float,
) -> dict[TableName, Outlook]:
    """`feeders` are the tables whose changes make each dataset stale."""
    oldest: dict[TableName, float] = {}
    changing: set[TableName] = set()  # New comments alone make no reader stale.
    for name in graph.order:
        times = [oldest[parent] for parent in feeders[name] if parent in changing]
        staleness = facts[name].staleness
        if times or (staleness and staleness.kind != "described"):
            changing.add(name)
        if staleness:
            times.append(staleness.origin or now)
        if times:
            oldest[name] = min(*times, now)
    due_by = deadlines(graph, facts, oldest)
    outlooks = dict.fromkeys(graph.order, FRESH)
    for name in oldest:
        stale = [parent for parent in feeders[name] if parent in changing]
        outlooks[name] = _held(graph, name, facts, outlooks, oldest[name]) or _free(
            graph, name, facts[name], stale, outlooks, oldest[name], due_by.get(name), now
        )
    return outlooks


def _held(
    graph: Graph,
    name: TableName,
    known: Mapping[TableName, Facts],
    outlooks: Mapping[TableName, Outlook],
    oldest: float,
) -> Outlook | None:
    facts = known[name]
    if facts.deferred_to:
        reason = facts.staleness.reason if facts.staleness else "an upstream is stale"
        return Outlook(Wait(f"{reason}, and it is {facts.deferred_to}'s to refresh"), oldest)
    if facts.staleness and facts.staleness.blocked:
        return Outlook(Wait(facts.staleness.reason), oldest, held_by=name)
    for parent in graph.parents(name):
        above = outlooks.get(parent)
        if parent in graph.broken:
            return Outlook(Wait(f"the definition of {parent} is broken"), oldest, held_by=parent)
        if above is None and parent in facts.missing:
            return Outlook(Wait(f"{parent} does not exist yet"), oldest, held_by=parent)
        if above and above.held_by and not above.fire:
            cause = above.held_by
            failed = cause in graph.broken or (cause in known and known[cause].failure)
            fault = "failed" if failed else "does not exist yet"
            until = above.decision.until if isinstance(above.decision, Wait) else None
            return Outlook(Wait(f"upstream, {cause} {fault}", until), oldest, held_by=cause)
    return None


def _free(
    graph: Graph,
    name: TableName,
    facts: Facts,
    stale_parents: list[TableName],
    outlooks: Mapping[TableName, Outlook],
    oldest: float,
    deadline: Deadline | None,
    now: float,
) -> Outlook:
    trigger = graph.datasets[name].trigger
    failed = name if facts.failure else None
    firing = [parent for parent in graph.parents(name) if outlooks.get(parent, FRESH).fire]
    own = facts.staleness
    if own:
        decision = decide(trigger, own, facts, deadline, now)
        free_since = max(own.since or now, throttled_until(trigger, facts, now))
        retrying = any(outlooks[parent].held_by for parent in firing)
        overdue = now - free_since > _PATIENCE_SECONDS and not (facts.missing or retrying)
        if isinstance(decision, Fire) and firing and not overdue:
            return Outlook(Wait(f"{firing[0]} is refreshed first"), oldest, decision, failed)
        return Outlook(decision, oldest, held_by=failed)

    coming = next((parent for parent in stale_parents if parent in firing), None)
    if coming is None:
        waits = (outlooks[parent].decision for parent in stale_parents)
        until = min((w.until for w in waits if isinstance(w, Wait) and w.until), default=None)
        names = ", ".join(map(str, stale_parents))
        ahead = _would(graph, name, facts, oldest, deadline, until.timestamp()) if until else None
        later = ahead.until if isinstance(ahead, Wait) else until
        return Outlook(Wait(f"it waits for its stale upstream {names}", later), oldest)
    expected = Staleness("source", f"a change is on its way through {coming}", now, oldest)
    decision = decide(trigger, expected, facts, deadline, now)
    if isinstance(decision, Wait):
        return Outlook(decision, oldest)
    return Outlook(Wait(f"{coming} is refreshed first"), oldest, decision)


def _would(
    graph: Graph, name: TableName, facts: Facts, oldest: float, deadline: Deadline | None, at: float
) -> Decision:
    """The decision for `name` if an upstream changed at that later time."""
    expected = Staleness("source", "", at, oldest)
    return decide(graph.datasets[name].trigger, expected, facts, deadline, at)


def next_change(outlooks: Mapping[TableName, Outlook]) -> float | None:
    """The first moment at which time alone changes a decision."""
    waits = (outlook.decision for outlook in outlooks.values())
    return earliest(w.until.timestamp() for w in waits if isinstance(w, Wait) and w.until)
