"""An index from the hash of a key to rows: what it holds, and the runs that hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import duckdb

from freshness_assets.compiler.plan import Column
from freshness_assets.duck.text import identifier, sql
from freshness_assets.refresh.incremental.index_runs import IndexRun
from freshness_assets.tables.snapshot import Snapshot

HASH = sql("__freshness_hash")


@dataclass(frozen=True)
class Index:
    label: str
    """Tells the table from the others that the dataset reads."""
    key: tuple[str, ...]
    columns: tuple[str, ...]
    """Those whose values it holds."""
    signature: str = ""
    """What the hashes and values depend on. Runs that were written under another are useless."""
    runs: tuple[IndexRun, ...] = ()

    def signed(self, snapshot: Snapshot) -> "Index":
        """The same index for the table's present columns."""
        layout = snapshot.layout
        positions = map(layout.position, (*self.key, *self.columns))
        types = (f"{layout.stored[n].name} {layout.schema[n].type}" for n in positions)
        signature = ", ".join([f"DuckDB {duckdb.__version__}", *types])
        return self if signature == self.signature else replace(self, signature=signature, runs=())

    def fits(self, snapshot: Snapshot) -> bool:
        names = {field.name.lower() for field in snapshot.schema}
        return all(name.lower() in names for name in (*self.key, *self.columns))

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "runs": [vars(run) for run in self.runs]}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Index":
        runs = tuple(IndexRun(**run) for run in saved["runs"])
        key, columns = tuple(saved["key"]), tuple(saved["columns"])
        return cls(saved["label"], key, columns, saved["signature"], runs)


def named_columns(snapshot: Snapshot, names: Sequence[str]) -> list[Column]:
    """The table's columns, with their names for ids."""
    fields = (snapshot.schema[snapshot.layout.position(name)] for name in names)
    return [Column(identifier(n), n, field.type) for n, field in zip(names, fields, strict=True)]
