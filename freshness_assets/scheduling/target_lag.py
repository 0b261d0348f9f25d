"""Target lag: refresh a dataset and its stale upstreams as late as the promise allows."""

from collections.abc import Mapping
from datetime import timedelta

from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.triggers import OnUpdate
from freshness_assets.problems import Problem
from freshness_assets.scheduling.datasets import Deadline, Facts
from freshness_assets.scheduling.decision import format_duration

# Room for a refresh to be slower than any recent one.
_SLOWDOWN = 1.5
# Room for Dagster to evaluate the condition and launch the run.
_LAUNCH_SECONDS = 20.0


def deadlines(
    graph: Graph, facts: Mapping[TableName, Facts], oldest: Mapping[TableName, float]
) -> dict[TableName, Deadline]:
    """For each stale dataset, the earliest deadline that it or one below it has.

    `oldest` holds, for the stale datasets, when the oldest change that they lack was made.
    """
    found: dict[TableName, Deadline] = {}
    for name in oldest:
        target = graph.datasets[name].target_lag
        if target is None:
            continue
        involved = [n for n in (name, *graph.upstream([name])) if n in facts]
        work = _SLOWDOWN * sum(facts[n].seconds for n in involved)
        slack = max(target.total_seconds() - work - _LAUNCH_SECONDS, 0)
        deadline = Deadline(name, target, oldest[name] + slack)
        for stale in (n for n in involved if n in oldest):
            if stale not in found or deadline.start_by < found[stale].start_by:
                found[stale] = deadline
    return found


def impossible_targets(graph: Graph) -> list[Problem]:
    """The target lags that are shorter than the throttles on some path to their dataset."""
    problems = []
    held: dict[TableName, tuple[timedelta, tuple[TableName, ...]]] = {}
    for name in graph.order:
        dataset = graph.datasets[name]
        delay, throttled = max(
            (held[parent] for parent in graph.parents(name) if parent in held),
            default=(timedelta(0), ()),
        )
        if isinstance(dataset.trigger, OnUpdate) and dataset.trigger.at_most_every:
            delay, throttled = delay + dataset.trigger.at_most_every, (*throttled, name)
        held[name] = delay, throttled
        if dataset.target_lag is not None and throttled and delay >= dataset.target_lag:
            message = (
                f"The target lag of {name}, {format_duration(dataset.target_lag)}, cannot be kept: "
                f"AT MOST EVERY on {' and '.join(map(str, throttled))} can hold a change back for "
                f"{format_duration(delay)}.\nShorten the throttle, or lengthen the target lag."
            )
            problems.append(Problem(message, dataset.origin, "warning"))
    return problems
