"""The `system.*` tables, with Databricks' column names, over the event log and the graph."""

from collections.abc import Callable

from freshness_assets.commands.results import Result
from freshness_assets.commands.system_tables import access, events, lakeflow
from freshness_assets.definitions.graph import Graph

SYSTEM_TABLES: dict[str, Callable[[Graph], Result]] = {
    "system.access.column_lineage": access.column_lineage,
    "system.access.table_lineage": access.table_lineage,
    "system.freshness.expectations": events.expectations,
    "system.freshness.refreshes": events.refreshes,
    "system.lakeflow.job_run_timeline": lakeflow.job_run_timeline,
    "system.lakeflow.job_task_run_timeline": lakeflow.job_task_run_timeline,
    "system.lakeflow.jobs": lakeflow.jobs,
    "system.lakeflow.pipeline_update_timeline": lakeflow.pipeline_update_timeline,
    "system.lakeflow.pipelines": lakeflow.pipelines,
}
