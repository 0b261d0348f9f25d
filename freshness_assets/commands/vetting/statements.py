"""Tries one task's statements in order, with the code that would run them.

Some things only a run can tell: the columns of files, what Python does, a value that another task
sets. A statement that depends on one is in doubt, and only its grammar and functions are faulted.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from freshness_assets.commands import variables
from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.context import ScriptContext
from freshness_assets.commands.dml.comments import read_dataset_comment
from freshness_assets.commands.dml.copy_statement import read_copy
from freshness_assets.commands.dml.grammar import column_named
from freshness_assets.commands.execute import find_command, is_query, run_statement, statements_in
from freshness_assets.commands.inert import why_inert
from freshness_assets.commands.refresh import read_refresh
from freshness_assets.commands.vetting.creations import Creations
from freshness_assets.commands.vetting.definitions import vet_dataset, vet_flow, vet_function
from freshness_assets.commands.vetting.sandbox import EmptyWarehouse
from freshness_assets.commands.vetting.session import WatchedSession
from freshness_assets.compiler.analysis import analyze, unknown_functions
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import name_value
from freshness_assets.compiler.references import calls_in
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.history.entries import Cause
from freshness_assets.ingest.options import check_read
from freshness_assets.loading.ddl.files import created_object
from freshness_assets.loading.ddl.parameters import fill
from freshness_assets.loading.ddl.scripts import Statement
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.loading.source_warnings import similar_table
from freshness_assets.problems import DefinitionError, FreshnessError, Problem, SourceLocation
from freshness_assets.refresh.schemas import Unknown

_OF_GRAMMAR = re.compile(r"^(Syntax error|Expected )|not supported")
_CHANGES_SCHEMA = re.compile(r"""["']\s*use\s|setCurrent""", re.IGNORECASE)
_CREATES_TABLE = (
    "CREATE TABLE",
    "CREATE EXTERNAL TABLE",
    "CREATE OR REPLACE TABLE",
    "REPLACE TABLE",
)
_SETS_VARIABLES = ("DECLARE", "SET VAR", "SET VARIABLE", "EXECUTE IMMEDIATE")
_RESHAPES = (*_CREATES_TABLE, "ALTER TABLE", "DROP TABLE", "RESTORE", "UNDROP")
_EVOLVES = ("WITH SCHEMA EVOLUTION",)
_INSPECTIONS = ("( DESCRIBE", "( DESC", "( SHOW")
_NEEDS_STORED_STATE = (
    *("ALTER CATALOG", "ALTER SCHEMA", "ALTER DATABASE", "ALTER VOLUME", "ALTER VIEW"),
    *("ALTER MATERIALIZED", "ALTER STREAMING", "DROP", "RESTORE", "UNDROP", "SHOW", "VACUUM"),
    *("DESCRIBE SCHEMA", "DESCRIBE DATABASE", "DESCRIBE CATALOG", "DESCRIBE VOLUME"),
)
_READS_THE_PAST = ("AS OF", "@", "TABLE_CHANGES (", "DELTA .", "EVENT_LOG (")
_MAKES_NAMES = ("IDENTIFIER (", "EXECUTE IMMEDIATE", "READ_FILES (", "USE")
_DEFINERS = {"FLOW": vet_flow, "FUNCTION": vet_function}
_NOT_DEFINITIONS = ("TABLE", "EXTERNAL", "CATALOG", "SCHEMA", "DATABASE", "VOLUME")


