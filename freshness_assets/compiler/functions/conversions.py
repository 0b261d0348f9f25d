"""Casts spelt as functions, such as `int(x)`."""

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.casts import written_cast
from freshness_assets.compiler.scalars.registry import function
from freshness_assets.compiler.scalars.signatures import ANY
from freshness_assets.definitions import types as t


def _register(name: str, target: t.DataType) -> None:
    @function(name, ANY)
    def convert(value: Scalar) -> Scalar:
        return written_cast(value, target)


for _target in (*t.INTEGRAL, *t.FLOATING, t.BOOLEAN, t.STRING, t.BINARY, t.DATE, t.TIMESTAMP):
    _register(str(_target), _target)
_register("decimal", t.DecimalType())
