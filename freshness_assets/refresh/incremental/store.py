"""Rows that are kept between refreshes and found by key, in immutable Parquet files."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from freshness_assets.compiler.parser import parse_type
from freshness_assets.compiler.plan import Column
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.ingest.inference.widening import widens_to
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.incremental import bags, sizes
from freshness_assets.refresh.incremental.compaction import FILE_SIZE, files_to_compact
from freshness_assets.refresh.incremental.exact_cast import exact_cast
from freshness_assets.refresh.incremental.indexes import STORE_PREFIX, is_scattered
from freshness_assets.refresh.incremental.keys import Keys
from freshness_assets.refresh.incremental.lookup import Found, TableReader
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.tables.deletion_vectors import vector_paths
from freshness_assets.tables.file_list import FileList
from freshness_assets.tables.removal import remove_rows
from freshness_assets.tables.snapshot import DataFile, DeletionVector
from freshness_assets.tables.writing import write_files

STATE_FOLDER = "state"
_MOST_MARKED = 1 / 3


@dataclass(frozen=True)
class Held:
    """Some of a store's rows, computed, and where it holds them."""

    rows: Sql | None
    positions: Sql | None


@dataclass(frozen=True)
class Store:
    """`files` is None until it is first written. Columns are stored by position, not by id."""

    work: Workspace
    columns: tuple[Column, ...]
    key: tuple[Column, ...]
    label: str | None = None
    """What its indexes go by."""
    files: tuple[DataFile, ...] | None = None
    whole: bool = True
    """False if it holds only the leading rows of something longer."""

    @property
    def exists(self) -> bool:
        return self.files is not None

    @property
    def row_count(self) -> int:
        return sizes.row_total(self.files or ())

    @property
    def paths(self) -> list[str]:
        files = self.files or ()
        return [f"{STATE_FOLDER}/{p}" for p in (*(f.path for f in files), *vector_paths(files))]

    def rows(self, keys: Keys | None = None) -> Sql | None:
        return self._read(keys, positions=False)

    def held(self, keys: Keys | None) -> Held:
        """The rows with `keys`, or else all, for one who will replace them."""
        positions = self.work.keep(self._read(keys, positions=True))
        rows = positions and sql("SELECT {} FROM ({})", bags.ids(self.columns), positions)
        return Held(rows, positions)

    def replaced(self, held: Held | None, fresh: Sql | None) -> "Store":
        """With `fresh` in place of those rows, or else of all."""
        if held is None:
            whole = replace(self, files=self._write(fresh))
            whole.anticipate(self.key)
            return whole
        # A small store is best written whole each time.
        is_small = self.row_count < sizes.FEW_ROWS
        table, most_marked = self._table, 0 if is_small else _MOST_MARKED
        gone = remove_rows(self.work.connection, table.snapshot, held.positions, most_marked)
        removed = set(gone.files)
        files = [*(file for file in self.files or () if file not in removed), *gone.marked]
        merged = files if is_small else files_to_compact(files)
        survivors = gone.survivors and bags.by_id(gone.survivors, self._stored)
        old = self._decoded(bags.union([survivors, table.read(Found(merged))]))
        written = self._write(bags.union([old, fresh]))
        return replace(self, files=(*(file for file in files if file not in merged), *written))

    def extended(self, rows: Sql | None) -> "Store":
        return self.replaced(Held(None, None), rows)

    def anticipate(self, key: Sequence[Column]) -> None:
        """Say that rows will be looked up by these columns."""
        self._table.anticipate(self._as_stored(key))

    def request_index(self, key: Sequence[Column]) -> None:
        table, names = self._table, sorted(column.name for column in self._as_stored(key))
        self.work.indexes.request(str(table.label), table.snapshot, names, table.names)

    def _as_stored(self, columns: Sequence[Column]) -> list[Column]:
        return [stored for stored in self._stored if any(c.id == stored.id for c in columns)]

    def marked(self, whole: bool) -> "Store":
        return replace(self, whole=whole)

    def to_json(self) -> dict[str, Any]:
        key = [column.name for column in self._as_stored(self.key)]
        return {
            "names": [column.name for column in self.columns],
            "types": [str(column.type) for column in self.columns],
            "whole": self.whole,
            "files": [_file_json(file, key) for file in self.files or ()],
        }

    def loaded(self, saved: Mapping[str, Any]) -> "Store":
        files = (
            DataFile(path, size, {}, json.dumps(stats), DeletionVector(*vector) if vector else None)
            for path, size, stats, *vector in saved["files"]
        )
        return replace(self, files=tuple(files), whole=saved["whole"])

    def fits(self, saved: Mapping[str, Any]) -> bool:
        return saved["types"] == [str(column.type) for column in self.columns]

    def grown_from(self, saved: Mapping[str, Any]) -> "Store | None":
        """The saved rows written again, if these columns have all of theirs, perhaps wider."""
        earlier: dict[Column, Column] = {}
        for name, written in zip(saved.get("names", ()), saved["types"], strict=False):
            ours = (c for c in self.columns if c.name == name and c not in earlier)
            column, kind = next(ours, None), _parsed(written)
            if column is None or kind is None or not _holds(column.type, kind):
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

    def _read(self, keys: Keys | None, positions: bool) -> Sql | None:
        if keys is None or not self._encoded:
            return self._decoded(self._table.rows(keys, positions))
        plain = keys.through({c.id: c for c in self.columns if c not in self._encoded})
        return keys.matching(self._decoded(self._table.rows(plain, positions)))

    def _write(self, rows: Sql | None) -> tuple[DataFile, ...]:
        if rows is None:
            return ()
        # Sorting lets files be skipped, which is no use for keys that only an index can find.
        if self.key and not (is_scattered(self.key) and self.work.indexes.available):
            rows = sql("SELECT * FROM ({}) ORDER BY {}", rows, bags.ids(self.key))
        layout = self._table.snapshot
        named = bags.by_name(rows, self._stored)
        return write_files(
            self.work.connection, layout.location, named, layout.schema, (), FILE_SIZE
        )

    def _decoded(self, rows: Sql | None) -> Sql | None:
        texts = self._encoded
        casts = joined(sql("{} AS {}", cast(column.id, column.type), column.id) for column in texts)
        return sql("SELECT * REPLACE ({}) FROM ({})", casts, rows) if rows and texts else rows

    @cached_property
    def _encoded(self) -> list[Column]:
        return [c for c, s in zip(self.columns, self._stored, strict=True) if c.type != s.type]

    @cached_property
    def _stored(self) -> tuple[Column, ...]:
        return tuple(
            Column(c.id, f"s{n}", _stored_type(c.type)) for n, c in enumerate(self.columns)
        )

    @cached_property
    def _table(self) -> TableReader:
        schema = tuple(t.Field(column.name, column.type) for column in self._stored)
        files = FileList.of(self.work.private / STATE_FOLDER, schema, self.files or ())
        return TableReader(self.work, files, self._stored, self.label and STORE_PREFIX + self.label)


