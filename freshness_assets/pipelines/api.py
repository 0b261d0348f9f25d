"""The module that a pipeline imports as `dlt`, or as `pyspark.pipelines`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, NoReturn

from freshness_assets.definitions.datasets import Kind
from freshness_assets.pipelines.declarations import (
    DatasetDeclaration,
    Declaration,
    Decorated,
    FlowDeclaration,
    SinkDeclaration,
    WrittenExpectation,
)
from freshness_assets.pipelines.program import current_program
from freshness_assets.problems import DefinitionError, did_you_mean

__all__ = [
    *("table", "materialized_view", "view", "temporary_view", "create_streaming_table"),
    *("expect", "expect_or_drop", "expect_or_fail"),
    *("expect_all", "expect_all_or_drop", "expect_all_or_fail"),
    *("append_flow", "update_flow", "create_auto_cdc_flow", "create_auto_cdc_from_snapshot_flow"),
    *("apply_changes", "apply_changes_from_snapshot", "create_sink", "foreach_batch_sink"),
    *("read", "read_stream", "readStream", "create_table", "create_view"),
    *("create_streaming_live_table", "create_target_table"),
]

Decorator = Callable[[Any], Decorated]
Action = Literal["warn", "drop", "fail"]

_TABLE_OPTIONS = (
    *("comment", "table_properties", "partition_cols", "cluster_by", "cluster_by_auto"),
    *("schema", "path", "format", "row_filter", "refresh_policy", "private", "temporary"),
)
_CDC_OPTIONS = ("track_history_column_list", "track_history_except_column_list")
_FEED_OPTIONS = (
    *("ignore_null_updates", "apply_as_deletes", "apply_as_truncates"),
    *("column_list", "except_column_list"),
)


def table(query_function: Any = None, name: str | None = None, **options: Any) -> Any:
    """A streaming table if the function gives a stream, and else a materialized view."""
    return _dataset(None, query_function, name, options)


def materialized_view(query_function: Any = None, name: str | None = None, **options: Any) -> Any:
    return _dataset(Kind.MATERIALIZED_VIEW, query_function, name, options)


def temporary_view(query_function: Any = None, name: str | None = None, **options: Any) -> Any:
    return _dataset(Kind.VIEW, query_function, name, options)


def create_streaming_table(
    name: str,
    comment: str | None = None,
    *,
    expect_all: Mapping[str, Any] | None = None,
    expect_all_or_drop: Mapping[str, Any] | None = None,
    expect_all_or_fail: Mapping[str, Any] | None = None,
    **options: Any,
) -> None:
    rules = [
        *_expectations(expect_all or {}, "warn"),
        *_expectations(expect_all_or_drop or {}, "drop"),
        *_expectations(expect_all_or_fail or {}, "fail"),
    ]
    given = _dataset_options(Kind.STREAMING_TABLE, {"comment": comment, **options})
    current_program().declare(DatasetDeclaration, name, expectations=rules, **given)


def expect(name: str, inv: Any) -> Decorator:
    return _expecting({name: inv}, "warn")


def expect_or_drop(name: str, inv: Any) -> Decorator:
    return _expecting({name: inv}, "drop")


def expect_or_fail(name: str, inv: Any) -> Decorator:
    return _expecting({name: inv}, "fail")


def expect_all(expectations: Mapping[str, Any]) -> Decorator:
    return _expecting(expectations, "warn")


def expect_all_or_drop(expectations: Mapping[str, Any]) -> Decorator:
    return _expecting(expectations, "drop")


def expect_all_or_fail(expectations: Mapping[str, Any]) -> Decorator:
    return _expecting(expectations, "fail")


def append_flow(
    target: str,
    name: str | None = None,
    once: bool = False,
    spark_conf: Mapping[str, Any] | None = None,
    comment: str | None = None,
) -> Decorator:
    return _declaring(FlowDeclaration, name, target=target, once=once, spark_conf=spark_conf)


def update_flow(
    target: str,
    name: str | None = None,
    spark_conf: Mapping[str, Any] | None = None,
    comment: str | None = None,
) -> Decorator:
    """Gives a sink the rows that each batch adds or changes."""
    return _declaring(FlowDeclaration, name, target=target, updates=True, spark_conf=spark_conf)


def create_auto_cdc_flow(
    target: str,
    source: str,
    keys: list[Any],
    sequence_by: Any,
    *,
    stored_as_scd_type: int | str | None = None,
    name: str | None = None,
    flow_name: str | None = None,
    once: bool = False,
    **options: Any,
) -> None:
    cdc = _known(options, (*_CDC_OPTIONS, *_FEED_OPTIONS))
    cdc |= {"source": source, "keys": keys, "sequence_by": sequence_by, "type": stored_as_scd_type}
    name = name or flow_name or ""
    current_program().declare(FlowDeclaration, name, target=target, once=once, cdc=cdc)


def create_auto_cdc_from_snapshot_flow(
    target: str,
    source: str | Callable[..., Any] | None = None,
    keys: list[Any] | None = None,
    stored_as_scd_type: int | str | None = None,
    *,
    snapshot_and_version: Callable[..., Any] | None = None,
    **options: Any,
) -> None:
    cdc = _known(options, _CDC_OPTIONS)
    cdc |= {"source": source or snapshot_and_version, "keys": keys, "type": stored_as_scd_type}
    current_program().declare(FlowDeclaration, "", target=target, cdc=cdc, from_snapshots=True)


def create_sink(name: str, format: str, options: Mapping[str, Any] | None = None) -> None:
    current_program().declare(SinkDeclaration, name, options={**(options or {}), "format": format})


def foreach_batch_sink(function: Any = None, *, name: str | None = None) -> Any:
    if callable(function):
        return _declaring(SinkDeclaration, name)(function)
    return _declaring(SinkDeclaration, name or function)


def read(name: str) -> Any:
    return current_program().spark.read.table(_live(name))


def read_stream(name: str) -> Any:
    return current_program().spark.readStream.table(_live(name))


# The names that Delta Live Tables gave them.
view = create_view = temporary_view
create_table = table
create_streaming_live_table = create_target_table = create_streaming_table
apply_changes = create_auto_cdc_flow
apply_changes_from_snapshot = create_auto_cdc_from_snapshot_flow
readStream = read_stream


def __getattr__(name: str) -> NoReturn:
    if name.startswith("_"):
        raise AttributeError(name)
    hint = did_you_mean(name, __all__)
    raise DefinitionError(f"The pipeline API's {name} is not supported.{hint}")


def _live(name: str) -> str:
    """A bare name means the pipeline's own dataset, whichever schema that is in."""
    return name if "." in name else f"live.{name}"


