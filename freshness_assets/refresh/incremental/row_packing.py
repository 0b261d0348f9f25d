"""Turns Arrow's columns into one string of bytes to a row, and back, without a loop over rows.

A row is a header of fixed width and then its pieces. For each column the header has a bit for NULL,
and holds its value or else the lengths of its pieces. A string is one piece, and so is a struct,
packed as a row. A list is two: the lengths of its packed elements, and their bytes.
"""

from collections.abc import Sequence
from typing import Any

import numpy
import pyarrow
import pyarrow.compute
from numpy.typing import NDArray
from pyarrow import types

_LENGTH = numpy.dtype("<u4")


def pack(columns: Sequence[pyarrow.Array]) -> pyarrow.LargeBinaryArray:
    header = numpy.empty(len(columns[0]), _header([column.type for column in columns]))
    header["nulls"], pieces = 0, []
    for n, column in enumerate(columns):
        if column.null_count:
            nulls = column.is_null().to_numpy(zero_copy_only=False)
            header["nulls"][:, n // 8] |= nulls.view(numpy.uint8) << n % 8
        if _piece_count(column.type):
            for m, piece in enumerate(_pieces(column)):
                header[f"value{n}"][:, m] = numpy.diff(offsets_of(piece))
                pieces.append(piece)
        else:
            stored = column.cast(pyarrow.uint8()) if types.is_boolean(column.type) else column
            values = numpy.frombuffer(stored.buffers()[1], header.dtype[f"value{n}"])
            values = values[::2] if _is_narrow(column.type) else values
            header[f"value{n}"] = values[stored.offset : stored.offset + len(stored)]
    headers = binary(numpy.arange(len(header) + 1) * header.itemsize, header.view(numpy.uint8))
    nothing = pyarrow.scalar(b"", pyarrow.large_binary())
    return (
        pyarrow.compute.binary_join_element_wise(headers, *pieces, nothing) if pieces else headers
    )


def unpack(
    rows: pyarrow.LargeBinaryArray, kinds: Sequence[pyarrow.DataType]
) -> list[pyarrow.Array]:
    layout, count = _header(kinds), len(rows)
    content, offsets = _content(rows), offsets_of(rows)
    places = offsets[:-1, None] + numpy.arange(layout.itemsize)
    header = content[places].view(layout).reshape(count)
    varying = (header[f"value{n}"] for n, kind in enumerate(kinds) if _piece_count(kind))
    lengths = numpy.hstack([numpy.full((count, 1), layout.itemsize), *varying])
    every = binary(offsets[0] + running_total(lengths.ravel()), content)
    every.validate(full=True)
    width = lengths.shape[1]
    pieces = (every.take(numpy.arange(n, count * width, width)) for n in range(1, width))
    columns = []
    for n, kind in enumerate(kinds):
        nulls = header["nulls"][:, n // 8] >> n % 8 & 1 == 1
        own = [next(pieces) for _ in range(_piece_count(kind))]
        if own:
            columns.append(_from_pieces(kind, own, pyarrow.array(nulls)))
        elif types.is_boolean(kind):
            columns.append(pyarrow.array(header[f"value{n}"] != 0, mask=nulls))
        else:
            held = header[f"value{n}"]
            if _is_narrow(kind):
                held = numpy.column_stack([held, -(held >> 63)])
            values = pyarrow.py_buffer(held.tobytes())
            valid = pyarrow.py_buffer(numpy.packbits(~nulls, bitorder="little"))
            columns.append(pyarrow.Array.from_buffers(kind, count, [valid, values]))
    return columns


def binary(offsets: NDArray[Any], content: Any) -> pyarrow.LargeBinaryArray:
    buffers = None, pyarrow.py_buffer(offsets.astype(numpy.int64)), pyarrow.py_buffer(content)
    return pyarrow.Array.from_buffers(pyarrow.large_binary(), len(offsets) - 1, buffers)


def offsets_of(values: pyarrow.LargeBinaryArray) -> NDArray[numpy.int64]:
    return numpy.frombuffer(values.buffers()[1], numpy.int64, len(values) + 1, values.offset * 8)


def running_total(lengths: NDArray[Any]) -> NDArray[numpy.int64]:
    """The offsets of values of these lengths, and their end."""
    return numpy.concatenate([[0], lengths.cumsum(dtype=numpy.int64)])


def _content(values: pyarrow.LargeBinaryArray) -> NDArray[numpy.uint8]:
    return numpy.frombuffer(values.buffers()[2] or b"", numpy.uint8)


def _header(kinds: Sequence[pyarrow.DataType]) -> numpy.dtype[Any]:
    fields: list[Any] = [("nulls", numpy.uint8, (-(-len(kinds) // 8),))]
    for n, kind in enumerate(kinds):
        if count := _piece_count(kind):
            fields.append((f"value{n}", _LENGTH, (count,)))
        else:
            size = 1 if types.is_boolean(kind) else 8 if _is_narrow(kind) else kind.byte_width
            fields.append((f"value{n}", f"<u{size}" if size <= 8 else f"V{size}"))
    return numpy.dtype(fields)


def _is_narrow(kind: pyarrow.DataType) -> bool:
    """Whether it is a decimal of 16 bytes whose upper half only repeats its sign."""
    return types.is_decimal128(kind) and kind.precision <= 18


def _piece_count(kind: pyarrow.DataType) -> int:
    if types.is_list(kind) or types.is_map(kind):
        return 2
    return int(types.is_struct(kind) or types.is_string(kind) or types.is_binary(kind))


def _pieces(column: pyarrow.Array) -> list[pyarrow.LargeBinaryArray]:
    if types.is_struct(column.type):
        return [pack(column.flatten())]
    if _piece_count(column.type) == 1:
        values = column.cast(pyarrow.large_binary())
        return [binary(offsets_of(values), _content(values))]
    elements, firsts = pack([column.values]), column.offsets.to_numpy().astype(numpy.int64)
    offsets = offsets_of(elements)
    lengths = numpy.diff(offsets).astype(_LENGTH)
    return [binary(firsts * _LENGTH.itemsize, lengths), binary(offsets[firsts], _content(elements))]


def _from_pieces(
    kind: pyarrow.DataType, pieces: Sequence[pyarrow.LargeBinaryArray], nulls: pyarrow.Array
) -> pyarrow.Array:
    if types.is_struct(kind):
        fields = unpack(pieces[0], [field.type for field in kind])
        return pyarrow.StructArray.from_arrays(fields, type=kind, mask=nulls)
    if len(pieces) == 1:
        return pyarrow.compute.if_else(nulls, None, pieces[0]).cast(kind)
    firsts = offsets_of(pieces[0]) // _LENGTH.itemsize
    lengths = numpy.frombuffer(_content(pieces[0]), _LENGTH, firsts[-1])
    [values] = unpack(binary(running_total(lengths), _content(pieces[1])), [kind.field(0).type])
    valid = pyarrow.compute.invert(nulls).buffers()[1]
    buffers = [valid, pyarrow.py_buffer(firsts.astype(numpy.int32))]
    return pyarrow.Array.from_buffers(kind, len(nulls), buffers, children=[values])
