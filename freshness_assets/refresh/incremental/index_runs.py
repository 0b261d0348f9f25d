"""One immutable file of an index, which finds rows by the hash of their key without a scan.

Parquet decodes a whole row group to give one row, and a few thousand random keys touch every
group. A run therefore holds its rows as an uncompressed Arrow file, which is mapped into memory
and read only where a row is. After that come the entries, sorted: 64 bits each, of which the upper
half is that of the key's hash, and the lower half the row's batch and its place there.
"""

import mmap
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy
import pyarrow
import pyarrow.ipc
from numpy.typing import NDArray

from freshness_assets.duck.text import Sql

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Hashes = NDArray[numpy.uint64]
_FOLDER = "index"
_BATCH_BITS = 16
_LOWER_HALF = numpy.uint64(0xFFFF_FFFF)
_ENTRY = numpy.dtype("<u8")
# Each row read maps some pages around it, which count as the process's memory until released.
_ROWS_BETWEEN_RELEASES = 100


class RunLost(Exception):
    """The run's file is missing or damaged."""


@dataclass(frozen=True)
class IndexRun:
    path: str
    """Relative to the table's private folder."""
    size: int
    rows: int
    files: Sequence[str]
    """The paths of the data files all of whose rows it holds, deleted or not."""

    @classmethod
    def write(
        cls, connection: "DuckDBPyConnection", private: Path, query: Sql, files: Sequence[str]
    ) -> "IndexRun":
        """The first column of `query` is the hash."""
        path = f"{_FOLDER}/{uuid.uuid4().hex}.run"
        (private / _FOLDER).mkdir(parents=True, exist_ok=True)
        try:
            with open(private / path, "wb") as output:
                entries = _write_rows(connection, query, output)
                output.write(bytes(-output.tell() % _ENTRY.itemsize))
                output.write(entries.data)
                output.flush()
                os.fsync(output.fileno())
                return cls(path, output.tell(), len(entries), files)
        except BaseException:
            (private / path).unlink(missing_ok=True)
            raise

    def take(self, private: Path, hashes: Hashes, most: int) -> list[pyarrow.RecordBatch] | None:
        """At least the rows with these hashes, or None if they are more than `most`."""
        try:
            with open(private / self.path, "rb") as source:
                mapped = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)
            if len(mapped) != self.size:
                raise RunLost(self.path)
            start = self.size - self.rows * _ENTRY.itemsize
            end = mapped.rfind(b"ARROW1", max(start - 16, 0), start) + len(b"ARROW1")
            reader = pyarrow.ipc.open_file(pyarrow.py_buffer(mapped)[:end])
            places = _places(numpy.frombuffer(mapped, _ENTRY, self.rows, start), hashes, most)
            return None if places is None else _rows_at(reader, mapped, places)
        except (OSError, ValueError, pyarrow.ArrowException) as error:
            raise RunLost(self.path) from error


def _write_rows(connection: "DuckDBPyConnection", query: Sql, output: object) -> Hashes:
    """Gives their entries."""
    batches, parts = connection.sql(query).to_arrow_reader(1 << _BATCH_BITS), []
    with pyarrow.ipc.new_file(output, batches.schema) as writer:
        for number, batch in enumerate(batches):
            writer.write_batch(batch)
            first = number << _BATCH_BITS
            places = numpy.arange(first, first + len(batch), dtype=_ENTRY)
            parts.append(batch.column(0).to_numpy() & ~_LOWER_HALF | places)
    entries = numpy.concatenate([numpy.empty(0, _ENTRY), *parts])
    entries.sort()
    return entries


def _places(entries: Hashes, hashes: Hashes, most: int) -> Hashes | None:
    upper = numpy.unique(hashes & ~_LOWER_HALF)
    starts = entries.searchsorted(upper)
    counts = entries.searchsorted(upper | _LOWER_HALF, "right") - starts
    if (total := int(counts.sum())) > most:
        return None
    found = numpy.repeat(starts - (counts.cumsum() - counts), counts) + numpy.arange(total)
    return numpy.sort(entries[found] & _LOWER_HALF)


def _rows_at(
    reader: pyarrow.RecordBatchFileReader, mapped: mmap.mmap, places: Hashes
) -> list[pyarrow.RecordBatch]:
    numbers, starts = numpy.unique(places >> _BATCH_BITS, return_index=True)
    offsets = pyarrow.array(places.astype(numpy.uint16))
    ends = [*starts[1:].tolist(), len(places)]
    batches, released = [], 0
    for number, start, end in zip(numbers.tolist(), starts.tolist(), ends, strict=False):
        batches.append(reader.get_batch(number).take(offsets[start:end]))
        if end - released > _ROWS_BETWEEN_RELEASES:
            mapped.madvise(mmap.MADV_DONTNEED)
            released = end
    return batches
