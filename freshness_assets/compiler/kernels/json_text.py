"""The odd JSON texts on which DuckDB and Spark's reader differ. Other rows never come here."""

import json
import math
import re
from decimal import Decimal

import pyarrow as pa

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|(-?\d+(?:\.\d+)?[eE][-+]?\d+|-?\d+\.\d+|NaN|-?Infinity)')
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def json_start(texts: pa.ChunkedArray) -> pa.Array:
    """The JSON value that each text begins with, or an empty string."""
    return pa.array([_start(text.lstrip()) for text in texts.to_pylist()], pa.string())


def java_doubles(texts: pa.ChunkedArray) -> pa.Array:
    """Each JSON text with its doubles as Java writes them."""
    return pa.array([_TOKEN.sub(_double, text) for text in texts.to_pylist()], pa.string())


def _start(text: str) -> str:
    try:
        _, end = _DECODER.raw_decode(text)
    except (ValueError, RecursionError):
        return ""
    return text[:end] if text[end - 1] in '}]"' or text[end : end + 1].isspace() else ""


def _double(token: re.Match[str]) -> str:
    if not token[1]:
        return token[0]
    value = float(token[1])
    if not math.isfinite(value):
        return f'"{json.dumps(value)}"'
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    digits, _, power = f"{Decimal(repr(value)).normalize():E}".partition("E")
    return f"{digits}{'.0' * ('.' not in digits)}E{int(power)}"
