"""What one commit does."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from freshness_assets.definitions.types import Schema
from freshness_assets.tables.deletion_vectors import vector_paths
from freshness_assets.tables.snapshot import DataFile, Snapshot


@dataclass(frozen=True)
class Transaction:
    """A field left at None keeps what the table has. An overwrite removes all of the files."""

    operation: str
    added: Sequence[DataFile] = ()
    removed: Sequence[DataFile] = ()
    schema: Schema | None = None
    partition_columns: Sequence[str] | None = None
    properties: Mapping[str, str] | None = None
    """All of them: one that is left out is unset."""
    comment: str | None = None
    """An empty one clears it."""
    transactions: Mapping[str, int] = field(default_factory=dict)
    info: Mapping[str, Any] = field(default_factory=dict)
    moved: Set[DataFile] = frozenset()
    """Those of `added` and `removed` that hold the same rows, written again."""
    change_files: Sequence[DataFile] = ()
    field_metadata: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    """Delta metadata to add to columns, such as a default. None takes a key away."""
    renamed: Mapping[tuple[str, ...], str] = field(default_factory=dict)
    """The old name of each renamed field, by its path in `schema`."""
    restores: Snapshot | None = None
    """An earlier version, or the source of a clone, whose whole definition the table takes."""
    replaces_table: bool = False
    """The schema owes nothing to the old one: its constraints and generated columns go."""
    marked: Sequence[DataFile] = ()
    """Some of `removed`, added again under larger deletion vectors. The table then enables them."""

    @property
    def written(self) -> list[str]:
        """The paths of the files that were made for it, which are of no use if it fails.

        A restored file has been logged before, and belongs to the table's history.
        """
        new = (file for file in (*self.added, *self.change_files) if file.logged_path is None)
        return [*(file.path for file in new), *vector_paths(self.marked)]
