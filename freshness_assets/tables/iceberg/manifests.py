"""The live files of Iceberg snapshots. Manifests never change, so each is read once."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import pyarrow.parquet
from pyiceberg import manifest as manifests
from pyiceberg import types as iceberg
from pyiceberg.conversions import from_bytes
from pyiceberg.table import Table
from pyiceberg.utils.datetime import days_to_date, micros_to_timestamp, micros_to_timestamptz
from pyroaring import BitMap64

from freshness_assets.storage.paths import locate
from freshness_assets.tables.deletion_vectors import vector_of
from freshness_assets.tables.errors import UnsupportedFeature
from freshness_assets.tables.snapshot import DataFile

_KEPT_SNAPSHOTS = 4
_KEPT_MANIFESTS = 4096
_PLAIN = (iceberg.IntegerType, iceberg.LongType, iceberg.StringType, iceberg.BooleanType)
_SPELLINGS: Mapping[type, Any] = {
    iceberg.DateType: lambda days: days_to_date(days).isoformat(),
    iceberg.TimestampType: lambda micros: micros_to_timestamp(micros).isoformat(),
    iceberg.TimestamptzType: lambda micros: micros_to_timestamptz(micros).isoformat(),
    iceberg.DecimalType: str,
    **dict.fromkeys(_PLAIN, lambda value: value),
}


class Manifests:
    """For one table under one schema, by whose names the statistics go."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._columns = table.schema().fields
        self.live_files = lru_cache(_KEPT_SNAPSHOTS)(self._live_files)
        self._data_files = lru_cache(_KEPT_MANIFESTS)(self._read_data_files)
        self._deleted_rows = lru_cache(_KEPT_MANIFESTS)(self._read_deleted_rows)

    def following(self, table: Table) -> "Manifests":
        """Take up a later state of the table, which may have new partition specs."""
        self._table = table
        return self

    def _live_files(self, manifest_list: str) -> dict[DataFile, DataFile]:
        files: dict[DataFile, DataFile] = {}
        deleted: dict[str, BitMap64] = defaultdict(BitMap64)
        for manifest in manifests.read_manifest_list(self._table.io.new_input(manifest_list)):
            if manifest.content == manifests.ManifestContent.DATA:
                files |= self._data_files(manifest)
            else:
                for path, rows in self._deleted_rows(manifest).items():
                    deleted[path] |= rows
        for path, rows in deleted.items():
            if whole := files.pop(DataFile(path, 0), None):
                file = replace(whole, deletion_vector=vector_of(rows))
                files[file] = file
        return files

    def _entries(self, manifest: manifests.ManifestFile) -> Iterator[manifests.DataFile]:
        for entry in manifest.fetch_manifest_entry(self._table.io, discard_deleted=True):
            file = entry.data_file
            if file.content == manifests.DataFileContent.EQUALITY_DELETES:
                raise _unsupported("equality deletes")
            if file.file_format != manifests.FileFormat.PARQUET:
                raise _unsupported(f"{manifests.FileFormat(file.file_format).name} files")
            yield file

    def _read_data_files(self, manifest: manifests.ManifestFile) -> dict[DataFile, DataFile]:
        files = []
        for entry in self._entries(manifest):
            self._check_partition_columns(entry, manifest.partition_spec_id)
            files.append(
                DataFile(entry.file_path, entry.file_size_in_bytes, {}, self._stats(entry))
            )
        return {file: file for file in files}

    def _read_deleted_rows(self, manifest: manifests.ManifestFile) -> dict[str, BitMap64]:
        deleted: dict[str, BitMap64] = defaultdict(BitMap64)
        for entry in self._entries(manifest):
            content = io.BytesIO(locate(entry.file_path).read())
            rows = pyarrow.parquet.ParquetFile(content).read(["file_path", "pos"]).to_pydict()
            for path, position in zip(rows["file_path"], rows["pos"], strict=True):
                deleted[path].add(position)
        return deleted

    def _check_partition_columns(self, file: manifests.DataFile, spec_id: int) -> None:
        """A file taken over from Hive lacks its partition columns, which would read as NULL."""
        spec = self._table.specs().get(spec_id)
        for position, field in enumerate(spec.fields if spec and file.column_sizes else ()):
            if field.source_id not in file.column_sizes and file.partition[position] is not None:
                raise _unsupported("files that lack their partition columns")

    def _stats(self, file: manifests.DataFile) -> str:
        nulls = file.null_value_counts or {}
        return json.dumps(
            {
                "numRecords": file.record_count,
                "minValues": dict(self._bounds(file.lower_bounds or {})),
                "maxValues": dict(self._bounds(file.upper_bounds or {})),
                "nullCount": {
                    c.name: nulls[c.field_id] for c in self._columns if c.field_id in nulls
                },
            }
        )

    def _bounds(self, encoded: Mapping[int, bytes]) -> Iterator[tuple[str, object]]:
        for column in self._columns:
            kind: Any = column.field_type
            spell = _SPELLINGS.get(type(kind))
            if spell and column.field_id in encoded:
                try:
                    yield (
                        column.name,
                        spell(from_bytes(kind, encoded[column.field_id])),
                    )
                except (ValueError, OverflowError):
                    continue


def _unsupported(what: str) -> UnsupportedFeature:
    return UnsupportedFeature(
        f"has {what}, which are not supported.\nRewrite its data files with its own engine."
    )
