"""EXPLAIN: how a materialized view, defined or not, would be refreshed."""

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.datasets import Dataset, Kind
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.alterations import kind_in_words
from freshness_assets.loading.ddl.datasets import read_dataset, read_dataset_head
from freshness_assets.problems import DefinitionError
from freshness_assets.refresh.connection import explaining_errors


def run_explain(cursor: Cursor, context: ScriptContext) -> Result:
    from freshness_assets.refresh.views.explain import explain

    cursor.expect("EXPLAIN")
    cursor.accept("EXTENDED", "FORMATTED", "COST")
    graph, dataset = context.graph, _read_subject(cursor, context)
    if dataset.kind is not Kind.MATERIALIZED_VIEW:
        raise DefinitionError(
            f"EXPLAIN is for materialized views, and this is a {kind_in_words(dataset.kind)}.\n"
            "`freshness explain NAME` takes any dataset of the project.",
            dataset.origin,
        )
    with explaining_errors(dataset.origin):
        plan = explain(graph, dataset, QueryCatalog(graph))
    return tabulate("plan STRING", [(str(plan),)])


def _read_subject(cursor: Cursor, context: ScriptContext) -> Dataset:
    session, origin = context.session, cursor.origin
    if cursor.at("CREATE"):
        return read_dataset(cursor, session, read_dataset_head(cursor, session), cursor.text)
    if cursor.accept("REFRESH MATERIALIZED VIEW", "MATERIALIZED VIEW"):
        name = session.read_name(cursor)
        cursor.finish()
        if name not in context.project.datasets:
            raise cursor.error(f"The project has no dataset {name}, or its definition is broken.")
        return context.project.datasets[name]
    query = session.query(*cursor.rest("a query, or CREATE MATERIALIZED VIEW"))
    return Dataset(
        TableName("system", "session", "query"), Kind.MATERIALIZED_VIEW, origin, query=query
    )
