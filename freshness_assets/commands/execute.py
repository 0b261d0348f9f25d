"""Runs a script, one statement after another."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from freshness_assets.commands import show, variables
from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import ScriptContext, ScriptSession
from freshness_assets.commands.describe import run_describe
from freshness_assets.commands.dml import dispatch
from freshness_assets.commands.dml.comments import read_dataset_comment
from freshness_assets.commands.edits import change, create
from freshness_assets.commands.explain import run_explain
from freshness_assets.commands.inert import run_analyze, why_inert
from freshness_assets.commands.namespaces import alter_namespace, create_namespace, drop_namespace
from freshness_assets.commands.queries import run_query
from freshness_assets.commands.refresh import run_refresh
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.commands.undrop import run_undrop
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.loading.ddl.files import created_object
from freshness_assets.loading.ddl.scripts import split_script
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, Problem, SourceLocation

Command = Callable[[Cursor, ScriptContext], Result]

_TYPED = SourceLocation("<sql>")
_QUERIES = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(")
_ALTER_NAMESPACE = ("ALTER CATALOG", "ALTER SCHEMA", "ALTER DATABASE")
_VERBS = (
    *("SELECT", "CREATE", "ALTER", "DROP", "REFRESH", "INSERT", "UPDATE", "DELETE", "MERGE"),
    *("DESCRIBE", "SHOW", "EXPLAIN", "USE", "SET", "COPY INTO", "UNDROP", "COMMENT"),
)


class Executor:
    """Keeps USE, SET and temporary views from one call to the next, as a notebook needs."""

    def __init__(
        self,
        graph: Graph,
        parameters: Mapping[str, object] | None = None,
        cause: Cause | None = None,
    ) -> None:
        session = ScriptSession(**vars(SqlSession.start(graph.settings)))
        session.parameters.update(parameters or {})
        self._context = ScriptContext(graph, session, cause or Cause())

    @property
    def parameters(self) -> dict[str, object]:
        return self.session.parameters

    @property
    def graph(self) -> Graph:
        """The project as it is now, with the temporary views and functions."""
        return self._context.graph

    @property
    def session(self) -> ScriptSession:
        return self._context.session

    @property
    def refreshes(self) -> list[RefreshResult]:
        """Every refresh so far, a failed one included."""
        return self._context.refreshes

    @property
    def warnings(self) -> list[Problem]:
        return self._context.session.problems

    def run(self, text: str, origin: SourceLocation | None = None) -> Result:
        """The result of the last statement. The first failure raises, and the rest is not run."""
        last = deque(self.run_each(text, origin), maxlen=1)
        return last[0] if last else Result()

    def run_each(self, text: str, origin: SourceLocation | None = None) -> Iterator[Result]:
        origin = origin or _TYPED
        script = split_script("\n" * (origin.line - 1) + text, origin.file)
        self.warnings.extend(script.problems)
        for fault in filter(None, (statement.fault for statement in script.statements)):
            raise DefinitionError(fault.message, fault.origin)
        context = self._context
        for statement in script.statements:
            cursor = context.session.open(statement)
            # A parameter may have brought several statements, or none.
            for filled in statements_in(cursor) if "${" in statement.text else [cursor]:
                context.session.functions = {*context.functions, *context.project.functions}
                yield run_statement(filled, context)


def execute(
    graph: Graph,
    text: str,
    parameters: Mapping[str, object] | None = None,
    cause: Cause | None = None,
    origin: SourceLocation | None = None,
) -> Result:
    """Run a script and return its last statement's result. `parameters` fill `:name`."""
    return Executor(graph, parameters, cause).run(text, origin)


def is_query(cursor: Cursor) -> bool:
    return bool(cursor.at(*_QUERIES)) and not changes_rows(cursor)


def changes_rows(cursor: Cursor) -> bool:
    """What WITH leads up to comes after the first closing bracket that nothing continues."""
    ahead, has_ctes = cursor.fork(), cursor.at("WITH")
    while has_ctes and not ahead.done and (ahead.key(-1) != ")" or ahead.at(",", "AS", "(", "MAX")):
        ahead.position += ahead.after_parentheses()
    return bool(ahead.at(*dispatch.ROW_VERBS))


def find_command(cursor: Cursor) -> Command:
    if phrase := cursor.at(*_LONGEST_FIRST):
        return _COMMANDS[phrase]
    if cursor.at(*_VERBS):
        raise cursor.error(f"{cursor.key()} {cursor.key(1)} is not supported.")
    raise cursor.unexpected(f"a supported statement ({', '.join(_VERBS)})", _VERBS)


def run_statement(cursor: Cursor, context: ScriptContext) -> Result:
    origin, warning = cursor.origin, why_inert(cursor)
    if warning is None:
        return (_write if changes_rows(cursor) else find_command(cursor))(cursor, context)
    if cursor.at("ANALYZE", *_ALTER_NAMESPACE):
        find_command(cursor)(cursor, context)  # They make sure that what they name exists.
    context.session.warn(warning, origin)
    return Result()


def statements_in(cursor: Cursor) -> list[Cursor]:
    if cursor.done:
        return []
    text, origin = cursor.rest("a statement")
    script = split_script("\n" * (origin.line - 1) + text, origin.file)
    return [Cursor(statement.text, statement.origin) for statement in script.statements]


