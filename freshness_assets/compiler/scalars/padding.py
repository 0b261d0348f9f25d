"""CHAR(n): strings that are padded with spaces when stored, read and compared."""

from collections.abc import Sequence

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.constants import fold
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.definitions import types as t


def padded(text: Scalar, width: int) -> Scalar:
    """A longer string stays as it is."""
    if text.constant and isinstance(text.constant.value, str):
        return constant(text.constant.value.ljust(width))
    return build(t.STRING, "{0} || repeat(' ', {1} - length({0}))", text, width)


def equally_padded(values: Sequence[Scalar]) -> Sequence[Scalar]:
    """A CHAR column is compared with constants and other such columns at the longest length."""
    if not any(value.width for value in values):
        return values
    lengths = [value.width or _constant_length(value) for value in values]
    if None in lengths:
        return values
    longest = max(length or 0 for length in lengths)
    return [v if n == longest else padded(v, longest) for v, n in zip(values, lengths, strict=True)]


def _constant_length(value: Scalar) -> int | None:
    if value.reads or value.volatility or value.type not in (t.STRING, t.VOID):
        return None
    known = fold(value)
    return None if known is None else len(str(known.value or ""))
