"""One immutable file of an index, which finds rows by the hash of their key without a scan.

Parquet decodes a whole row group to give one row, and a few thousand random keys touch every
group. A run holds each row in one place, so that a key costs two small reads. The file has:

1. the rows' Arrow schema;
2. the packed rows;
3. an entry for each row, sorted: the upper half of its hash, and its offset and length;
4. the half-hash of the first entry in each block of them, so that a search reads one block.
"""

import mmap
import os
import uuid
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from threading import Lock
from typing import IO, Any

import numpy
import pyarrow
import pyarrow.ipc
from numpy.typing import NDArray

from freshness_assets.refresh.incremental.row_packing import (
    binary,
    offsets_of,
    pack,
    running_total,
    unpack,
)

Hashes = NDArray[numpy.uint64]
_Places = NDArray[numpy.int64]
THREADS = 3
"""How many share the writing of a run."""
_FOLDER = "index"
_HALF = numpy.dtype("<u4")
_ENTRY = numpy.dtype([("half", _HALF), ("span", "<u8")])
_LOWER_HALF = numpy.uint64(0xFFFF_FFFF)
_LENGTH_BITS = 24
_BLOCK = 128
_ENTRIES_AT_ONCE = _BLOCK * 1024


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
    checksum: int
    """Of the last part, against which each block that is read is checked in turn."""

    def take(self, private: Path, hashes: Hashes, most: int) -> pyarrow.RecordBatch | None:
        """The rows with these hashes and perhaps a few more; None if they are over `most`."""
        upper = _distinct(hashes >> 32)
        try:
            with pyarrow.OSFile(str(private / self.path)) as source:
                if source.size() != self.size:
                    raise RunLost(self.path)
                schema = pyarrow.ipc.read_schema(source)
                mapped = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)
                mapped.madvise(mmap.MADV_RANDOM)
                if (spans := self._spans(source, mapped, upper, most)) is None:
                    return None
                lengths, offsets = spans & (1 << _LENGTH_BITS) - 1, spans >> _LENGTH_BITS
                _prefetch(mapped, offsets, offsets + lengths)
                reads = map(os.pread, repeat(source.fileno()), lengths.tolist(), offsets.tolist())
                content = b"".join(reads)
            columns = unpack(binary(running_total(lengths), content), schema.types)
        except (OSError, ValueError, IndexError, pyarrow.ArrowException) as error:
            raise RunLost(self.path) from error
        found = columns[0].to_numpy() >> 32
        if (upper.take(upper.searchsorted(found), mode="clip") != found).any():
            raise RunLost(self.path)
        return pyarrow.RecordBatch.from_arrays(columns, schema=schema)

    def _spans(
        self, source: pyarrow.OSFile, mapped: mmap.mmap, upper: Hashes, most: int
    ) -> Hashes | None:
        blocks = -(-self.rows // _BLOCK)
        fences_at = self.size - blocks * _HALF.itemsize
        entries_at = fences_at - self.rows * _ENTRY.itemsize
        fences = numpy.frombuffer(source.read_at(self.size - fences_at, fences_at), _HALF)
        if zlib.crc32(fences.data) != self.checksum:
            raise RunLost(self.path)
        entries = numpy.frombuffer(mapped, _ENTRY, self.rows, entries_at)
        # The rows of a hash end where those of the next would begin.
        sought = numpy.concatenate([upper, upper + numpy.uint64(1)])
        low = numpy.maximum(fences.searchsorted(sought) - 1, 0) * _BLOCK
        high = numpy.minimum(low + _BLOCK, self.rows)
        _prefetch(mapped, entries_at + low * _ENTRY.itemsize, entries_at + high * _ENTRY.itemsize)
        # A lost page reads as zeros, and takes in one end or the other of each block that it hits.
        fence = fences[low // _BLOCK]
        if ((entries["half"][low] != fence) | (entries["half"][high - 1] < fence)).any():
            raise RunLost(self.path)
        firsts, ends = numpy.split(_bisected(entries["half"], sought, low, high), 2)
        before = running_total(ends - firsts)
        if before[-1] > most:
            return None
        places = numpy.repeat(firsts - before[:-1], ends - firsts) + numpy.arange(before[-1])
        return numpy.sort(entries["span"][places])


class RunWriter:
    """Several threads may add rows. It takes 16 bytes of memory for each."""

    def __init__(self, path: str, output: IO[bytes]) -> None:
        self._path, self._output = path, output
        self._writing, self._noting = Lock(), Lock()
        self._hashes, self._spans = bytearray(), bytearray()

    @classmethod
    @contextmanager
    def open(cls, private: Path) -> Iterator["RunWriter"]:
        path = f"{_FOLDER}/{uuid.uuid4().hex}.run"
        (private / _FOLDER).mkdir(parents=True, exist_ok=True)
        try:
            with open(private / path, "wb") as output:
                yield cls(path, output)
        except BaseException:
            (private / path).unlink(missing_ok=True)
            raise

    def add(self, batch: pyarrow.RecordBatch) -> None:
        """Its first column is the hash."""
        rows = pack(batch.columns)
        offsets = offsets_of(rows).astype(numpy.uint64)
        lengths = numpy.diff(offsets)
        if (lengths >> _LENGTH_BITS).any():
            raise pyarrow.ArrowCapacityError("a row is too long")
        with self._writing:
            if not self._output.tell():
                self._output.write(batch.schema.serialize())
            start = self._output.tell()
            self._output.write(rows.buffers()[2][: int(offsets[-1])])
        spans = (offsets[:-1] + start) << _LENGTH_BITS | lengths
        with self._noting:
            # With its number beside its hash, sorting numbers finds the order of the rows.
            first = len(self._hashes) // 8
            numbers = numpy.arange(first, first + len(batch), dtype=numpy.uint64)
            self._hashes += (batch.column(0).to_numpy() & ~_LOWER_HALF | numbers).data
            self._spans += spans.data

    def flush(self) -> None:
        """Put what has been added so far on the disk."""
        self._output.flush()
        os.fsync(self._output.fileno())

    def finish(self, files: Sequence[str]) -> IndexRun:
        hashes, spans = (numpy.frombuffer(b, numpy.uint64) for b in (self._hashes, self._spans))
        hashes.sort()
        output = self._output
        output.write(bytes(-output.tell() % _HALF.itemsize))
        entries_at = output.tell()

        def write_entries(start: int) -> None:
            part = hashes[start : start + _ENTRIES_AT_ONCE]
            entries = numpy.empty(len(part), _ENTRY)
            entries["half"], entries["span"] = part >> 32, spans.take(part.astype(_HALF))
            with self._writing:
                output.seek(entries_at + start * _ENTRY.itemsize)
                output.write(entries.view(numpy.uint8).data)

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(write_entries, range(0, len(hashes), _ENTRIES_AT_ONCE)))
        output.seek(0, os.SEEK_END)
        fences = (hashes[::_BLOCK] >> 32).astype(_HALF).tobytes()
        output.write(fences)
        self.flush()
        return IndexRun(self._path, output.tell(), len(hashes), files, zlib.crc32(fences))


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    """In order. `numpy.unique` hashes them first, which takes several times as long."""
    ordered = numpy.sort(values)
    return numpy.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def _bisected(halves: NDArray[Any], sought: Hashes, low: _Places, high: _Places) -> _Places:
    """For each value sought, the first place from its `low` to its `high` that holds no less."""
    while (unsettled := low < high).any():
        middle = (low + high) // 2
        is_less = unsettled & (halves[numpy.minimum(middle, len(halves) - 1)] < sought)
        low, high = numpy.where(is_less, middle + 1, low), numpy.where(is_less, high, middle)
    return low


def _prefetch(mapped: mmap.mmap, starts: NDArray[Any], ends: NDArray[Any]) -> None:
    """Ask for all these ranges at once, so that the disk can serve them together."""
    pages = _distinct(numpy.concatenate([starts, ends - 1]) // mmap.PAGESIZE).astype(numpy.int64)
    firsts = numpy.flatnonzero(numpy.diff(pages, prepend=-2) > 1)
    counts = numpy.diff(firsts, append=len(pages))
    for page, count in zip(pages[firsts].tolist(), counts.tolist(), strict=True):
        mapped.madvise(mmap.MADV_WILLNEED, page * mmap.PAGESIZE, count * mmap.PAGESIZE)
