"""Parquet files that no log lists, as a snapshot, so that they are read and pruned like a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.types import Schema
from freshness_assets.storage.location import Location
from freshness_assets.tables.delta.schema import plain_layout
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Commit, DataFile, Snapshot


@dataclass(frozen=True, eq=False, repr=False)
class FileList(Snapshot):
    listed: tuple[DataFile, ...]

    @classmethod
    def of(
        cls,
        location: Location,
        schema: Schema,
        files: tuple[DataFile, ...],
        partition_columns: Sequence[str] = (),
    ) -> "FileList":
        name, layout = TableName.of_path(location.url), plain_layout(schema, partition_columns)
        return cls(name, location, "", 0, datetime.now(UTC), layout, {}, None, {}, files)

    @cached_property
    def live_files(self) -> Mapping[DataFile, DataFile]:
        return {file: file for file in self.listed}

    def at(self, version: int) -> Snapshot:
        raise HistoryLost("A list of files has no earlier versions.")

    def commits_after(self, version: int) -> tuple[Commit, ...]:
        return ()

    def history(self) -> Iterator[Commit]:
        return iter(())
