"""Reading a materialized view that is written as a Polars function."""

import inspect
from contextlib import suppress
from datetime import timedelta

from freshness_assets.definitions.datasets import Dataset, Expectation, Kind, PythonBody
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.definitions.triggers import DatasetTrigger, OnUpdate
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.loading.bundle.triggers import read_cron, read_periodic
from freshness_assets.loading.python.declarations import DeclaredExpectation, DeclaredView
from freshness_assets.problems import DefinitionError, SourceLocation

EXPECTATIONS_ATTRIBUTE = "_freshness_expectations"


def read_view(reading: BundleReader, view: DeclaredView, code_digest: str) -> Dataset:
    settings, options, function = reading.settings, view.options, view.function
    if not inspect.isfunction(function):
        raise options.error("materialized_view takes a function.\nPut it above a `def`.")
    name, *inputs = (
        TableName.parse(text, settings.catalog, settings.schema, options.origin)
        for text in (options["name"].text(function.__name__), *options["inputs"].texts())
    )
    try:
        inspect.signature(function).bind(*inputs)
    except TypeError:
        raise options.error(
            f"{function.__name__} should take one frame for each of its {len(inputs)} inputs.\n"
            "Make its parameters match `inputs`."
        ) from None
    reading.extension(
        f"{name} is a Polars function, which Databricks cannot run.\nWrite it in SQL.",
        options.origin,
    )
    text = ""
    with suppress(OSError, SyntaxError, UnicodeError):
        text = inspect.getsource(function)
    return Dataset(
        name,
        Kind.MATERIALIZED_VIEW,
        options.origin,
        statement=text,
        python=PythonBody(function, tuple(inputs), text, f"{function.__qualname__}:{code_digest}"),
        expectations=_expectations(getattr(function, EXPECTATIONS_ATTRIBUTE, ())),
        comment=options["comment"].text() or None,
        partitioned_by=options["partition_cols"].texts(),
        trigger=_trigger(reading, options["trigger"]),
        target_lag=timedelta(seconds=options["target_lag"].integer()) or None,
        max_age=timedelta(seconds=options["max_age"].integer()) or None,
    )


def _trigger(reading: BundleReader, node: ConfigNode) -> DatasetTrigger | None:
    if not node:
        return None
    if node["quartz_cron_expression"]:
        return read_cron(reading, node.only(("quartz_cron_expression", "timezone_id")))
    if node["interval"]:
        return read_periodic(reading, node)
    throttle = node.only(("at_most_every",))["at_most_every"]
    if throttle:
        return OnUpdate(timedelta(seconds=throttle.integer()), node.origin)
    return OnUpdate(reading.settings.default_at_most_every, node.origin)


def _expectations(declared: tuple[DeclaredExpectation, ...]) -> tuple[Expectation, ...]:
    found: dict[str, Expectation] = {}
    for rule in declared:
        if rule.name.lower() in found:
            raise DefinitionError(
                f'The view has two expectations called "{rule.name}".\nRename one.', rule.origin
            )
        found[rule.name.lower()] = Expectation(
            rule.name, _condition(rule), rule.action, rule.origin
        )
    return tuple(found.values())


def _condition(rule: DeclaredExpectation) -> Query:
    from freshness_assets.compiler.references import describe_expression

    def refuse_table(parts: tuple[str, ...], origin: SourceLocation) -> TableName:
        raise DefinitionError(
            f'The expectation "{rule.name}" reads a table.\nJoin it in the view instead.', origin
        )

    return describe_expression(rule.condition, rule.origin, refuse_table, lambda *_: None)