class TaskVetter:
    """`parameters` are None where only a run has the value."""

    def __init__(
        self, graph: Graph, made: Creations, parameters: Mapping[str, str | None], folder: Path
    ) -> None:
        self.problems: list[Problem] = []
        self._made, self._warehouse = made, EmptyWarehouse(graph, made, folder)
        start = vars(SqlSession.start(graph.settings))
        self._session = WatchedSession(**start, on_name=self._on_name, on_query=self._on_query)
        self._context = ScriptContext(self._warehouse.graph, self._session, Cause())
        self._unknown_parameters: set[str] = set()
        self._vague_words: set[str] = set()
        self._is_lost = self._has_python = False
        self._statement, self._in_doubt = Cursor("", SourceLocation("")), False
        self._targets: list[TableName] = []
        self.declare(parameters)

    def declare(self, parameters: Mapping[str, str | None]) -> None:
        """An empty value is taken for one that each run is to be given."""
        self._session.parameters.update({name: value or "1" for name, value in parameters.items()})
        self._unknown_parameters.update(name for name, value in parameters.items() if not value)

    def note_python(self, source: str) -> None:
        """It may make tables, views, functions and widgets, and change the schema in use."""
        self._has_python = self._made.is_incomplete = True
        self._made.python_words.update(re.findall(r"\w+", source.lower()))
        self._is_lost |= bool(_CHANGES_SCHEMA.search(source))
        self._warehouse.forget_all()

    def vet(self, statement: Statement) -> None:
        if statement.fault:
            self.problems.append(statement.fault)
            return
        parameters, written = self._session.parameters, Cursor(statement.text, statement.origin)
        known = {k: v for k, v in parameters.items() if k not in self._unknown_parameters}
        try:
            is_open = self._lacks_values(statement, known) or bool(
                self._vague_words & _words(written)
            )
            if is_open and ("${" in statement.text or _has(written, *_MAKES_NAMES)):
                self._pass_over(written)
                return
            cursor = self._session.open(statement)
            for each in statements_in(cursor) if "${" in statement.text else [cursor]:
                self._try(each, is_open)
        except DefinitionError as error:
            self.problems.append(_located(error, statement.origin))

    def _lacks_values(self, statement: Statement, known: Mapping[str, object]) -> bool:
        """Warns of a parameter that nothing sets, and lets a stand-in have its place."""
        with suppress(DefinitionError):
            if not fill(statement.text, statement.origin, known).unusable:
                return False
        with suppress(DefinitionError):
            for problem in fill(statement.text, statement.origin, self._session.parameters).missing:
                if name := re.match(r"The parameter \W+([^}\s]+)", problem.message):
                    self.declare({name[1]: None})
                if not self._has_python:
                    self.problems.append(Problem(problem.message, problem.origin, "warning"))
        return any(name in statement.text for name in self._unknown_parameters)

    def _pass_over(self, written: Cursor) -> None:
        """What the statement names is not known, but its first words may be."""
        self._is_lost |= bool(written.at("USE"))
        self._made.is_incomplete |= not is_query(written)
        if written.at(*_SETS_VARIABLES):
            self._vague_words |= self._variables_set(written)
        elif written.at("SET"):
            self.declare({written.peek(1).text: None})
        if "{" not in written.peek().text + written.peek(1).text:
            with suppress(DefinitionError):
                if warning := why_inert(written):
                    self.problems.append(Problem(warning, written.origin, "warning"))
                    return
            if not written.at("INSERT", "UPDATE", "DELETE", "MERGE", "GRANT", "ALTER"):
                find_command(written)

    def _try(self, cursor: Cursor, is_open: bool) -> None:
        session, context, start = self._session, self._context, cursor.fork()
        context.project = self._warehouse.graph
        session.functions = {*context.functions, *context.project.functions}
        self._statement, self._targets = start, []
        self._in_doubt = self._is_lost or _has(start, *_READS_THE_PAST, *_INSPECTIONS)
        self._in_doubt |= bool(self._vague_words & _words(start))
        self._in_doubt |= bool(start.at(*_NEEDS_STORED_STATE))
        succeeded = False
        try:
            self._run(cursor)
            succeeded = True
        except Unknown:
            pass
        except FreshnessError as error:
            is_sure = isinstance(error, DefinitionError) and not self._is_vague
            # A stand-in for a parameter can be the wrong value, but it hides no column.
            is_sure &= not is_open or 'no column "' in error.problem.message
            if is_sure or _OF_GRAMMAR.search(error.problem.message):
                self.problems.append(_located(error, start.origin))
        self._in_doubt |= is_open
        self._conclude(start, succeeded)

    def _run(self, cursor: Cursor) -> None:
        context, origin = self._context, cursor.origin
        if warning := why_inert(cursor):
            self.problems.append(Problem(warning, origin, "warning"))
        if cursor.accept("EXECUTE IMMEDIATE"):
            inner, _ = variables.read_immediate(cursor, context)
            for each in statements_in(inner):
                self._try(each, self._in_doubt)
        elif cursor.at("REFRESH"):
            self._in_doubt |= self._made.is_incomplete
            read_refresh(cursor, context)
        elif cursor.accept("COPY INTO"):
            from freshness_assets.commands.dml.copy_files import file_read

            name = self._session.read_name(cursor, "a table's name")
            copy = read_copy(cursor)
            self._targets += [name] if copy.merge_schema else []
            self.problems += (p for p in check_read(file_read(copy)) if p.severity == "error")
            if copy.select_list:
                self._session.query(f"SELECT {copy.select_list}", origin)
            raise Unknown
        elif comment := read_dataset_comment(cursor.fork(), context):
            name, column, _ = comment
            if column:
                schema = self._warehouse.catalog(context.graph).schema(name, origin)
                column_named(column, schema, name)
        elif _defines(cursor):
            kind = created_object(cursor) if cursor.at("CREATE") else "FLOW"
            _DEFINERS.get(kind, vet_dataset)(cursor, context, self._made, self._warehouse)
        elif is_query(cursor) and not _has(cursor, "STREAM", *_INSPECTIONS):
            analyze(self._session.query(cursor.text, origin), QueryCatalog(context.graph))
        else:
            run_statement(cursor, context)

    @property
    def _is_vague(self) -> bool:
        return self._in_doubt or bool(self._warehouse.named.vague)

    def _conclude(self, statement: Cursor, succeeded: bool) -> None:
        named, made = self._warehouse.named, self._made
        is_optional = statement.at("DROP", "UNDROP") or made.is_incomplete or self._is_lost
        for name, origin in () if is_optional else named.missing.items():
            if name.table in self._vague_words:
                continue
            known = {*self._context.graph.datasets, *made.tables}
            advice = similar_table(name, known) or "\nCreate it, or depend on the task that does."
            message = f"The table {name} does not exist, and no earlier task creates it.{advice}"
            self.problems.append(Problem(message, origin or statement.origin, "warning"))
        is_certain = succeeded and not named.vague
        is_constant = succeeded and not (named.all or self._in_doubt or statement.at("EXECUTE"))
        if statement.at(*_SETS_VARIABLES) and not is_constant:
            self._vague_words |= self._variables_set(statement)
        if not succeeded and statement.at("CREATE") and _defines(statement):
            self._vague_words.update(_created_name(statement))
        changed = [n for n in self._targets if n not in self._context.project.datasets]
        is_gone = bool(statement.at("DROP TABLE")) and succeeded
        self._warehouse.settle(changed, is_certain or is_gone)
        self._targets = []

    def _variables_set(self, statement: Cursor) -> set[str]:
        """Their values come from rows, or from what is not known."""
        ahead = statement.fork()
        if ahead.accept("DECLARE OR REPLACE", "DECLARE"):
            ahead.accept("VARIABLE", "VAR")
            with suppress(DefinitionError):
                return {name[-1].lower() for name in ahead.listed(ahead.dotted_name)}
        while ahead.at("EXECUTE") and not ahead.done and not ahead.accept("INTO"):
            ahead.take()
        return _words(ahead) & self._session.variables.keys()

    def _on_name(self, name: TableName, origin: SourceLocation | None) -> None:
        statement, warehouse = self._statement, self._warehouse
        if name.catalog == "__freshness" or name.schema == "information_schema":
            return
        if statement.at("REFRESH MATERIALIZED", "REFRESH STREAMING"):
            return
        is_first = not warehouse.named.all and not self._targets
        is_new_name = statement.at("ALTER TABLE") and not is_first and _has(statement, "RENAME TO")
        if is_new_name or (is_first and (statement.at(*_RESHAPES) or _has(statement, *_EVOLVES))):
            self._targets.append(name)
            # A job that has run once has made its change already.
            self._in_doubt |= bool(statement.at("ALTER")) and warehouse.is_stored(name)
        is_created = is_new_name or (is_first and statement.at(*_CREATES_TABLE[:3]))
        if is_created and not (_has(statement, "TABLE IF NOT EXISTS") and warehouse.exists(name)):
            warehouse.forget(name)
        elif not (_defines(statement) and not warehouse.exists(name)):
            self._provide(name, origin)

    def _on_query(self, query: Query, is_expression: bool) -> None:
        problems = [p for read in query.files for p in check_read(read) if p.severity == "error"]
        unknown = unknown_functions(query, is_expression)
        is_faulty = bool(problems or unknown)
        excused = self._vague_words | self._made.python_words
        for call in calls_in(query, is_expression=is_expression) if unknown else ():
            if call.name in excused:
                unknown = [problem for problem in unknown if problem.origin != call.at]
        if self._is_lost or self._made.is_incomplete:
            unknown = [replace(problem, severity="warning") for problem in unknown]
        self.problems += (*problems, *unknown)
        if is_faulty:
            raise Unknown
        self._provide_for(query)

    def _provide_for(self, query: Query) -> None:
        graph = self._context.graph
        for name in query.tables.values():
            if name.catalog != "__freshness" and name.schema != "information_schema":
                self._provide(name, query.origin)
        for function in set(query.functions.values()) & graph.functions.keys():
            self._provide_for(graph.functions[function].body)
        if query.files or query.topics:
            self._in_doubt = True
            if not _defines(self._statement):
                raise Unknown

    def _provide(self, name: TableName, origin: SourceLocation | None) -> None:
        view = self._context.graph.datasets.get(name)
        if view and not view.stored:
            for query in view.queries:
                self._provide_for(query)
        elif name.path:
            self._in_doubt = True
        elif name.catalog != "system":
            self._warehouse.provide(name, origin)


def _defines(cursor: Cursor) -> bool:
    if cursor.at("CREATE"):
        return created_object(cursor.fork()) not in _NOT_DEFINITIONS
    return bool(cursor.at("APPLY", "AUTO"))


def _created_name(statement: Cursor) -> list[str]:
    ahead = statement.fork()
    while not ahead.done and not ahead.accept("VIEW", "TABLE", "FUNCTION"):
        ahead.take()
    ahead.accept("IF NOT EXISTS")
    with suppress(DefinitionError):
        return [ahead.dotted_name()[-1].lower()]
    return []


def _has(cursor: Cursor, *phrases: str) -> bool:
    return any(cursor.fork(n).at(*phrases) for n in range(cursor.length))


def _words(cursor: Cursor) -> set[str]:
    tokens = (cursor.peek(n) for n in range(cursor.length - cursor.position))
    return {name_value(token).lower() for token in tokens}


def _located(error: FreshnessError, origin: SourceLocation) -> Problem:
    return Problem(error.problem.message, error.problem.origin or origin)