def _execute_immediate(cursor: Cursor, context: ScriptContext) -> Result:
    origin = cursor.origin
    cursor.expect("EXECUTE IMMEDIATE")
    statement, targets = variables.read_immediate(cursor, context)
    inner = statements_in(statement)
    if len(inner) != 1 or inner[0].at("EXECUTE IMMEDIATE"):
        raise DefinitionError("EXECUTE IMMEDIATE runs one statement, other than itself.", origin)
    if targets and not is_query(inner[0]):
        raise DefinitionError("EXECUTE IMMEDIATE takes INTO only for a query.", origin)
    if not targets:
        return run_statement(inner[0], context)
    variables.assign_row(targets, _query(inner[0], context, keep_tags=True), origin, context)
    return Result()


def _use(cursor: Cursor, context: ScriptContext) -> Result:
    cursor.take()
    context.session.use(cursor)
    return Result()


def _set(cursor: Cursor, context: ScriptContext) -> Result:
    if cursor.at("SET VAR", "SET VARIABLE") and (cursor.at_name(2) or cursor.key(2) == "("):
        return variables.set_variables(cursor, context)
    cursor.take()
    if cursor.key(1) == "=" and (name := cursor.peek().text.lower()) in context.session.variables:
        raise cursor.error(f"{name} is a variable.\nWrite SET VAR {name} = …")
    context.session.set(cursor)
    return Result()


def _create(cursor: Cursor, context: ScriptContext) -> Result:
    return _CREATIONS.get(created_object(cursor), create.create_dataset)(cursor, context)


def _drop_table(cursor: Cursor, context: ScriptContext) -> Result:
    """DROP TABLE drops a definition when it names a dataset, as on Databricks."""
    ahead = cursor.fork()
    ahead.accept("DROP TABLE IF EXISTS", "DROP TABLE")
    name = context.session.read_name(ahead)
    is_defined = name in context.project.order or name in context.project.broken
    return (change.drop_definition if is_defined else _write)(cursor, context)


def _comment_on(cursor: Cursor, context: ScriptContext) -> Result:
    """A dataset's comments are part of its definition."""
    if comment := read_dataset_comment(cursor.fork(), context):
        return change.comment_on_dataset(*comment, cursor.origin, context)
    return _write(cursor, context)


def _query(cursor: Cursor, context: ScriptContext, keep_tags: bool = False) -> Result:
    text, held = _with_inspections_held(cursor.fork(), context)
    query = context.session.query(text, cursor.origin)
    return run_query(query, QueryCatalog(context.graph, held), keep_tags)


def _write(cursor: Cursor, context: ScriptContext) -> Result:
    session, graph = context.session, context.graph
    text, held = _with_inspections_held(cursor.fork(), context)
    scope = dispatch.DmlContext(
        graph,
        session.name,
        session.query,
        lambda: QueryCatalog(graph, held),
        session_settings=session.parameters,
        variables={name: variable.value for name, variable in session.variables.items()},
    )
    outcome = dispatch.execute_dml(text, cursor.origin, scope)
    columns = ", ".join(f"{name} BIGINT" for name in outcome.counts)
    counts = tabulate(columns, [outcome.counts]) if columns else Result()
    return replace(outcome.preview or counts, message=outcome.message)


def _with_inspections_held(
    cursor: Cursor, context: ScriptContext
) -> tuple[str, dict[TableName, Result]]:
    """Runs each `FROM (DESCRIBE …)` or `FROM (SHOW …)`, and names its result in its place."""
    held: dict[TableName, Result] = {}
    pieces, position = [], 0
    while not cursor.done:
        if cursor.take().key in ("FROM", "JOIN") and cursor.at("( DESCRIBE", "( DESC", "( SHOW"):
            start = cursor.peek().start
            inner = Cursor(*cursor.in_parentheses("a statement"))
            name = TableName("system", "results", f"statement_{len(held)}")
            held[name] = run_statement(inner, context)
            pieces += [cursor.text[position:start], f" {name} ", "\n" * inner.text.count("\n")]
            position = cursor.peek(-1).end
    return "".join(pieces) + cursor.text[position:], held


_CREATIONS: dict[str, Command] = {
    **dict.fromkeys(("TABLE", "EXTERNAL"), _write),
    "FLOW": create.create_flow,
    "FUNCTION": create.create_function,
    **dict.fromkeys(("CATALOG", "SCHEMA", "DATABASE", "VOLUME"), create_namespace),
}
_COMMANDS: dict[str, Command] = {
    **dict.fromkeys(_QUERIES, _query),
    **dict.fromkeys(dispatch.TABLE_STATEMENTS, _write),
    "CREATE": _create,
    **dict.fromkeys(("APPLY", "AUTO"), create.create_flow),
    **dict.fromkeys(("ALTER MATERIALIZED", "ALTER STREAMING", "ALTER VIEW"), change.alter_dataset),
    **{f"DROP {what}": change.drop_definition for what in change.DROPPABLE},
    "DROP TABLE": _drop_table,
    "COMMENT ON": _comment_on,
    "REFRESH": run_refresh,
    **dict.fromkeys(("DESCRIBE", "DESC"), run_describe),
    "SHOW": show.run_show,
    "EXPLAIN": run_explain,
    **dict.fromkeys(_ALTER_NAMESPACE, alter_namespace),
    **dict.fromkeys(("DROP CATALOG", "DROP SCHEMA", "DROP DATABASE"), drop_namespace),
    "UNDROP": run_undrop,
    "ANALYZE": run_analyze,
    "DECLARE": variables.declare,
    **dict.fromkeys(("DROP TEMPORARY VARIABLE", "DROP TEMPORARY VAR"), variables.drop_variable),
    "EXECUTE IMMEDIATE": _execute_immediate,
    "USE": _use,
    "SET": _set,
}
"""By a statement's first words. Each is given the cursor before them."""
_LONGEST_FIRST = sorted(_COMMANDS, key=len, reverse=True)
