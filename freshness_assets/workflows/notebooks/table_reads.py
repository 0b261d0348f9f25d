"""A task's `spark.read`, which unlike a pipeline's may read a table's history."""

import re
from collections.abc import Mapping
from typing import Any

from pyspark.sql.connect import plan as plans
from pyspark.sql.connect.dataframe import DataFrame

from freshness_assets.compiler.parsing.literals import quote_name, quote_string, quote_table
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.dataframes.session import BatchReader
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError

_BOUNDS = ("version", "timestamp")
_VERSION_SUFFIX = re.compile(r"(.*?)(@v?\d+)?\Z", re.DOTALL | re.IGNORECASE)


class TaskReader(BatchReader):
    def _df(self, plan: Any) -> DataFrame:
        session, table, version = self._client, "", ""
        if isinstance(plan, plans.Read):
            name, version = next(_VERSION_SUFFIX.finditer(plan.table_name.strip())).groups("")
            table = ".".join(map(quote_name, name_parts(name, session.origin()))) + version
        elif isinstance(plan, plans.DataSource) and (plan._format or "delta").lower() == "delta":
            options = {key.lower(): value for key, value in self._options.items()}
            path = next(iter(plan._paths or ()), options.get("path"))
            table = quote_table(TableName.of_path(str(path))) if path else ""
        if table and ((query := _history_query(table, self._options)) or version):
            return session.sql(query or f"SELECT * FROM {table}")
        return session.analysed(super()._df(plan))


def _history_query(table: str, given: Mapping[str, str]) -> str | None:
    """None if the reader's options ask for the latest rows. `table` is SQL."""
    options = {key.lower(): str(value) for key, value in given.items()}

    def point(key: str, kind: str) -> str:
        value = options[key]
        return value if kind == "version" and value.isdecimal() else quote_string(value)

    if any(options.get(key, "").lower() == "true" for key in ("readchangefeed", "readchangedata")):
        start, end = (
            [point(side + kind, kind) for kind in _BOUNDS if side + kind in options]
            for side in ("starting", "ending")
        )
        if len(start) != 1 or len(end) > 1:
            raise DefinitionError(
                "A change feed has one start, and at most one end.\n"
                "Give startingVersion or startingTimestamp."
            )
        return f"SELECT * FROM table_changes({', '.join([quote_string(table), *start, *end])})"
    asked = [kind for kind in _BOUNDS if f"{kind}asof" in options]
    if len(asked) > 1:
        raise DefinitionError("A read has one version.\nGive versionAsOf or timestampAsOf.")
    return next((f"SELECT * FROM {table} {k} AS OF {point(f'{k}asof', k)}" for k in asked), None)
