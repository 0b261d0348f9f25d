"""Chooses among the values of a repeated key for `from_json`. Other rows never come here."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa


class _Number(str):
    """A number as it is written."""


# An object becomes a tuple of its pairs, which keeps those that repeat.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=_Number, parse_float=_Number, parse_constant=_Number
)


def without_repeated_fields(
    documents: pa.ChunkedArray, shapes: pa.ChunkedArray, verdicts: pa.ChunkedArray
) -> pa.Array:
    """Each document with one value for each field of a struct: the last that can be read.

    A shape is `{field: shape}`, `["array", shape]`, `["map", shape]`, or an atomic type's number.
    The verdicts are, for each value in the document, that value and whether it fits each such type.
    """
    rows = zip(documents.to_pylist(), shapes.to_pylist(), verdicts.to_pylist(), strict=True)
    return pa.array([_document(*row) for row in rows], pa.string())


def _document(text: str, shape: str, verdicts: str) -> str:
    fits = {_written(value): flags for value, *flags in _DECODER.decode(verdicts)}
    return _written(_settled(_DECODER.decode(text), json.loads(shape), fits))


def _settled(value: Any, shape: Any, fits: Mapping[str, Sequence[bool]]) -> Any:
    match shape, value:
        case dict(), tuple():
            kept = {k: v for k, v in value if k in shape and _is_readable(v, shape[k], fits)}
            return tuple((key, _settled(held, shape[key], fits)) for key, held in kept.items())
        case ["array", inner], list():
            return [_settled(item, inner, fits) for item in value]
        case ["map", inner], tuple():
            return tuple((key, _settled(held, inner, fits)) for key, held in value)
    return value


def _is_readable(value: Any, shape: Any, fits: Mapping[str, Sequence[bool]]) -> bool:
    if value is None:
        return True
    if isinstance(shape, int):
        return fits[_written(value)][shape]
    is_array = isinstance(shape, list) and shape[0] == "array"
    return isinstance(value, list if is_array else tuple)


def _written(value: Any) -> str:
    match value:
        case _Number():
            return value
        case tuple():
            return "{" + ",".join(f"{_written(key)}:{_written(held)}" for key, held in value) + "}"
        case list():
            return "[" + ",".join(map(_written, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
