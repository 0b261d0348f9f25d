"""What stands where the Spark Connect client would: it is handed plans, not protobuf messages."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

import pyarrow as pa
from pyspark.sql import types as spark
from pyspark.sql.connect import plan as plans
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.functions import array, corr, covar_samp, lit, percentile_approx
from pyspark.sql.pandas.types import _create_converter_to_pandas

from freshness_assets.dataframes import adaptations
from freshness_assets.dataframes.data_types import read_type, schema_to_spark, to_spark
from freshness_assets.dataframes.expressions import name_parts
from freshness_assets.dataframes.udf_calls import UserFunction
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, counted, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.dataframes.session import FrameSession

_NO_LIMIT = str(2**62)
_DEFAULTS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.shuffle.partitions": "200",
    "spark.sql.execution.pythonUDF.arrow.enabled": "true",
    "spark.sql.execution.pythonUDTF.arrow.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.session.localRelationCacheThreshold": _NO_LIMIT,
    "spark.sql.session.localRelationSizeLimit": _NO_LIMIT,
    "spark.sql.session.localRelationChunkSizeRows": _NO_LIMIT,
    "spark.sql.session.localRelationChunkSizeBytes": _NO_LIMIT,
    "spark.sql.session.localRelationBatchOfChunksSizeBytes": _NO_LIMIT,
}
_NOT_GIVEN: Any = object()


class LocalClient(adaptations.TakesPlans):
    is_closed = False
    _session_id = "local"

    def __init__(self, session: FrameSession) -> None:
        adaptations.install()
        self._session = session

    def schema(self, plan: plans.LogicalPlan) -> spark.StructType:
        session = self._session
        return schema_to_spark(session.backend.schema(session.describe(session.lower(plan))))

    def to_table(self, plan: plans.LogicalPlan, _: Any) -> tuple[pa.Table, Any, None]:
        if isinstance(plan, plans.ShowString):
            return pa.table({"text": [self._shown(plan)]}), None, None
        relation = self._session.lower(self._as_aggregate(plan))
        schema, rows = self._session.rows(relation, "An action such as collect or count")
        if held := [field.name for field in schema if t.VARIANT in t.nested_types(field.type)]:
            raise DefinitionError(
                f'Collecting the VARIANT in "{held[0]}" is not supported.\nSelect to_json of it.'
            )
        return _with_durations(rows), schema_to_spark(schema), None

    def to_table_as_iterator(self, plan: plans.LogicalPlan, _: Any) -> Iterator[Any]:
        rows, schema, _ = self.to_table(plan, None)
        return iter([schema, rows])

    def to_pandas(self, plan: plans.LogicalPlan, _: Any) -> tuple[Any, None]:
        rows, schema, _ = self.to_table(plan, None)
        frame = rows.to_pandas(date_as_object=True)
        zone = self._session.names.time_zone
        for position, field in enumerate(schema):
            convert = _create_converter_to_pandas(
                field.dataType, timezone=zone, struct_in_pandas="dict"
            )
            frame.isetitem(position, convert(frame.iloc[:, position]))
        return frame, None

    def execute_command(self, plan: plans.LogicalPlan, _: Any = None) -> tuple[None, Any, None]:
        session = self._session
        if isinstance(plan, plans.CreateView) and plan._child is not None:
            prefix = "global_temp." if plan._is_global else ""
            if not plan._replace and session.view((prefix + plan._name,)):
                raise DefinitionError(
                    f"The view {plan._name} exists already.\nUse createOrReplaceTempView.",
                    session.origin(),
                )
            session.create_view(prefix + plan._name, session.lower(plan._child))
        else:
            session.backend.write(session, plan, session.origin())
        return None, {}, None

    def register_udf(
        self,
        function: Any,
        return_type: Any,
        name: str,
        eval_type: int = 100,
        deterministic: bool = True,
    ) -> None:
        registered = UserFunction(name, function, return_type, eval_type, deterministic)
        self._session.functions[name.lower()] = registered

    def get_config_dict(self, *keys: str) -> dict[str, str | None]:
        return {key: self._session.conf.get(key, None) for key in keys}

    def get_configs(self, *keys: str) -> tuple[str | None, ...]:
        return tuple(self.get_config_dict(*keys).values())

    def _analyze(self, method: str, **given: Any) -> SimpleNamespace:
        from freshness_assets.dataframes.session import reads_stream

        match method:
            case "ddl_parse":
                return SimpleNamespace(parsed=to_spark(read_type(given["ddl_string"])))
            case "is_streaming":
                return SimpleNamespace(
                    is_streaming=reads_stream(self._session.lower(given["plan"]))
                )
        return self.__getattr__(method)

    def _shown(self, plan: Any) -> str:
        """The table that `show` prints."""
        frame = DataFrame(plan._child, self._session).limit(min(plan.num_rows + 1, 2**31 - 1))
        names = frame.columns
        numbered = frame.toDF(*(f"c{n}" for n in range(len(names))))
        rows = numbered.select(*(numbered[c].cast("string") for c in numbered.columns)).collect()
        more = f"only showing top {counted(plan.num_rows, 'row')}" * (len(rows) > plan.num_rows)
        rows = rows[: plan.num_rows]
        cells = [names, *(["NULL" if text is None else text for text in row] for row in rows)]
        if most := plan.truncate:
            cells = [[c if len(c) <= most else f"{c[: most - 3]}..." for c in row] for row in cells]
        if plan.vertical:
            width = max(map(len, cells[0]))
            records = (
                [
                    f"-RECORD {number}-",
                    *(f" {n:{width}} | {v}" for n, v in zip(cells[0], row, strict=True)),
                ]
                for number, row in enumerate(cells[1:])
            )
            return "\n".join([*(line for record in records for line in record), more])
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        pad = str.rjust if plan.truncate else str.ljust
        head, *body = ("|" + "|".join(map(pad, row, widths)) + "|" for row in cells)
        rule = "+" + "+".join("-" * width for width in widths) + "+"
        return "\n".join([rule, head, rule, *body, rule, more])

    def _as_aggregate(self, plan: Any) -> plans.LogicalPlan:
        """The statistics that `df.stat` computes at once."""
        frame: Any = plan._child and DataFrame(plan._child, self._session)
        match plan:
            case plans.StatCorr() | plans.StatCov():
                function = corr if isinstance(plan, plans.StatCorr) else covar_samp
                names = [plan._col1, plan._col2]
                return frame.fillna(0, names).agg(function(*names))._plan
            case plans.StatApproxQuantile():
                accuracy = lit(min(round(1 / (plan._relativeError or 1e-9)), 2**31 - 1))
                shares = [float(share) for share in plan._probabilities]
                each = (
                    percentile_approx(frame[c].cast("double"), shares, accuracy) for c in plan._cols
                )
                return frame.agg(array(*each))._plan
        return plan

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise DefinitionError(
            f'This needs "{name.strip("_")}" of a Spark server, which is not supported.',
            self._session.origin(),
        )


def _with_durations(rows: pa.Table) -> pa.Table:
    """PySpark takes an interval only as a length of time."""
    for position, column in enumerate(rows.schema):
        if column.type == pa.month_day_nano_interval():
            values = rows[position].to_pylist()
            if any(value and value.months for value in values):
                raise DefinitionError(
                    f'Collecting the interval of months in "{column.name}" is not supported.\n'
                    "Cast it to INT or STRING."
                )
            lengths = [v and timedelta(v.days, microseconds=v.nanoseconds // 1000) for v in values]
            rows = rows.set_column(position, column.name, pa.array(lengths, pa.duration("us")))
    return rows


class SessionConf:
    """`spark.conf`: the pipeline's configuration, and the project's parameters."""

    def __init__(self, session: FrameSession) -> None:
        self._session = session

    @property
    def getAll(self) -> dict[str, str]:
        names = self._session.names
        given = {key: str(value) for key, value in names.parameters.items()}
        return _DEFAULTS | given | {"spark.sql.session.timeZone": names.time_zone}

    def get(self, key: str, default: Any = _NOT_GIVEN, defaultValue: Any = _NOT_GIVEN) -> Any:
        value = self.getAll.get(key, defaultValue if default is _NOT_GIVEN else default)
        if value is _NOT_GIVEN:
            hint = did_you_mean(key, self._session.names.parameters)
            raise DefinitionError(
                f'The setting "{key}" has no value.'
                + (hint or "\nAdd it to the pipeline's configuration."),
                self._session.origin(),
            )
        return value

    def set(self, key: str, value: Any) -> None:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        self._session.names.review_setting(key, text, self._session.origin())
        self._session.names.parameters[key] = text

    def unset(self, key: str) -> None:
        self._session.names.parameters.pop(key, None)


class SessionCatalog:
    """`spark.catalog`."""

    def __init__(self, session: FrameSession) -> None:
        self._session = session

    def currentCatalog(self) -> str:
        return self._session.names.catalog

    def currentDatabase(self) -> str:
        return self._session.names.schema

    def setCurrentCatalog(self, catalogName: str) -> None:
        self._session.sql(f"USE CATALOG {catalogName}")

    def setCurrentDatabase(self, dbName: str) -> None:
        self._session.sql(f"USE SCHEMA {dbName}")

    def tableExists(self, tableName: str, dbName: str | None = None) -> bool:
        session, at = self._session, self._session.origin()
        parts = name_parts(f"{dbName}.{tableName}" if dbName else tableName, at)
        return bool(session.view(parts)) or session.backend.exists(session.names.name(parts, at))

    def dropTempView(self, viewName: str) -> bool:
        return self._session.views.pop(viewName.lower(), None) is not None

    def dropGlobalTempView(self, viewName: str) -> bool:
        return self.dropTempView(f"global_temp.{viewName}")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise DefinitionError(f"spark.catalog.{name} is not supported.", self._session.origin())
