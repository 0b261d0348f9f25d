"""Digests and character sets. No array library has them, so C code gets each value in turn."""

import hashlib

import pyarrow as pa


def sha2(values: pa.ChunkedArray, bits: pa.ChunkedArray) -> pa.Array:
    digest = getattr(hashlib, f"sha{bits[0]}") if len(bits) else None
    return pa.array([digest and digest(v).hexdigest() for v in values.to_pylist()], pa.string())


def encode(values: pa.ChunkedArray, codecs: pa.ChunkedArray) -> pa.Array:
    return pa.array(map(str.encode, values.to_pylist(), codecs.to_pylist()), pa.binary())


def decode(values: pa.ChunkedArray, codecs: pa.ChunkedArray) -> pa.Array:
    return pa.array(map(bytes.decode, values.to_pylist(), codecs.to_pylist()), pa.string())


def repair(values: pa.ChunkedArray) -> pa.Array:
    return pa.array([value.decode(errors="replace") for value in values.to_pylist()], pa.string())
