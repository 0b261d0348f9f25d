"""CREATE of a dataset, a flow or a function."""

from dataclasses import replace
from itertools import count

from freshness_assets.commands.context import TEMPORARY, ScriptContext
from freshness_assets.commands.edits.drafts import Draft, editing
from freshness_assets.commands.edits.splices import Splice, following, removing, replacing
from freshness_assets.commands.refresh import refresh_now
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.check import check_dataset
from freshness_assets.loading.ddl import datasets, flows, functions
from freshness_assets.loading.ddl.alterations import kind_in_words
from freshness_assets.loading.project import Loaded
from freshness_assets.problems import DefinitionError, FreshnessError, SourceLocation
from freshness_assets.refresh.record import APP_ID
from freshness_assets.refresh.schemas import InferredCatalog


def edited(action: str, name: TableName, files: list[str]) -> Result:
    rows = [(action, str(name), file) for file in files]
    return tabulate("action STRING, name STRING, file STRING", rows)


def create_dataset(cursor: Cursor, context: ScriptContext) -> Result:
    session = context.session
    head = datasets.read_dataset_head(cursor, session)
    dataset = datasets.read_dataset(cursor, session, head, cursor.text)
    if dataset.private and not dataset.stored:
        return _create_temporary_view(dataset, context)
    with editing(context) as draft:
        existing = draft.entries(head.name, "dataset")
        if existing and head.if_not_exists:
            return edited("kept", head.name, [existing[0].statement.origin.file])
        _require_replaceable(head, draft)
        draft.require_own_table(head.name)
        splices = _placed(draft, head.name, "dataset", cursor.text)
        for entry in draft.entries(head.name, "alteration"):
            splices += removing(entry.statement, draft.text(entry.statement.origin.file))
        after = _tried(draft, splices, head.name, (*dataset.queries, *dataset.expressions))
        files = draft.save(splices, after)
    _build(context, head.name, files[0], head.origin)
    return edited("replaced" if existing else "created", head.name, files)


def create_flow(cursor: Cursor, context: ScriptContext) -> Result:
    """It goes after its table's definition, or in the place of the flow of that name."""
    head = flows.read_flow_head(cursor, context.session)
    flow = flows.read_flow(cursor, context.session, head)
    with editing(context) as draft:
        entries = draft.entries(head.target, "dataset", "flow")
        if not entries:
            message = f"{head.target} is not defined.\nDeclare it with CREATE STREAMING TABLE."
            raise DefinitionError(message, head.origin)
        draft.require_own_table(head.target)
        same = [
            e
            for e in entries
            if getattr(getattr(e.content, "flow", None), "name", None) == flow.name
        ]
        last = entries[-1].statement
        splices = following(last, draft.text(last.origin.file), cursor.text)
        if same:
            splices = [replacing(same[0].statement, cursor.text)]
        files = draft.save(splices, _tried(draft, splices, head.target, (flow.query,)))
    _build(context, head.target, files[0], head.origin)
    return edited("replaced flow" if same else "created flow", head.target, files)


def create_function(cursor: Cursor, context: ScriptContext) -> Result:
    origin, replaces = cursor.origin, cursor.at("CREATE OR")
    name, temporary = functions.read_function_head(cursor, context.session)
    keeps = cursor.text[: cursor.peek().start].upper().split().count("EXISTS")
    function = functions.read_function(cursor, context.session, name, origin)
    if temporary:
        name = TableName(*TEMPORARY, name.table)
        if name in function.body.functions.values():
            raise DefinitionError(f"{name.table} cannot call itself.", origin)
        context.functions[name] = replace(function, name=name)
        return Result()
    with editing(context) as draft:
        existing = draft.entries(name, "function")
        if existing and keeps:
            return edited("kept", name, [existing[0].statement.origin.file])
        if existing and not replaces:
            raise _exists(name, existing[0].statement.origin, origin)
        require_lasting((function.body,), origin)
        splices = _placed(draft, name, "function", cursor.text)
        after = draft.attempt(splices)
        saved = after.graph.functions.get(name)
        _require_same_meaning((function.body,), (saved.body,) if saved else None, splices[0].file)
        return edited("replaced" if existing else "created", name, draft.save(splices, after))


