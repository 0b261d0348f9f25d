"""Runs a view that is written as a Polars function."""

import traceback
from typing import Any
from uuid import uuid4

from freshness_assets.compiler.leaving import plain_rows
from freshness_assets.compiler.plan import Column, Node, Values
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.libraries import polars
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.tables import scan


def python_rows(dataset: Dataset, catalog: ProjectCatalog) -> Node:
    """The function's result, as a plan that is valid on the catalog's connection."""
    from freshness_assets.ingest.formats.parquet import spark_type

    assert dataset.python is not None
    connection = catalog.connection
    snapshots = [catalog.snapshot(name, dataset.origin) for name in dataset.python.inputs]
    selects = (plain_rows(scan.rows(connection, table), table.schema) for table in snapshots)
    tables = [connection.sql(select).to_arrow_table() for select in selects]
    result = _call(dataset, tables).to_arrow()
    name = f"frame_{uuid4().hex}"
    columns = tuple(
        Column(sql("c{}", n), field.name, spark_type(field.type))
        for n, field in enumerate(result.schema)
    )
    connection.register(name, result.rename_columns([column.id for column in columns]))
    values = joined(sql("{} AS {}", cast(c.id, c.type), c.id) for c in columns)
    return Values(columns, sql("SELECT {} FROM {}", values, identifier(name)))


def _call(dataset: Dataset, tables: list[Any]) -> "polars.DataFrame":
    assert dataset.python is not None
    function = dataset.python.function
    try:
        result = function(*map(polars.from_arrow, tables))
        if isinstance(result, polars.LazyFrame):
            result = result.collect()
    except (Exception, SystemExit, polars.exceptions.PanicException) as error:
        message = f"{function.__name__} raised {type(error).__name__}: {error}"
        raise FreshnessError(message, _where(dataset, error)) from error
    if not isinstance(result, polars.DataFrame) or not result.width:
        what = "no columns" if isinstance(result, polars.DataFrame) else type(result).__name__
        raise FreshnessError(
            f"{function.__name__} returned {what}.\nReturn a Polars DataFrame or LazyFrame.",
            dataset.origin,
        )
    return result


def _where(dataset: Dataset, error: BaseException) -> SourceLocation:
    """The last line of the view's own file that the error passed through."""
    file = dataset.origin.file
    steps = traceback.extract_tb(error.__traceback__)
    lines = [step.lineno for step in steps if step.filename.replace("\\", "/").endswith(file)]
    return SourceLocation(file, lines[-1]) if lines and lines[-1] else dataset.origin
