"""A simulated day of bursty commits through two layers, under three policies.

The decisions are the product's own (`scheduling.outlook`); only the clock and the tables are
simulated, so the figures do not depend on the machine.
"""

import random
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path

from benchmarks.measuring import print_table
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.triggers import OnUpdate
from freshness_assets.problems import SourceLocation
from freshness_assets.scheduling.datasets import Facts
from freshness_assets.scheduling.outlook import look_ahead, next_change
from freshness_assets.scheduling.staleness import Staleness

DAY = 86400.0
TARGET = timedelta(minutes=5)
RAW, SILVER, GOLD = (TableName("main", "default", name) for name in ("raw", "silver", "gold"))
HERE = SourceLocation("simulated.sql")


@dataclass
class Day:
    """Commits to the source, and the runs that have carried them to gold."""

    commits: list[float]
    chance: random.Random
    consumed: int = 0
    lags: list[float] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)
    runs: int = 0

    def run(self, requested: float) -> float:
        """Launching takes 1 to 12 s, and each of the two layers 3 to 6 s. Returns the end."""
        start = requested + self.chance.uniform(1, 12)
        self.durations += [self.chance.uniform(3, 6), self.chance.uniform(3, 6)]
        end = start + sum(self.durations[-2:])
        taken = bisect_right(self.commits, start)
        self.lags += [end - commit for commit in self.commits[self.consumed : taken]]
        self.consumed, self.runs = taken, self.runs + 1
        return end


def bursty_day(seed: int) -> Day:
    """40 bursts at random times, each of 5 to 60 commits that are about 15 s apart."""
    chance, commits = random.Random(seed), []
    for _ in range(40):
        moment = chance.uniform(0, DAY)
        for _ in range(chance.randint(5, 60)):
            moment += chance.expovariate(1 / 15)
            commits.append(moment)
    return Day(sorted(commits), chance)


def triggered(seed: int, target_lag: timedelta | None) -> Day:
    """With a target lag on gold, or else with both layers on update."""
    trigger = None if target_lag else OnUpdate(timedelta(0), HERE)
    silver, gold = _view(SILVER, RAW), replace(_view(GOLD, SILVER), target_lag=target_lag)
    datasets = {view.name: replace(view, trigger=trigger) for view in (silver, gold)}
    graph = Graph(Settings(Path()), datasets)
    day, now = bursty_day(seed), 0.0
    while day.consumed < len(day.commits):
        oldest = day.commits[day.consumed]
        now = max(now, oldest)
        known = Facts(seconds=max(day.durations[-12:], default=6))
        pending = replace(known, staleness=Staleness("source", "raw changed", oldest, oldest))
        feeders = {SILVER: (RAW,), GOLD: (SILVER,)}
        outlooks = look_ahead(graph, feeders, {SILVER: pending, GOLD: known}, now)
        if outlooks[SILVER].fire and outlooks[GOLD].fire:
            now = day.run(now)
        else:
            now = next_change(outlooks) + 0.001
    return day


def scheduled(seed: int, worst_lag: float, skip_idle: bool = False) -> Day:
    """The longest period whose worst lag is no more than `worst_lag`."""
    for period in range(int(worst_lag), 0, -1):
        day, slot = bursty_day(seed), 0.0
        while slot < DAY or day.consumed < len(day.commits):
            slot += period
            if not skip_idle or bisect_right(day.commits, slot) > day.consumed:
                day.run(slot)
        if max(day.lags) <= worst_lag:
            return day
    raise ValueError("no schedule is that quick")


def _view(name: TableName, source: TableName) -> Dataset:
    query = Query("", HERE, "", {source.parts: source})
    return Dataset(name, Kind.MATERIALIZED_VIEW, HERE, query=query)


if __name__ == "__main__":
    promised = triggered(0, TARGET)
    policies = {
        "Target lag of 5 minutes": promised,
        "On update": triggered(0, None),
        "Cron with the same worst lag": scheduled(0, max(promised.lags)),
        "The same, skipping idle slots": scheduled(0, max(promised.lags), skip_idle=True),
    }
    print(f"{len(promised.commits):,} commits\n")
    print_table(
        ["Policy", "Runs", "Against target lag", "Worst lag (s)"],
        (
            [name, day.runs, f"{day.runs / promised.runs:.2f}", round(max(day.lags))]
            for name, day in policies.items()
        ),
    )
