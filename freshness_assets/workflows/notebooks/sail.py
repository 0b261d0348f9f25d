"""The steps of a task's frames that Sail computes, because the project's engine lacks them.

Which they are follows from the step alone, and never from an error. Its input is stored in
scratch for Sail, and its result comes back as a frame of the task's own session.
"""

import atexit
import os
import re
from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from itertools import chain
from typing import Any

from pyspark.sql.connect import plan as plans
from pyspark.sql.connect.column import Column
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.expressions import Expression, SQLExpression, UnresolvedFunction

from freshness_assets.dataframes.calls import LARGEST_CHOSEN_SEED
from freshness_assets.dataframes.session import reads_stream
from freshness_assets.refresh.remote.spark_connect import connect

_STEPS = (
    *(plans.StatDescribe, plans.StatSummary, plans.StatFreqItems, plans.StatSampleBy),
    *(plans.Transpose, plans.CoGroupMap, plans.CommonInlineUserDefinedTableFunction),
)
_FUNCTIONS = re.compile(
    r"\b((try_)?aes_(en|de)crypt|(hll|bitmap|st|tuple)_\w+|histogram_numeric|count_min_sketch"
    r"|product|sentences|spark_partition_id|version)\(",
    re.IGNORECASE,
)
_STRINGS = re.compile(r"'[^']*'")
_INPUTS = ("_child", "_other")

Store = Callable[[Any], tuple[str, list[str]]]


def is_needed_for(plan: Any, session: Any) -> bool:
    """A stream's rows cannot be handed over, so the project's engine refuses such a step."""
    is_seeded = isinstance(plan, plans.Sample) and (
        plan.deterministic_order or plan.with_replacement or plan.seed <= LARGEST_CHOSEN_SEED
    )
    if called := set(map(str.lower, _functions_of_sail(plan))):
        own = session.project_spark.task_sql.executor.graph.functions
        called -= {*session.functions, *(name.table for name in own)}
    if not (is_seeded or called or isinstance(plan, _STEPS)):
        return False
    return plan._child is None or not reads_stream(session.lower(plan._child))


def computed(plan: Any, session: Any, store: Store) -> DataFrame:
    sail, sent = _start(session.names.time_zone), copy(plan)
    for member in _INPUTS:
        if (given := getattr(plan, member, None)) is not None:
            frame = DataFrame(given, session)
            folder, columns = store(frame)
            read = sail.read.format("delta").load(folder).selectExpr(*columns).toDF(*frame.columns)
            read._plan._root_plan_id = given._plan_id
            setattr(sent, member, read._plan)
    result = DataFrame(sent, sail)
    return session.createDataFrame(result.toArrow(), result.schema)


def _functions_of_sail(node: Any) -> Iterator[str]:
    """Those that one step's own expressions call."""
    match node:
        case list() | tuple():
            yield from chain.from_iterable(map(_functions_of_sail, node))
        case Column():
            yield from _functions_of_sail(node._expr)
        case SQLExpression():
            yield from (call[1] for call in _FUNCTIONS.finditer(_STRINGS.sub("", node._expr)))
        case UnresolvedFunction() if _FUNCTIONS.match(f"{node._name}("):
            yield node._name
        case (
            Expression()
            | plans.Project()
            | plans.WithColumns()
            | plans.Filter()
            | plans.Aggregate()
        ):
            parts = [v for v in vars(node).values() if not isinstance(v, plans.LogicalPlan)]
            yield from _functions_of_sail(parts)


@cache
def _start(time_zone: str) -> Any:
    os.environ.setdefault("RUST_LOG", "error")
    from pysail.spark import SparkConnectServer

    server = SparkConnectServer("127.0.0.1", 0)
    server.start()
    atexit.register(server.stop)
    host, port = server.listening_address or ("", 0)
    return connect(f"sc://{host}:{port}", time_zone)