def _dataset(kind: Kind | None, function: Any, name: str | None, options: dict[str, Any]) -> Any:
    if isinstance(function, str):
        function, name = None, function
    decorator = _declaring(DatasetDeclaration, name, **_dataset_options(kind, options))
    return decorator if function is None else decorator(function)


def _dataset_options(kind: Kind | None, options: dict[str, Any]) -> dict[str, Any]:
    given = _known(
        options, ("spark_conf", *(("comment",) if kind is Kind.VIEW else _TABLE_OPTIONS))
    )
    private = kind is Kind.VIEW or bool(given.get("private") or given.get("temporary"))
    return {
        "kind": kind,
        "private": private,
        "spark_conf": given.get("spark_conf"),
        "options": given,
    }


def _known(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if value is not None}
    for key in given.keys() - names:
        raise DefinitionError(
            f"The argument {key} is not supported here.{did_you_mean(key, names)}"
        )
    return given


def _declaring(kind: type[Declaration], name: str | None, /, **fields: Any) -> Decorator:
    def decorate(function: Any) -> Decorated:
        inner = _decorated(function)
        declaration = current_program().declare(
            kind,
            name or inner.__name__,
            function=inner.__wrapped__,
            expectations=list(inner.expectations),
            **fields,
        )
        return Decorated(inner.__wrapped__, declaration=declaration)

    return decorate


def _expecting(conditions: Mapping[str, Any], action: Action) -> Decorator:
    rules = _expectations(conditions, action)

    def decorate(function: Any) -> Decorated:
        inner = _decorated(function)
        if inner.declaration:
            inner.declaration.expectations[:0] = rules
            return inner
        return replace(inner, expectations=(*rules, *inner.expectations))

    return decorate


def _expectations(conditions: Mapping[str, Any], action: Action) -> list[WrittenExpectation]:
    if not isinstance(conditions, Mapping):
        raise DefinitionError("Expectations are given as a dict from names to conditions.")
    at = current_program().spark.origin()
    return [WrittenExpectation(str(name), rule, action, at) for name, rule in conditions.items()]


def _decorated(function: Any) -> Decorated:
    if not callable(function):
        raise DefinitionError("This decorator takes a function.\nPut it above a `def`.")
    return function if isinstance(function, Decorated) else Decorated(function)
