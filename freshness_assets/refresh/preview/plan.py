"""A plan, as data."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Schema
from freshness_assets.refresh.comparison import RowDifference

Action = Literal[
    "none", "full", "partial", "incremental", "describe", "fail", "skip", "left_behind"
]


@dataclass(frozen=True)
class PlannedRefresh:
    """What the next refresh would do to one table."""

    name: TableName
    action: Action
    cause: str
    notes: tuple[str, ...] = ()
    """How its columns change, and which of its rows an edit does not reach."""
    schema: Schema | None = None
    """Its columns afterwards, if they are known."""
    reshapes: bool = False
    """Its columns will not be those that it has now."""
    difference: RowDifference | None = None
    """Its rows as they would be, against those that it has. None unless a diff was asked for."""
    exit_status: int = 0

    @property
    def changes_rows(self) -> bool:
        same = self.difference is not None and not self.difference and not self.reshapes
        return self.action in ("full", "partial", "incremental") and not same

    @property
    def reason(self) -> str:
        return ("\n" if self.action == "fail" else "; ").join([self.cause, *self.notes])

    def __str__(self) -> str:
        return f"{self.action} ({self.reason})".replace("\n", "\n  ")


def column_changes(before: Schema, after: Schema) -> Iterator[str]:
    old, new = ({field.name.lower(): field for field in schema} for schema in (before, after))
    yield from (f"column {f.name} ({f.type}) is removed" for k, f in old.items() if k not in new)
    for key, field in new.items():
        if key not in old:
            yield f"column {field.name} ({field.type}) is added"
        elif field.type != old[key].type:
            yield f"column {field.name} changes from {old[key].type} to {field.type}"
        elif field.name != old[key].name:
            yield f"column {old[key].name} is renamed to {field.name}"
    if [key for key in old if key in new] != [key for key in new if key in old]:
        yield "its columns change order"
