"""ALTER and DROP of what the project's files define."""

from collections.abc import Collection
from contextlib import suppress

from freshness_assets.commands.context import TEMPORARY, ScriptContext
from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.edits.clauses import (
    with_column_comment,
    with_comment,
    with_property,
    with_trigger,
)
from freshness_assets.commands.edits.create import edited
from freshness_assets.commands.edits.drafts import Draft, editing
from freshness_assets.commands.edits.splices import Splice, removing, replacing
from freshness_assets.commands.results import Result
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.datasets import COLUMN_COMMENT
from freshness_assets.definitions.names import TableName
from freshness_assets.loading.ddl.alterations import (
    Alteration,
    read_alteration,
    read_alteration_head,
    require_kind,
)
from freshness_assets.loading.ddl.datasets import KINDS
from freshness_assets.loading.ddl.files import ParsedStatement
from freshness_assets.loading.targets import CREATED_FOLDER
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean
from freshness_assets.refresh.record import APP_ID
from freshness_assets.refresh.schemas import InferredCatalog, Unknown
from freshness_assets.tables.errors import DamagedLog, UnsupportedFeature

DROPPABLE = ("MATERIALIZED VIEW", "STREAMING TABLE", "VIEW", "FUNCTION", "TEMPORARY FUNCTION")


def alter_dataset(cursor: Cursor, context: ScriptContext) -> Result:
    """The CREATE statement is rewritten, so that the file reads as one definition."""
    session = context.session
    change = read_alteration(cursor, session, read_alteration_head(cursor, session))
    with editing(context) as draft:
        statement = _definitions(draft, change.name, "dataset", change.origin)[0].statement
        if change.name not in draft.before.parsed:
            problem = draft.before.graph.broken[change.name]
            raise DefinitionError(f"The definition of {change.name} is broken.\n{problem}")
        draft.require_own_table(change.name)
        expected = change.apply(draft.before.parsed[change.name])
        text = statement.text
        if change.subject == "trigger":
            text = with_trigger(text, statement.origin, change.clause)
        for key, value in change.properties.items():
            text = with_property(text, statement.origin, key, value)
        splices = [replacing(statement, text), *_superseded(draft, change)]
        after = draft.attempt(splices)
        saved = after.parsed[change.name]
        if saved.properties != expected.properties:
            raise DefinitionError(
                f"An ALTER statement in the project sets this property of {change.name} too.\n"
                "Edit that statement. No file was changed."
            )
        if change.subject == "trigger" and not change.trigger and saved.trigger:
            session.warn("`default_trigger` in freshness.yml applies from now on.", change.origin)
        return edited("altered", change.name, draft.save(splices, after))


def comment_on_dataset(
    name: TableName,
    column: str | None,
    comment: str,
    origin: SourceLocation,
    context: ScriptContext,
) -> Result:
    """The CREATE statement is rewritten. An empty comment takes its COMMENT clause away.

    A column that no list names gets a property: a new list would stop `SELECT *` from growing.
    """
    with editing(context) as draft:
        statement = _definitions(draft, name, "dataset", origin)[0].statement
        draft.require_own_table(name)
        graph, text, at = draft.before.graph, statement.text, statement.origin
        if column is None:
            text = with_comment(text, at, comment)
        elif column.lower() in (listed.name.lower() for listed in graph.datasets[name].columns):
            text = with_column_comment(text, at, column, comment)
        else:
            if comment:
                with suppress(Unknown):
                    column_named(column, InferredCatalog(graph).schema(name, origin), name)
            text = with_property(text, at, COLUMN_COMMENT + column.lower(), comment or None)
        splices = [replacing(statement, text)]
        return edited("altered", name, draft.save(splices, draft.attempt(splices)))


def drop_definition(cursor: Cursor, context: ScriptContext) -> Result:
    """The statements go first and then the rows, so that nothing builds the table again."""
    origin = cursor.origin
    cursor.expect("DROP")
    spelling = cursor.expect(*DROPPABLE, "TABLE")
    optional = cursor.accept("IF EXISTS")
    name = context.session.read_name(cursor)
    cursor.finish()
    role = "function" if spelling.endswith("FUNCTION") else "dataset"
    temporary = context.functions if role == "function" else context.session.views
    if temporary.pop(TableName(*TEMPORARY, name.table) if role == "function" else name, None):
        return Result()
    with editing(context) as draft:
        if optional and not draft.entries(name, role) and name not in draft.before.parsed:
            return Result()
        entries = _definitions(draft, name, role, origin)
        if spelling in KINDS and name in draft.before.parsed:
            require_kind(draft.before.parsed[name], KINDS[spelling], origin)
        if role == "dataset":
            context.warehouse.require_own(name)
            entries = [*draft.entries(name, "flow", "alteration"), *entries]
        splices = _removing(draft, entries)
        files = draft.save(splices, draft.attempt(splices))
        if role == "dataset":
            _drop_rows(context, name, origin)
    return edited("dropped", name, files)


def drop_created(context: ScriptContext, names: Collection[TableName]) -> None:
    """Removes those of the definitions that CREATE statements wrote, each in a file of its own."""
    with editing(context) as draft:
        folder, roles = draft.new_files_folder, ("flow", "alteration", "dataset", "function")
        files = ((entry.name, entry.statement.origin.file) for entry in draft.before.entries)
        created = {n for n, file in files if n and n in names and file.startswith(f"{folder}/{n}")}
        for name in created if folder == CREATED_FOLDER else ():
            with suppress(DamagedLog, UnsupportedFeature):
                context.warehouse.require_own(name)
        entries = [entry for name in created for entry in draft.entries(name, *roles)]
        if splices := _removing(draft, entries):
            draft.save(splices, draft.attempt(splices))


def _definitions(
    draft: Draft, name: TableName, role: str, origin: SourceLocation
) -> list[ParsedStatement]:
    if entries := draft.entries(name, role):
        return entries
    if role == "dataset" and (view := draft.before.parsed.get(name)):
        raise DefinitionError(f"{name} is defined in Python.\nEdit it at {view.origin}.", origin)
    known = {str(entry.name) for entry in draft.before.entries if entry.role == role}
    message = f"The project defines no {role} {name}.{did_you_mean(str(name), known)}"
    raise DefinitionError(message, origin)


def _removing(draft: Draft, entries: list[ParsedStatement]) -> list[Splice]:
    statements = dict.fromkeys(entry.statement for entry in entries)
    return [splice for s in statements for splice in removing(s, draft.text(s.origin.file))]


def _superseded(draft: Draft, change: Alteration) -> list[Splice]:
    """The ALTER statements in the project's files that would undo this one."""

    def undoes(earlier: object) -> bool:
        return (
            isinstance(earlier, Alteration)
            and earlier.subject == change.subject
            and earlier.properties.keys() <= change.properties.keys()
        )

    entries = draft.entries(change.name, "alteration")
    return _removing(draft, [entry for entry in entries if undoes(entry.content)])


def _drop_rows(context: ScriptContext, name: TableName, origin: SourceLocation) -> None:
    table = context.warehouse.own(name)
    if table and APP_ID in table.transactions:
        context.warehouse.drop(name)
    readers = sorted(str(n) for n, found in context.project.datasets.items() if name in found.reads)
    if readers:
        context.session.warn(f"{name} is still read by {', '.join(readers)}.", origin)
