"""Vets a task's CREATE of a dataset, a flow or a function, which here changes no file."""

from dataclasses import replace

from freshness_assets.commands.context import TEMPORARY, ScriptContext
from freshness_assets.commands.edits.create import require_lasting
from freshness_assets.commands.vetting.creations import Creations
from freshness_assets.commands.vetting.sandbox import EmptyWarehouse
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import reachable
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.check import check_dataset
from freshness_assets.loading.ddl import datasets, flows, functions
from freshness_assets.loading.rules import review
from freshness_assets.problems import DefinitionError


def vet_dataset(
    cursor: Cursor, context: ScriptContext, made: Creations, warehouse: EmptyWarehouse
) -> None:
    session = context.session
    head = datasets.read_dataset_head(cursor, session)
    dataset = datasets.read_dataset(cursor, session, head, cursor.text)
    is_temporary = dataset.private and not dataset.stored
    if is_temporary:
        dataset = replace(dataset, name=TableName(*TEMPORARY, dataset.name.table))
    else:
        require_lasting((*dataset.queries, *dataset.expressions), None)
    known = context.graph.datasets
    if head.if_not_exists and dataset.name in known:
        return
    above = reachable(dataset.reads, lambda name: known[name].reads if name in known else ())
    if dataset.name in {*dataset.reads, *above}:
        raise DefinitionError(f"{dataset.name.table} would read itself.", dataset.origin)
    if is_temporary:
        session.views[dataset.name] = dataset
    else:
        made.datasets[dataset.name] = dataset
        made.statements["dataset", dataset.name] = _as_a_file(cursor, context)
        warehouse.forget(dataset.name)
    _require_sound(dataset, context, warehouse)


def vet_flow(
    cursor: Cursor, context: ScriptContext, made: Creations, warehouse: EmptyWarehouse
) -> None:
    head = flows.read_flow_head(cursor, context.session)
    flow = flows.read_flow(cursor, context.session, head)
    if table := context.graph.datasets.get(head.target):
        others = (other for other in table.flows if other.name != flow.name)
        table = made.datasets[table.name] = replace(table, flows=(*others, flow))
        if ("dataset", table.name) in made.statements:
            made.statements["dataset", table.name] += _as_a_file(cursor, context)
        warehouse.forget(table.name)
        _require_sound(table, context, warehouse)


def vet_function(
    cursor: Cursor, context: ScriptContext, made: Creations, warehouse: EmptyWarehouse
) -> None:
    origin = cursor.origin
    name, is_temporary = functions.read_function_head(cursor, context.session)
    function = functions.read_function(cursor, context.session, name, origin)
    name = TableName(*TEMPORARY, name.table) if is_temporary else name
    if name in function.body.functions.values():
        raise DefinitionError(f"{name.table} cannot call itself.", origin)
    if is_temporary:
        context.functions[name] = replace(function, name=name)
    else:
        require_lasting((function.body,), origin)
        made.functions[name] = function
        made.statements["function", name] = _as_a_file(cursor, context)


def _require_sound(dataset: Dataset, context: ScriptContext, warehouse: EmptyWarehouse) -> None:
    context.project = warehouse.graph
    catalog = warehouse.catalog(context.graph)
    for problem in (*review(dataset, catalog.graph), *check_dataset(catalog, dataset)):
        if problem.severity == "error":
            raise DefinitionError(problem.message, problem.origin)


def _as_a_file(cursor: Cursor, context: ScriptContext) -> str:
    catalog, schema = quote_name(context.session.catalog), quote_name(context.session.schema)
    return f"USE CATALOG {catalog};\nUSE SCHEMA {schema};\n{cursor.text}\n;\n"
