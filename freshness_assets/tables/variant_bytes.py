"""Puts tagged strings in place of a Parquet variant's dates, binaries and the like, and back.

The keys of objects are in a variant's metadata, which stays as it is. Only its value is rebuilt.
"""

import re
import struct
from collections.abc import Callable
from itertools import accumulate

import pyarrow as pa

from freshness_assets.duck.variant_tags import TAG

_Change = Callable[[bytes], bytes]

_PRIMITIVE, _SHORT_STRING, _OBJECT = range(3)
_FLOAT, _BINARY, _STRING = 14, 15, 16
# The bytes after a primitive's header, by its type. Binaries and strings give their own length.
_WIDTHS = (0, 0, 0, 1, 2, 4, 8, 8, 5, 9, 17, 4, 8, 8, 4, 4, 4, 8, 8, 8, 16)
_JSON_TYPES = frozenset((*range(11), _STRING))
_TAGGED = re.compile(rb"(?:\x40.{4}|.)" + TAG.encode() + rb"([0-9A-F]+)", re.DOTALL)


def with_tags(values: pa.ChunkedArray) -> pa.Array:
    return pa.array([_rebuilt(value, 0, _tag) for value in values.to_pylist()], pa.binary())


def without_tags(values: pa.ChunkedArray) -> pa.Array:
    return pa.array([_rebuilt(value, 0, _untag) for value in values.to_pylist()], pa.binary())


def _tag(leaf: bytes) -> bytes:
    kind = leaf[0] >> 2
    is_json = leaf[0] & 3 == _SHORT_STRING or kind in _JSON_TYPES
    if (is_json or (kind == _FLOAT and _is_short(leaf))) and TAG[0].encode() not in leaf:
        return leaf
    text = (TAG + leaf.hex().upper()).encode()
    return struct.pack("<BI", _STRING << 2, len(text)) + text


def _is_short(leaf: bytes) -> bool:
    """Whether a FLOAT has few digits as a DOUBLE too. Unlike 1.5, 1.1 has sixteen."""
    digits = repr(abs(struct.unpack("<xf", leaf)[0])).partition("e")[0]
    return len(digits) < 16


def _untag(leaf: bytes) -> bytes:
    is_string = leaf[0] & 3 == _SHORT_STRING or leaf[0] == _STRING << 2
    found = is_string and _TAGGED.fullmatch(leaf)
    return bytes.fromhex(found[1].decode()) if found else leaf


def _rebuilt(value: bytes, at: int, change: _Change) -> bytes:
    """The part of `value` that starts at `at`, with each of its leaves changed."""
    form, header = value[at] & 3, value[at] >> 2
    if form == _SHORT_STRING:
        return change(value[at : at + 1 + header])
    if form == _PRIMITIVE:
        length = _number(value, at + 1, 4) if header in (_BINARY, _STRING) else 0
        return change(value[at : at + 1 + _WIDTHS[header] + length])

    width = (header & 3) + 1
    id_width = (header >> 2 & 3) + 1 if form == _OBJECT else 0
    count_width = 4 if header >> (4 if form == _OBJECT else 2) & 1 else 1
    count = _number(value, at + 1, count_width)
    offsets = at + 1 + count_width + count * id_width
    data = offsets + (count + 1) * width
    members = [
        _rebuilt(value, data + _number(value, place, width), change)
        for place in range(offsets, data - width, width)
    ]
    ends = list(accumulate(map(len, members), initial=0))
    width = max(1, (ends[-1].bit_length() + 7) // 8)
    first = bytes([value[at] & ~0b1100 | (width - 1) << 2])
    new_offsets = (end.to_bytes(width, "little") for end in ends)
    return b"".join((first, value[at + 1 : offsets], *new_offsets, *members))


def _number(value: bytes, at: int, width: int) -> int:
    return int.from_bytes(value[at : at + width], "little")
