"""The libraries that are slow to import. Each is imported when something in it is first used.

An idle refresh needs none of them. Quote an annotation that names one, or it counts as a use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = [
    "DuckConnection",
    "deltalake",
    "duckdb",
    "numpy",
    "polars",
    "pq",
    "psutil",
    "pyarrow",
    "pyroaring",
    "sqlalchemy",
]


class _LazyModule:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(import_module(self._name), attribute)


if TYPE_CHECKING:
    import deltalake
    import duckdb
    import numpy
    import polars
    import psutil
    import pyarrow
    import pyarrow.parquet as pq
    import pyroaring
    import sqlalchemy
    from duckdb import DuckDBPyConnection as DuckConnection
else:
    DuckConnection = Any
    deltalake = _LazyModule("deltalake")
    duckdb = _LazyModule("duckdb")
    numpy = _LazyModule("numpy")
    polars = _LazyModule("polars")
    pq = _LazyModule("pyarrow.parquet")
    psutil = _LazyModule("psutil")
    pyarrow = _LazyModule("pyarrow")
    pyroaring = _LazyModule("pyroaring")
    sqlalchemy = _LazyModule("sqlalchemy")
