"""Every change that is made to pyspark-client's classes. Other sessions' frames work as before."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from pyspark.sql.connect import functions, plan
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.expressions import Expression
from pyspark.sql.connect.group import GroupedData

from freshness_assets.dataframes.origins import caller

_COMMANDS = (plan.CreateView, plan.WriteOperation, plan.WriteOperationV2, plan.WriteStreamOperation)
_CACHING = ("persist", "unpersist", "checkpoint", "localCheckpoint")


class TakesPlans:
    """A client that is given the plan objects themselves."""


@cache
def install() -> None:
    for made in (plan.LogicalPlan, Expression):
        _wrap(made, "__init__", _noting_place)
    _wrap(plan.LogicalPlan, "to_proto", _unsent)
    for command in _COMMANDS:
        _wrap(command, "command", _unsent)
    for method in _CACHING:
        _wrap(DataFrame, method, _ours(lambda frame, *_, **__: frame))
    _wrap(DataFrame, "isEmpty", _ours(lambda frame: frame.limit(1).count() == 0))
    _wrap(DataFrame, "fillna", _noting_mapping)
    for method in ("fillna", "dropna", "replace"):
        _wrap(DataFrame, method, _of_no_columns)
    _wrap(GroupedData, "_numeric_agg", _of_named_columns)


def _wrap(owner: type, name: str, replacement: Callable[..., Any]) -> None:
    """The replacement is given the library's own method first."""
    own = getattr(owner, name)
    setattr(owner, name, wraps(own)(lambda *given, **named: replacement(own, *given, **named)))


def _noting_place(own: Any, made: Any, *given: Any, **named: Any) -> None:
    own(made, *given, **named)
    made.place = caller()


def _unsent(own: Any, made: Any, session: Any, *given: Any, **named: Any) -> Any:
    return made if isinstance(session, TakesPlans) else own(made, session, *given, **named)


def _ours(replacement: Callable[..., Any]) -> Callable[..., Any]:
    def method(own: Any, frame: DataFrame, *given: Any, **named: Any) -> Any:
        chosen = replacement if isinstance(frame.sparkSession.client, TakesPlans) else own
        return chosen(frame, *given, **named)

    return method


def _noting_mapping(own: Any, frame: DataFrame, value: Any, subset: Any = None) -> Any:
    """The plan does not tell a mapping of one column, which casts, from a subset of one."""
    filled = own(frame, value, subset)
    filled._plan.by_name = isinstance(value, dict)
    return filled


def _of_no_columns(own: Any, frame: DataFrame, *given: Any, **named: Any) -> Any:
    """The plan does not tell an empty subset, which changes nothing, from none, which means all."""
    changed = own(frame, *given, **named)
    subset = inspect.signature(own).bind(frame, *given, **named).arguments.get("subset")
    is_empty = subset in ([], ()) and not changed._plan.cols
    return frame if is_empty and isinstance(frame.sparkSession.client, TakesPlans) else changed


def _of_named_columns(own: Any, groups: GroupedData, function: str, names: list[str]) -> Any:
    """`sum("a")` need not wait for the schema."""
    if not names or not isinstance(groups._df.sparkSession.client, TakesPlans):
        return own(groups, function, names)
    return groups.agg(*map(getattr(functions, function), names))