def _create_temporary_view(view: Dataset, context: ScriptContext) -> Result:
    """It lasts for the script, so no file is written."""
    name = TableName(*TEMPORARY, view.name.table)
    graph = context.graph
    below = {
        v.name for read in view.reads if read in graph.datasets for v in graph.inputs(read).views
    }
    if name in below.union(view.reads):
        raise DefinitionError(f"The view {name.table} would read itself.", view.origin)
    context.session.views[name] = replace(view, name=name)
    return Result()


def _exists(name: TableName, at: SourceLocation, origin: SourceLocation) -> DefinitionError:
    return DefinitionError(f"{name} is already defined at {at}.\nWrite CREATE OR REPLACE.", origin)


def _require_replaceable(head: datasets.DatasetHead, draft: Draft) -> None:
    old = draft.before.parsed.get(head.name)
    entries = draft.entries(head.name, "dataset")
    if entries and not head.replaces:
        raise _exists(head.name, entries[0].statement.origin, head.origin)
    if old and old.kind is not head.kind:
        message = f"{head.name} is a {kind_in_words(old.kind)}.\nDROP it first."
        raise DefinitionError(message, head.origin)
    table = None if entries else draft.context.warehouse.own(head.name)
    if table and APP_ID not in table.transactions:
        raise DefinitionError(
            f"{head.name} is a table that something else writes.\n"
            "Choose another name, or DROP TABLE first.",
            head.origin,
        )


def _placed(draft: Draft, name: TableName, role: str, text: str) -> list[Splice]:
    """In the place of the statement that it replaces, or else in a new file."""
    if existing := draft.entries(name, role):
        return [replacing(existing[0].statement, text)]
    settings, session = draft.before.graph.settings, draft.context.session
    if (session.catalog, session.schema) != (settings.catalog, settings.schema):
        catalog, schema = quote_name(session.catalog), quote_name(session.schema)
        text = f"USE CATALOG {catalog};\nUSE SCHEMA {schema};\n\n{text}"
    files = (f"{draft.new_files_folder}/{str(name)[:200]}{f'-{n}' * (n > 1)}.sql" for n in count(1))
    file = next(file for file in files if not (settings.root / file).exists())
    return [Splice(file, 0, 0, text + ";\n")]


def _tried(
    draft: Draft, splices: list[Splice], name: TableName, queries: tuple[Query, ...]
) -> Loaded:
    require_lasting(queries, None)
    after = draft.attempt(splices)
    saved = after.parsed.get(name)
    _require_same_meaning(
        queries, (*saved.queries, *saved.expressions) if saved else None, splices[0].file
    )
    if name in after.graph.datasets:
        for problem in check_dataset(InferredCatalog(after.graph), after.graph.datasets[name]):
            if problem.severity == "error":
                raise DefinitionError(f"{problem.message}\nNo file was changed.")
            draft.context.session.problems.append(problem)
    return after


def require_lasting(queries: tuple[Query, ...], origin: SourceLocation | None) -> None:
    for query in queries:
        for name in (*query.tables.values(), *query.functions.values()):
            if name.parts[:2] == TEMPORARY:
                message = f"{name.table} is temporary, so a lasting definition cannot use it."
                raise DefinitionError(message, origin or query.origin)


def _require_same_meaning(
    given: tuple[Query, ...], saved: tuple[Query, ...] | None, file: str
) -> None:
    """A file's pipeline or USE statements may complete a short name differently."""
    meant = {name for query in given for name in query.tables.values()}
    if saved is None or not meant <= {name for query in saved for name in query.tables.values()}:
        raise DefinitionError(
            f"In {file}, where this statement belongs, its short names would mean other tables.\n"
            "Write them as catalog.schema.table. No file was changed."
        )


def _build(context: ScriptContext, name: TableName, file: str, origin: SourceLocation) -> None:
    """As on Databricks, a dataset is built when it is created, if what it reads exists."""
    graph = context.project
    dataset = graph.datasets.get(name)
    if dataset is None or not dataset.stored or not dataset.queries:
        return
    if missing := [p for p in graph.parents(name) if context.warehouse.latest(p) is None]:
        context.session.warn(f"{name} is not built, as {missing[0]} does not exist yet.", origin)
        return
    try:
        # A script replaces a view first, and its readers in the statements after.
        refresh_now(context, name, allow_breaking=True)
    except FreshnessError as error:
        raise type(error)(f"{error.problem.message}\nIts definition is saved in {file}.") from None