def _holds(wide: t.DataType, narrow: t.DataType) -> bool:
    """A sum is kept at the greatest precision, so it gains digits only after the point."""
    if isinstance(wide, t.DecimalType) and isinstance(narrow, t.DecimalType):
        return widens_to(narrow, wide) or (wide.precision == 38 and wide.scale >= narrow.scale)
    return widens_to(narrow, wide)


def _parsed(written: str) -> t.DataType | None:
    with suppress(DefinitionError):
        return parse_type(written)
    return None


def _stored_type(data_type: t.DataType) -> t.DataType:
    """What Delta has no type for becomes text, and so does a variant, which it would respell."""
    match data_type:
        case t.ArrayType(element):
            return t.ArrayType(_stored_type(element))
        case t.MapType(key, value):
            return t.MapType(_stored_type(key), _stored_type(value))
        case t.StructType(fields):
            return t.StructType(tuple(t.Field(f.name, _stored_type(f.type)) for f in fields))
    if (
        isinstance(data_type, t.IntervalType | t.TimeType | t.CollatedString)
        or data_type == t.VARIANT
    ):
        return t.STRING
    return t.INT if data_type == t.VOID else data_type


def _file_json(file: DataFile, key: Sequence[str]) -> list[Any]:
    vector = vars(file.deletion_vector).values() if file.deletion_vector else ()
    return [file.path, file.size, _stats_of(file, key), *vector]


def _stats_of(file: DataFile, columns: Sequence[str]) -> dict[str, Any]:
    return {
        section: {n: v for n, v in found.items() if n in columns}
        if isinstance(found, dict)
        else found
        for section, found in json.loads(file.stats_json or "{}").items()
    }
