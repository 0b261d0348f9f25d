"""Spark's Murmur3 and xxHash64, and CRC-32, computed for all rows at once, a word at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Words = NDArray[Any]

_P1, _P2, _P3 = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9
_P4, _P5 = 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5


class _ByteCursor:
    """A position in each of many byte strings."""

    def __init__(self, values: pa.ChunkedArray) -> None:
        array = values.cast(pa.large_binary()).combine_chunks()
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
        self._bytes = np.frombuffer(data or b"", np.uint8)
        self._positions, self._ends = bounds[:-1].copy(), bounds[1:]
        self.lengths = self._ends - self._positions

    def words(self, dtype: str, count: int = 1) -> Iterator[tuple[Words, Words]]:
        """The rows that have `count` more words, and those words, until none has."""
        size = np.dtype(dtype).itemsize * count
        rows = np.arange(len(self._ends))
        while len(rows := rows[self._positions[rows] + size <= self._ends[rows]]):
            found = self._bytes[self._positions[rows, None] + np.arange(size)].view(dtype)
            self._positions[rows] += size
            yield rows, found if count > 1 else found[:, 0]


def murmur3(values: pa.ChunkedArray, seeds: pa.ChunkedArray) -> pa.Array:
    """Unlike the standard, Spark mixes each of the last bytes as a signed word of its own."""
    reader, state = _ByteCursor(values), seeds.to_numpy().astype(np.uint32)
    for dtype in ("<u4", "i1"):
        for rows, word in reader.words(dtype):
            mixed = _rotate(word.astype(np.uint32) * 0xCC9E2D51, 15) * 0x1B873593
            state[rows] = _rotate(state[rows] ^ mixed, 13) * 5 + 0xE6546B64
    state ^= reader.lengths.astype(np.uint32)
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = (state ^ (state >> shift)) * factor
    return pa.array(state.view(np.int32))


def xxhash64(values: pa.ChunkedArray, seeds: pa.ChunkedArray) -> pa.Array:
    reader, seed = _ByteCursor(values), seeds.to_numpy().astype(np.uint64)
    lanes = np.stack([seed + _P1 + _P2, seed + _P2, seed, seed - _P1], axis=1)
    for rows, stripe in reader.words("<u8", 4):
        lanes[rows] = _round(lanes[rows], stripe)
    merged = np.sum([_rotate(lanes[:, i], by) for i, by in enumerate((1, 7, 12, 18))], axis=0)
    for lane in lanes.T:
        merged = (merged ^ _round(0, lane)) * _P1 + _P4
    state = np.where(reader.lengths >= 32, merged, seed + _P5) + reader.lengths.astype(np.uint64)
    steps: dict[str, Callable[[Words, Words], Words]] = {
        "<u8": lambda old, word: _rotate(old ^ _round(0, word), 27) * _P1 + _P4,
        "<u4": lambda old, word: _rotate(old ^ (word * _P1), 23) * _P2 + _P3,
        "u1": lambda old, word: _rotate(old ^ (word * _P5), 11) * _P1,
    }
    for dtype, step in steps.items():
        for rows, word in reader.words(dtype):
            state[rows] = step(state[rows], word.astype(np.uint64))
    for shift, factor in ((33, _P2), (29, _P3), (32, 1)):
        state = (state ^ (state >> shift)) * factor
    return pa.array(state.view(np.int64))


def crc32(values: pa.ChunkedArray) -> pa.Array:
    table = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        table = (table >> 1) ^ ((table & 1) * 0xEDB88320)
    state = np.full(len(values), 0xFFFFFFFF, np.uint32)
    for rows, byte in _ByteCursor(values).words("u1"):
        state[rows] = table[(state[rows] ^ byte) & 0xFF] ^ (state[rows] >> 8)
    return pa.array((~state).astype(np.int64))


def double_bits(values: pa.ChunkedArray) -> pa.Array:
    return pa.array(_canonical(values).view(np.int64))


def float_bits(values: pa.ChunkedArray) -> pa.Array:
    return pa.array(_canonical(values).view(np.int32))


def _canonical(values: pa.ChunkedArray) -> Words:
    """With one NaN and no negative zero."""
    numbers = values.to_numpy()
    return np.where(np.isnan(numbers), np.nan, numbers + 0)


def _round(state: Words | int, word: Words) -> Words:
    return _rotate(state + word * _P2, 31) * _P1


def _rotate(words: Words, by: int) -> Words:
    return (words << by) | (words >> (words.itemsize * 8 - by))
