"""Recomputes a view on its engine. The files that it wrote are committed as they are, if they can.

They are written again here only to drop rows, to partition, or to fit a column list.
"""

from dataclasses import replace

from freshness_assets.compiler.analysis import analyze
from freshness_assets.compiler.plan import Column, Node, Values
from freshness_assets.compiler.render import render
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.duck.text import identifier, joined, sql
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt, Write
from freshness_assets.refresh.incremental.workspace import Workspace
from freshness_assets.refresh.planning import ViewPlan, plan_rows
from freshness_assets.refresh.remote.spark_connect import write_result
from freshness_assets.refresh.views.overwrite import replace_rows, write_rows
from freshness_assets.tables.adoption import adopt, adopted_rows
from freshness_assets.tables.snapshot import DataFile
from freshness_assets.tables.warehouse import Warehouse


def compute_on_engine(attempt: RefreshAttempt, plan: ViewPlan, work: Workspace) -> Write:
    assert attempt.dataset.query
    columns = analyze(attempt.dataset.query, attempt.catalog).columns
    schema = tuple(Field(column.name, column.type) for column in columns)
    fits = schema == plan.schema and not plan.partition_columns
    stored = schema if fits else tuple(replace(f, name=f"c{n}") for n, f in enumerate(schema))
    folder, kept = f"engine-{attempt.token}", False
    try:
        write_result(attempt, stored, attempt.location / folder)
        _require_same_sources(attempt)
        files = adopt(attempt.connection, attempt.location, folder, stored)
        shaped = plan_rows(_rows(attempt, files, stored, schema), attempt.dataset, attempt.catalog)
        rows = render(shaped.node, attempt.catalog.rows)
        checked = shaped.checks.apply(attempt, rows)
        if not fits or any(count.action == "drop" and count.failed for count in checked.counts):
            passing = sql("SELECT * FROM ({}) WHERE {}", rows, shaped.checks.kept)
            files = write_rows(attempt, shaped, passing, sort=False)
        write = replace_rows(attempt, plan, work, files, checked)
        kept = any(file.path.startswith(folder) for file in write.added)
        return write
    finally:
        if not kept:
            (attempt.location / folder).delete_tree()


def _rows(
    attempt: RefreshAttempt, files: tuple[DataFile, ...], stored: Schema, schema: Schema
) -> Node:
    columns = tuple(Column(sql("c{}", n), f.name, f.type) for n, f in enumerate(schema))
    pairs = zip(stored, columns, strict=True)
    values = joined(sql("{} AS {}", identifier(field.name), column.id) for field, column in pairs)
    rows = adopted_rows(attempt.connection, attempt.location, files, stored)
    return Values(columns, sql("SELECT {} FROM ({})", values, rows))


def _require_same_sources(attempt: RefreshAttempt) -> None:
    """The engine knows a table by path and version, which a recreated one may have too."""
    for name, pinned in attempt.sources.items():
        latest = Warehouse.of(attempt.settings).latest(name)
        if latest is None or latest.id != pinned.id:
            raise FreshnessError(
                f"{name} was dropped while the engine read it.\nRefresh again.",
                attempt.dataset.origin,
            )
