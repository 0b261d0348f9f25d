"""Runs a script, one statement after another."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace

from freshness_assets.commands import show
from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import ScriptContext, ScriptSession
from freshness_assets.commands.describe import run_describe
from freshness_assets.commands.dml import dispatch
from freshness_assets.commands.edits import change, create
from freshness_assets.commands.explain import run_explain
from freshness_assets.commands.queries import run_query
from freshness_assets.commands.refresh import run_refresh
from freshness_assets.commands.results import Result, tabulate
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.loading.ddl.cursor import Cursor
from freshness_assets.loading.ddl.files import created_object
from freshness_assets.loading.ddl.scripts import split_script
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, Problem, SourceLocation

_TYPED = SourceLocation("<sql>")
_QUERIES = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(")
_VERBS = (
    *("SELECT", "CREATE", "ALTER", "DROP", "REFRESH", "INSERT", "UPDATE", "DELETE", "MERGE"),
    *("DESCRIBE", "SHOW", "EXPLAIN", "USE", "SET"),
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
            context.session.functions = {*context.functions, *context.project.functions}
            yield _dispatch(context.session.open(statement), context)


def execute(
    graph: Graph,
    text: str,
    parameters: Mapping[str, object] | None = None,
    cause: Cause | None = None,
    origin: SourceLocation | None = None,
) -> Result:
    """Run a script and return its last statement's result. `parameters` fill `:name`."""
    return Executor(graph, parameters, cause).run(text, origin)


def _dispatch(cursor: Cursor, context: ScriptContext) -> Result:
    if cursor.accept("USE"):
        context.session.use(cursor)
        return Result()
    if cursor.accept("SET"):
        context.session.set(cursor)
        return Result()
    if cursor.at("DESCRIBE", "DESC", "SHOW"):
        return _inspect(cursor, context)
    if cursor.at("REFRESH"):
        return run_refresh(cursor, context)
    if cursor.at("EXPLAIN"):
        return run_explain(cursor, context)
    if cursor.at("ALTER MATERIALIZED", "ALTER STREAMING", "ALTER VIEW"):
        return change.alter_dataset(cursor, context)
    if _drops_a_definition(cursor, context):
        return change.drop_definition(cursor, context)
    if cursor.at("APPLY", "AUTO") or created_object(cursor) not in ("", "TABLE", "EXTERNAL"):
        return _create(cursor, context)
    return _read_or_write(cursor, context)


def _inspect(cursor: Cursor, context: ScriptContext) -> Result:
    return show.run_show(cursor, context) if cursor.at("SHOW") else run_describe(cursor, context)


def _create(cursor: Cursor, context: ScriptContext) -> Result:
    match created_object(cursor):
        case "" | "FLOW":
            return create.create_flow(cursor, context)
        case "FUNCTION":
            return create.create_function(cursor, context)
        case "CATALOG" | "SCHEMA" | "DATABASE" | "VOLUME":
            return show.create_namespace(cursor, context)
    return create.create_dataset(cursor, context)


def _drops_a_definition(cursor: Cursor, context: ScriptContext) -> bool:
    """DROP TABLE does too when it names a dataset, as on Databricks."""
    if not cursor.at("DROP TABLE"):
        return bool(cursor.at(*(f"DROP {what}" for what in change.DROPPABLE)))
    cursor.accept("DROP TABLE IF EXISTS", "DROP TABLE")
    name = context.session.read_name(cursor)
    cursor.position = 0
    return name in context.project.order or name in context.project.broken


def _read_or_write(cursor: Cursor, context: ScriptContext) -> Result:
    session, origin, graph = context.session, cursor.origin, context.graph
    text, held = _with_inspections_held(cursor, context)
    if dispatch.is_dml(text, origin):
        scope = dispatch.DmlContext(
            graph, session.name, session.query, lambda: QueryCatalog(graph, held)
        )
        outcome = dispatch.execute_dml(text, origin, scope)
        columns = ", ".join(f"{name} BIGINT" for name in outcome.counts)
        counts = tabulate(columns, [outcome.counts]) if columns else Result()
        return replace(counts, message=outcome.message)
    if not cursor.at(*_QUERIES):
        raise _unsupported(cursor)
    return run_query(session.query(text, origin), QueryCatalog(graph, held))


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
            held[name] = _inspect(inner, context)
            pieces += [cursor.text[position:start], f" {name} ", "\n" * inner.text.count("\n")]
            position = cursor.peek(-1).end
    cursor.position = 0
    return "".join(pieces) + cursor.text[position:], held


def _unsupported(cursor: Cursor) -> DefinitionError:
    if cursor.at("COPY INTO"):
        return cursor.error(
            "COPY INTO is not supported.\nA streaming table loads each file once: "
            "CREATE STREAMING TABLE t AS SELECT * FROM STREAM read_files('…')."
        )
    if cursor.at(*_VERBS):
        return cursor.error(f"{cursor.peek().key} {cursor.peek(1).key} is not supported.")
    return cursor.unexpected(f"a supported statement ({', '.join(_VERBS)})", _VERBS)
