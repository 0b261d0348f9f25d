"""The modules and globals that code written for Databricks expects to find."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

import pyspark
from pyspark import sql
from pyspark.sql import SparkSession, functions, types
from pyspark.sql.connect import session as connect

from freshness_assets.dataframes.delta_tables import provide_delta_package
from freshness_assets.dataframes.session import FrameSession
from freshness_assets.problems import DefinitionError
from freshness_assets.workflows.notebooks.dbutils import DbUtils

# `from pyspark.sql.functions import *` brings these in the releases that Databricks runs.
_ONCE_EXPORTED = [
    *(
        "countDistinct",
        "sumDistinct",
        "approxCountDistinct",
        "bitwiseNOT",
        "toDegrees",
        "toRadians",
    ),
    *("shiftLeft", "shiftRight", "shiftRightUnsigned"),
    *("Column", "DataFrame", "ArrayType", "DataType", "StringType", "StructType"),
]


class _Absent:
    """Files import these by habit. Only using one is refused."""

    def __init__(self, name: str) -> None:
        self.__name = name

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise DefinitionError(f"{self.__name} is not supported in a pipeline.")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self()


def provide_modules(spark: FrameSession, dbutils: DbUtils) -> dict[str, Any]:
    """Gives the globals of a notebook."""
    api = import_module("freshness_assets.pipelines.api")
    sys.modules["dlt"] = sys.modules["pyspark.pipelines"] = vars(pyspark)["pipelines"] = api
    for builder in (SparkSession.Builder, connect.SparkSession.Builder):
        builder.getOrCreate = lambda _: spark  # type: ignore[method-assign]
    functions.__all__ += _ONCE_EXPORTED
    vars(functions).update({name: getattr(sql, name) for name in ("Column", "DataFrame")})
    vars(functions).update({n: getattr(types, n) for n in _ONCE_EXPORTED if hasattr(types, n)})
    given = {"spark": spark, "dbutils": dbutils, "display": _skip, "displayHTML": _skip}
    # The real modules would look for a workspace to connect to.
    _module("databricks.sdk.runtime", **given)
    _module("databricks.connect", DatabricksSession=SparkSession)
    _module("pyspark.dbutils", DBUtils=lambda spark=None: dbutils)
    provide_delta_package()
    vars(pyspark).setdefault("SparkContext", _Absent("SparkContext"))
    return given


def _module(name: str, **names: Any) -> ModuleType:
    sys.modules[name] = module = ModuleType(name)
    vars(module).update(names)
    return module


def _skip(*_: Any, **__: Any) -> None:
    """As on Databricks, `display` shows nothing in a pipeline."""
