"""What a finished warehouse must hold: the generator's totals, and another flavour's rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchmarks.tpcdi.batches import Totals
from freshness_assets.commands.execute import execute
from freshness_assets.commands.polars_rows import to_polars
from freshness_assets.definitions.datasets import Kind
from freshness_assets.loading import load_graph
from freshness_assets.refresh.verify import Verdict, verify

_TABLES = (
    *("dimbroker", "dimcompany", "dimsecurity", "financial", "dimcustomer", "prospect"),
    *("dimaccount", "dimtrade", "factholdings", "factcashbalances", "factwatches"),
    "factmarkethistory",
)
# The flavours' own SQL differs here: in which batch a changed row counts, and in that the
# declarative one marks as current each version of a company but the last.
_LEFT_OPEN = {"factwatches": {"batchid"}, "dimaccount": {"batchid"}, "dimcompany": {"iscurrent"}}


@dataclass(frozen=True)
class Tables:
    """A security's key is any unique number, so here it is replaced by its symbol and first day."""

    frames: dict[str, pl.DataFrame]
    verdicts: list[Verdict]

    @classmethod
    def read(cls, folder: Path, schema: str) -> "Tables":
        graph = load_graph(folder)
        frames = {t: to_polars(execute(graph, f"SELECT * FROM {schema}.{t}")) for t in _TABLES}
        frames = {name: frame.rename(str.lower) for name, frame in frames.items()}
        securities = frames["dimsecurity"].select("sk_securityid", "symbol", "effectivedate")
        names = {key: f"{symbol} {day}" for key, symbol, day in securities.rows()}
        named = pl.col("^sk_securityid$").replace_strict(names)
        views = [d.name for d in graph.datasets.values() if d.kind is Kind.MATERIALIZED_VIEW]
        return cls(
            {name: frame.with_columns(named) for name, frame in frames.items()},
            [verify(graph, name) for name in views],
        )


def faults(tables: Tables, totals: Totals) -> Iterator[str]:
    frames = tables.frames
    customers, accounts = frames["dimcustomer"], frames["dimaccount"]
    owners = accounts.filter("iscurrent").join(customers.filter("iscurrent"), on="sk_customerid")
    balances = frames["factcashbalances"].join(accounts, on="sk_accountid").sort("sk_dateid")
    watches = (
        frames["factwatches"]
        .join(customers, on="sk_customerid")
        .select("customerid", pl.col("sk_securityid").str.split(" ").list.first(), "^.*removed$")
    )
    pairs = {
        "customers": (customers.filter("iscurrent")["customerid", "tier"].rows(), totals.tiers),
        "accounts": (owners["accountid", "customerid"].rows(), totals.owners),
        "balances": (balances.group_by("accountid").agg(pl.last("cash")).rows(), totals.cash),
        "trades": (frames["dimtrade"]["tradeid", "status"].rows(), totals.trades),
        "watches": ([(row[:2], row[2] is None) for row in watches.rows()], totals.watches),
    }
    for what, (found, expected) in pairs.items():
        if sorted(found) != sorted(expected.items()):
            yield f"the {what} are not those of the data"
    if len(frames["factmarkethistory"]) != totals.quotes:
        yield "the quotes are not those of the data"
    yield from (f"{v.name}: {v.reason}" for v in tables.verdicts if v.matches is False)


def disagreements(first: Tables, other: Tables) -> Iterator[str]:
    for name in _TABLES:
        sides = first.frames[name], other.frames[name]
        shared = sorted({*sides[0].columns} & {*sides[1].columns} - _LEFT_OPEN.get(name, set()))
        if Counter(sides[0][shared].rows()) != Counter(sides[1][shared].rows()):
            yield f"{name} differs from the first flavour's"
