"""Rows that are kept between refreshes, in immutable Parquet files sorted by their key."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from freshness_assets.compiler.parser import parse_type
from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.ingest.inference.widening import widens_to
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.incremental import bags, lookup
from freshness_assets.refresh.incremental.compaction import FILE_SIZE, files_to_compact
from freshness_assets.refresh.incremental.exact_cast import exact_cast
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.lookup import Found, TableReader, row_count
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables import scan
from freshness_assets.tables.delta.schema import plain_layout
from freshness_assets.tables.errors import HistoryLost
from freshness_assets.tables.snapshot import Commit, DataFile, Snapshot
from freshness_assets.tables.writing import write_files

STATE_FOLDER = "state"


@dataclass(frozen=True)
class Store:
    """`files` is None until it is first written. Columns are stored by position, not by id."""

    work: Workspace
    columns: tuple[Column, ...]
    key: tuple[Column, ...]
    files: tuple[DataFile, ...] | None = None
    whole: bool = True
    """False if it holds only the leading rows of something longer."""

    @property
    def exists(self) -> bool:
        return self.files is not None

    @property
    def row_count(self) -> int:
        return sum(map(row_count, self.files or ()))

    @property
    def paths(self) -> list[str]:
        return [f"{STATE_FOLDER}/{file.path}" for file in self.files or ()]

    def rows(self, keys: Keys | None = None) -> Sql | None:
        found = self._table.find(keys) if keys else Found(self.files or ())
        rows = self._decoded(self._table.read(found))
        return keys.matching(rows) if keys else rows

    def replaced(self, keys: Keys | None, fresh: Sql | None) -> "Store":
        """With `fresh` in place of the rows that have `keys`, or else of all rows."""
        if keys is None:
            return replace(self, files=self._write(fresh))
        return self._rewritten(self._holding(keys), keys, fresh)

    def extended(self, rows: Sql | None) -> "Store":
        return self._rewritten(self._if_small, None, rows)

    def marked(self, whole: bool) -> "Store":
        return replace(self, whole=whole)

    def to_json(self) -> dict[str, Any]:
        key = [self._stored[self.columns.index(column)].name for column in self.key]
        return {
            "names": [column.name for column in self.columns],
            "types": [str(column.type) for column in self.columns],
            "whole": self.whole,
            "files": [[f.path, f.size, _stats_of(f, key)] for f in self.files or ()],
        }

    def loaded(self, saved: Mapping[str, Any]) -> "Store":
        files = (
            DataFile(path, size, {}, json.dumps(stats)) for path, size, stats in saved["files"]
        )
        return replace(self, files=tuple(files), whole=saved["whole"])

    def fits(self, saved: Mapping[str, Any]) -> bool:
        return saved["types"] == [str(column.type) for column in self.columns]

    def grown_from(self, saved: Mapping[str, Any]) -> "Store | None":
        """The saved rows written again, if these columns are theirs with more or wider ones."""
        ours, earlier = iter(self.columns), {}
        for name, written in zip(saved.get("names", ()), saved["types"], strict=False):
            column, kind = next((c for c in ours if c.name == name), None), _parsed(written)
            if column is None or kind is None or not widens_to(kind, column.type):
                return None
            earlier[column] = replace(column, type=kind)
        if not earlier:
            return None
        rows = Store(self.work, tuple(earlier.values()), ()).loaded(saved).rows()
        widened = {c: exact_cast(c.id, old.type, c.type, c.name) for c, old in earlier.items()}
        values = joined(
            sql("{} AS {}", widened.get(c) or cast(sql("NULL"), c.type), c.id) for c in self.columns
        )
        rows = rows and sql("SELECT {} FROM ({})", values, rows)
        return self.replaced(None, rows).marked(saved["whole"])

    @property
    def _if_small(self) -> Sequence[DataFile]:
        """All the files of a store so small that it is best written whole each time."""
        return (self.files or ()) if self.row_count < lookup.FEW_ROWS else ()

    def _holding(self, keys: Keys) -> Sequence[DataFile]:
        found = Found(self._if_small) if self._if_small else self._table.find(keys)
        if len(found.files) < 2:
            return found.files
        rows = keys.matching(self._decoded(self._table.read(found, positions=True)))
        query = rows and sql("SELECT DISTINCT {} FROM ({})", identifier(scan.FILE), rows)
        return [found.files[n] for (n,) in sorted(self.work.fetch(query))] if query else ()

    def _rewritten(
        self, holding: Sequence[DataFile], keys: Keys | None, fresh: Sql | None
    ) -> "Store":
        files = self.files or ()
        old = list(dict.fromkeys([*holding, *files_to_compact(files)]))
        survivors = self._decoded(self._table.read(Found(old)))
        written = self._write(bags.union([keys.others(survivors) if keys else survivors, fresh]))
        return replace(self, files=(*(file for file in files if file not in old), *written))

    def _write(self, rows: Sql | None) -> tuple[DataFile, ...]:
        if rows is None:
            return ()
        if self.key:
            rows = sql("SELECT * FROM ({}) ORDER BY {}", rows, bags.ids(self.key))
        layout = self._table.snapshot
        named = bags.by_name(rows, self._stored)
        return write_files(
            self.work.connection, layout.location, named, layout.schema, (), FILE_SIZE
        )

    def _decoded(self, rows: Sql | None) -> Sql | None:
        texts = [c for c, s in zip(self.columns, self._stored, strict=True) if c.type != s.type]
        casts = joined(sql("{} AS {}", cast(column.id, column.type), column.id) for column in texts)
        return sql("SELECT * REPLACE ({}) FROM ({})", casts, rows) if rows and texts else rows

    @cached_property
    def _stored(self) -> tuple[Column, ...]:
        return tuple(
            Column(c.id, f"s{n}", _stored_type(c.type)) for n, c in enumerate(self.columns)
        )

    @cached_property
    def _table(self) -> TableReader:
        layout = plain_layout(
            tuple(t.Field(column.name, column.type) for column in self._stored), ()
        )
        location = self.work.private / STATE_FOLDER
        name, now = TableName.of_path(location.url), datetime.now(UTC)
        files = _StateFiles(name, location, "", 0, now, layout, {}, None, {}, self.files or ())
        return TableReader(self.work, files, self._stored)


@dataclass(frozen=True, eq=False, repr=False)
class _StateFiles(Snapshot):
    """Lets private files be read and pruned by the code that does so for tables."""

    listed: tuple[DataFile, ...]

    @property
    def live_files(self) -> Mapping[DataFile, DataFile]:
        return {file: file for file in self.listed}

    def at(self, version: int) -> Snapshot:
        raise HistoryLost("Private state has no earlier versions.")

    def commits_after(self, version: int) -> tuple[Commit, ...]:
        return ()

    def history(self) -> Iterator[Commit]:
        return iter(())


def _parsed(written: str) -> t.DataType | None:
    with suppress(DefinitionError):
        return parse_type(written)
    return None


def _stored_type(data_type: t.DataType) -> t.DataType:
    """Parquet would cut an interval to milliseconds and respell a variant, so they become text."""
    match data_type:
        case t.ArrayType(element):
            return t.ArrayType(_stored_type(element))
        case t.MapType(key, value):
            return t.MapType(_stored_type(key), _stored_type(value))
        case t.StructType(fields):
            return t.StructType(tuple(t.Field(f.name, _stored_type(f.type)) for f in fields))
    if bags.is_interval(data_type) or data_type == t.VARIANT:
        return t.STRING
    return t.INT if data_type == t.VOID else data_type


def _stats_of(file: DataFile, columns: Sequence[str]) -> dict[str, Any]:
    return {
        section: {n: v for n, v in found.items() if n in columns}
        if isinstance(found, dict)
        else found
        for section, found in json.loads(file.stats_json or "{}").items()
    }
