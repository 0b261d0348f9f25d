"""Spark's functions that DuckDB lacks, which Python computes over whole Arrow arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.definitions import types as t
from freshness_assets.duck.python_functions import PythonFunction


@dataclass(frozen=True)
class Fallback:
    """The function `name` of `compiler.kernels.<module>`. A NULL argument makes its result NULL."""

    module: str
    name: str
    parameters: tuple[t.DataType, ...]
    returns: t.DataType
    side_effects: ClassVar[bool] = False

    def __call__(self, *arguments: Scalar) -> Scalar:
        function = PythonFunction(
            f"spark_{self.name}", self.kernel, self.parameters, self.returns, self.side_effects
        )
        return build(self.returns, "{}({})", function.installed(), arguments)

    def kernel(self) -> Callable[..., Any]:
        return getattr(import_module(f"freshness_assets.compiler.kernels.{self.module}"), self.name)
