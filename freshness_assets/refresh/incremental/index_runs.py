"""One immutable file of an index, which finds rows by the hash of their key without a scan.

Parquet decodes a whole row group to give one row, and a few thousand random keys touch every
group. A run holds each row in one place, so that one small read gives it. The file has:

1. the rows' Arrow schema;
2. the packed rows;
3. for each row, in the order of the hashes, 64 bits with its offset and its length;
4. the upper halves of the hashes, sorted.
"""

import mmap
import os
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy
import pyarrow
import pyarrow.ipc
from numpy.typing import NDArray

from freshness_assets.duck.text import Sql
from freshness_assets.refresh.incremental.row_packing import (
    binary,
    offsets_of,
    pack,
    running_total,
    unpack,
)

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Hashes = NDArray[numpy.uint64]
_FOLDER = "index"
_SPAN, _HALF = numpy.dtype("<u8"), numpy.dtype("<u4")
_LOWER_HALF = numpy.uint64(0xFFFF_FFFF)
_LENGTH_BITS = 24
_BATCH_ROWS = 16_384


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
                entries, spans = _write_rows(
                    connection.sql(query).to_arrow_reader(_BATCH_ROWS), output
                )
                # Sorting numbers is much quicker than finding the order that sorts them.
                entries &= ~_LOWER_HALF
                entries |= numpy.arange(len(entries), dtype=numpy.uint64)
                entries.sort()
                output.write(bytes(-output.tell() % _SPAN.itemsize))
                output.write(spans[entries.astype(_HALF)].data)
                output.write((entries >> 32).astype(_HALF).data)
                output.flush()
                os.fsync(output.fileno())
                return cls(path, output.tell(), len(entries), files)
        except BaseException:
            (private / path).unlink(missing_ok=True)
            raise

    def take(self, private: Path, hashes: Hashes, most: int) -> pyarrow.RecordBatch | None:
        """The rows with these hashes and perhaps a few more; None if they are over `most`."""
        try:
            with pyarrow.OSFile(str(private / self.path)) as source:
                if source.size() != self.size:
                    raise RunLost(self.path)
                schema = pyarrow.ipc.read_schema(source)
                upper = numpy.unique((hashes >> 32).astype(_HALF))
                if (spans := self._spans(source.fileno(), upper, most)) is None:
                    return None
                lengths, offsets = spans & (1 << _LENGTH_BITS) - 1, spans >> _LENGTH_BITS
                content = b"".join(map(source.read_at, lengths.tolist(), offsets.tolist()))
            columns = unpack(binary(running_total(lengths), content), schema.types)
        except (OSError, ValueError, IndexError, pyarrow.ArrowException) as error:
            raise RunLost(self.path) from error
        if not numpy.isin(columns[0].to_numpy() >> 32, upper).all():
            raise RunLost(self.path)
        return pyarrow.RecordBatch.from_arrays(columns, schema=schema)

    def _spans(self, descriptor: int, upper: NDArray[numpy.uint32], most: int) -> Hashes | None:
        mapped = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
        start = self.size - self.rows * _HALF.itemsize
        halves = numpy.frombuffer(mapped, _HALF, self.rows, start)
        spans = numpy.frombuffer(mapped, _SPAN, self.rows, start - self.rows * _SPAN.itemsize)
        firsts = halves.searchsorted(upper)
        counts = halves.searchsorted(upper, "right") - firsts
        before = running_total(counts)
        if before[-1] > most:
            return None
        return numpy.sort(
            spans[numpy.repeat(firsts - before[:-1], counts) + numpy.arange(before[-1])]
        )


def _write_rows(batches: pyarrow.RecordBatchReader, output: IO[bytes]) -> tuple[Hashes, Hashes]:
    """Gives the hash of each, and where it is."""
    output.write(batches.schema.serialize())
    hashes, spans = [numpy.empty(0, _SPAN)], [numpy.empty(0, _SPAN)]
    for batch in batches:
        rows = pack(batch.columns)
        offsets = offsets_of(rows).astype(_SPAN)
        lengths = numpy.diff(offsets)
        if (lengths >> _LENGTH_BITS).any():
            raise pyarrow.ArrowCapacityError("a row is too long")
        hashes.append(batch.column(0).to_numpy().copy())
        spans.append((offsets[:-1] + output.tell()) << _LENGTH_BITS | lengths)
        output.write(rows.buffers()[2][: int(offsets[-1])])
    return numpy.concatenate(hashes), numpy.concatenate(spans)
