"""Reads one file's statements into definitions. A faulty statement fails only itself."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.datasets import Dataset, Flow
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import SqlFunction
from freshness_assets.loading.ddl import alterations, datasets, flows, functions
from freshness_assets.loading.ddl.alterations import Alteration
from freshness_assets.loading.ddl.limits import require_well_formed
from freshness_assets.loading.ddl.parameters import fill, without_unset_options
from freshness_assets.loading.ddl.scripts import Statement, split_script
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, Problem, SourceLocation, did_you_mean

Role = Literal["dataset", "flow", "function", "alteration", "setting", "other"]

_HEAD = 2000
_OTHER_VERBS = (
    *("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(", "INSERT", "UPDATE", "DELETE", "MERGE"),
    *("TRUNCATE", "COPY", "DROP", "REFRESH", "DESCRIBE", "DESC", "SHOW", "EXPLAIN", "OPTIMIZE"),
    "REORG",
    *("VACUUM", "ANALYZE", "RESTORE", "GRANT", "REVOKE", "COMMENT", "DECLARE", "LIST", "REPLACE"),
    *("EXECUTE", "CALL", "BEGIN", "END", "RESET", "CACHE", "UNCACHE", "MSCK", "ALTER"),
    *("DENY", "UNDROP", "CLEAR"),
)
_NAMESPACES = ("SCHEMA", "DATABASE", "CATALOG", "VOLUME")
_OTHER_OBJECTS = ("TABLE", "EXTERNAL", "WIDGET", "PROCEDURE", "CONNECTION", "FOREIGN", "SHARE")
_NOT_NAMES = {
    *" ".join([*datasets.KINDS, *datasets.MODIFIERS]).split(),
    *("CREATE", "OR", "REPLACE", "REFRESH", "IF", "NOT", "EXISTS", "AS"),
}


@dataclass(frozen=True)
class AddedFlow:
    target: TableName
    flow: Flow


@dataclass(frozen=True)
class ParsedStatement:
    """One statement and what came of it. A `problem` fails the dataset or function `name`."""

    statement: Statement
    name: TableName | None = None
    content: Dataset | AddedFlow | SqlFunction | Alteration | None = None
    problem: Problem | None = None
    role: Role = "other"
    """Known even if the statement does not parse."""
    local: bool = False
    """Temporary or private: only its own pipeline sees it."""


@dataclass(frozen=True)
class SqlFile:
    entries: tuple[ParsedStatement, ...] = ()
    problems: tuple[Problem, ...] = ()
    """Those that no entry holds."""
    extensions: tuple[Problem, ...] = ()


def read_sql_file(text: str, file: str, session: SqlSession) -> SqlFile:
    try:
        script = split_script(text, file)
    except DefinitionError as error:
        return SqlFile(problems=(error.problem,))
    entries = []
    doubt = None
    for statement in script.statements:
        entry = read_entry(statement, session)
        if doubt and entry.name and not entry.problem:
            entry = replace(entry, problem=Problem(doubt, statement.origin))
        elif entry.problem and entry.role == "setting" and not doubt:
            # Going on would build tables in the wrong schema, or from the wrong values.
            doubt = (
                f"This depends on line {statement.origin.line}, which is wrong.\nMend that first."
            )
        entries.append(entry)
    problems = (*script.problems, *session.problems)
    return SqlFile(tuple(entries), problems, tuple(session.extensions))


def created_object(cursor: Cursor) -> str:
    """The first word of what a CREATE statement creates; empty for other statements."""
    ahead = cursor.fork()
    if not ahead.accept("CREATE"):
        return ""
    ahead.accept("OR REPLACE", "OR REFRESH")
    ahead.accept(*datasets.MODIFIERS)
    return ahead.key() or "?"


def read_entry(statement: Statement, session: SqlSession) -> ParsedStatement:
    """The statement is read as far as it goes even after a fault, to learn what it defines."""
    reader = _EntryReader(session, ParsedStatement(statement))
    faults = [statement.fault] if statement.fault else []
    try:
        text, unset = without_unset_options(statement.text, statement.origin, session.parameters)
        session.problems += unset
        filled = fill(text, statement.origin, session.parameters)
        faults += filled.missing
        reader.read(filled.text)
    except DefinitionError as error:
        faults.append(replace(error.problem, origin=error.problem.origin or statement.origin))
    except RecursionError:
        message = "The statement is nested too deeply.\nMove its inner parts into views."
        faults.append(Problem(message, statement.origin))
    if not faults:
        return reader.entry
    if reader.entry.role == "other" and not reader.skipped:
        reader.guess_name()
    return reader.entry if reader.skipped and not statement.fault else reader.failed(faults[0])


@dataclass
class _EntryReader:
    session: SqlSession
    entry: ParsedStatement
    skipped: bool = False
    malformed: DefinitionError | None = None

    def failed(self, problem: Problem) -> ParsedStatement:
        return replace(self.entry, problem=problem)

    def read(self, text: str) -> None:
        """Of a malformed statement only the head is read, for its name."""
        origin = self.entry.statement.origin
        try:
            require_well_formed(text, origin)
        except DefinitionError as error:
            self.malformed = error
        cursor = Cursor(text[:_HEAD] if self.malformed else text, origin)
        created = created_object(cursor)
        if created == "FLOW" or cursor.at("APPLY", "AUTO"):
            self._flow(cursor)
        elif created == "FUNCTION":
            self._function(cursor)
        elif cursor.done:
            self.skipped = True  # It was a parameter whose value is empty.
        elif created in _NAMESPACES:
            self.skipped = True  # They are folders, which appear with their first table.
        elif created and created not in _OTHER_OBJECTS:
            self._dataset(cursor)
        elif cursor.at("ALTER MATERIALIZED", "ALTER STREAMING", "ALTER VIEW"):
            self._alteration(cursor)
        elif verb := cursor.accept("USE", "SET"):
            self.entry = replace(self.entry, role="setting")
            if len(cursor.text) < len(text) and self.malformed:
                raise self.malformed
            (self.session.use if verb == "USE" else self.session.set)(cursor)
        else:
            self._other(cursor, created)

    def guess_name(self) -> None:
        """After a misspelt keyword: the first word that neither is nor resembles a keyword."""
        cursor = Cursor(self.entry.statement.text[:_HEAD], self.entry.statement.origin)
        with suppress(DefinitionError):
            if did_you_mean(cursor.peek(1).key, ["FLOW", "CHANGES"]):
                cursor.until("a flow", "INTO")
                cursor.expect("INTO ONCE", "INTO")
                self.entry = replace(self.entry, name=self.session.read_name(cursor), role="flow")
                return
        if not did_you_mean(cursor.take().key, ["CREATE"]):
            return
        while (word := cursor.peek().key) and cursor.peek(1).key not in (".", "(", "AS"):
            if word not in _NOT_NAMES and not did_you_mean(word, _NOT_NAMES):
                break
            cursor.take()
        with suppress(DefinitionError):
            if cursor.position > 1 and cursor.peek().key not in _NOT_NAMES:
                name = self.session.name(cursor.dotted_name())
                self.entry = replace(self.entry, name=name, role="dataset")

    def _begin(self, role: Role, name: TableName, local: bool = False) -> SourceLocation:
        self.entry = replace(self.entry, role=role, name=name, local=local)
        if self.malformed:
            raise self.malformed
        return self.entry.statement.origin

    def _dataset(self, cursor: Cursor) -> None:
        head = datasets.read_dataset_head(cursor, self.session)
        self._begin("dataset", head.name, head.private)
        dataset = datasets.read_dataset(cursor, self.session, head, self.entry.statement.text)
        self.entry = replace(self.entry, content=dataset)

    def _flow(self, cursor: Cursor) -> None:
        head = flows.read_flow_head(cursor, self.session)
        self._begin("flow", head.target)
        flow = flows.read_flow(cursor, self.session, head)
        self.entry = replace(self.entry, content=AddedFlow(head.target, flow))

    def _function(self, cursor: Cursor) -> None:
        name, temporary = functions.read_function_head(cursor, self.session)
        origin = self._begin("function", name, temporary)
        function = functions.read_function(cursor, self.session, name, origin)
        self.entry = replace(self.entry, content=function)

    def _alteration(self, cursor: Cursor) -> None:
        head = alterations.read_alteration_head(cursor, self.session)
        self._begin("alteration", head.name)
        alteration = alterations.read_alteration(cursor, self.session, head)
        self.entry = replace(self.entry, content=alteration)

    def _other(self, cursor: Cursor, created: str) -> None:
        origin = cursor.origin
        verb = f"CREATE {created}" if created else cursor.at(*_OTHER_VERBS)
        if verb is None:
            raise cursor.unexpected("a statement, such as CREATE", ("CREATE", "SET", *_OTHER_VERBS))
        if cursor.accept("ALTER TABLE"):
            self._begin("alteration", self.session.read_name(cursor))
            alterations.refuse_access_rules(cursor)
            self.entry = ParsedStatement(self.entry.statement)
        self.skipped = True
        self.session.warn(
            f"{'A query' if verb == '(' else verb} is not a definition, so it is not run.\n"
            "Run it with `freshness sql` or from a job's SQL task.",
            origin,
        )
