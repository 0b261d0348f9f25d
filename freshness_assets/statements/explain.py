"""EXPLAIN: how a materialized view, defined or not, would be refreshed."""

from dataclasses import replace

from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.names import TableName
from freshness_assets.sql.cursor import Cursor
from freshness_assets.sql.datasets import read_dataset, read_dataset_head
from freshness_assets.statements.context import Context
from freshness_assets.statements.results import Result, tabulate


def run_explain(cursor: Cursor, context: Context) -> Result:
    from freshness_assets.refresh.views.explain import explain

    cursor.expect("EXPLAIN")
    cursor.accept("EXTENDED", "FORMATTED", "COST")
    graph, dataset = context.graph, _read_subject(cursor, context)
    graph = replace(graph, datasets={**graph.datasets, dataset.name: dataset})
    if dataset.name in graph.upstream([dataset.name]):
        raise cursor.error(f"{dataset.name} would read itself.")
    return tabulate("plan STRING", [(str(explain(graph, dataset)),)])


def _read_subject(cursor: Cursor, context: Context) -> Dataset:
    session, origin = context.session, cursor.origin
    if cursor.at("CREATE"):
        return read_dataset(cursor, session, read_dataset_head(cursor, session), cursor.text)
    if cursor.accept("REFRESH MATERIALIZED VIEW", "REFRESH STREAMING TABLE", "MATERIALIZED VIEW"):
        name = session.read_name(cursor)
        cursor.finish()
        if name not in context.project.datasets:
            raise cursor.error(f"The project has no dataset {name}, or its definition is broken.")
        return context.project.datasets[name]
    query = session.query(*cursor.rest("a query, or CREATE MATERIALIZED VIEW"))
    return Dataset(
        TableName("system", "session", "query"), Kind.MATERIALIZED_VIEW, origin, query=query
    )
