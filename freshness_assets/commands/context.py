"""What the statements of one script share."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field, replace

from freshness_assets.compiler import tree
from freshness_assets.compiler.frame_tree import with_columns
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import name_value
from freshness_assets.compiler.references import syntax_of
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.graph import Graph
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query, SqlFunction
from freshness_assets.definitions.types import DataType
from freshness_assets.history.entries import Cause, RefreshResult
from freshness_assets.loading.ddl.parameters import SqlConstant
from freshness_assets.loading.ddl.scripts import Statement
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import SourceLocation
from freshness_assets.tables.warehouse import Warehouse

TEMPORARY = ("system", "session")
_TAKE_CONSTANTS = ("IDENTIFIER (", "READ_FILES (")


@dataclass(frozen=True)
class Variable:
    """`default` is an expression, which is computed anew each time that it is assigned."""

    type: DataType
    default: str
    value: SqlConstant


@dataclass
class ScriptSession(SqlSession):
    """Unlike a file's session, it knows which temporary views, functions and variables exist."""

    views: dict[TableName, Dataset] = field(default_factory=dict)
    functions: Container[TableName] = ()
    variables: dict[str, Variable] = field(default_factory=dict)
    columns: Mapping[str, tree.Expression] = field(default_factory=dict)
    """PySpark's Columns, which have no text, by the strings that stand for them."""
    with_udfs: Callable[[tree.Syntax], tree.Syntax] | None = None
    """Writes out the calls of Python functions, in a statement that has any."""

    def open(self, statement: Statement) -> Cursor:
        text = self._with_constants(statement) if self.variables else statement.text
        return super().open(replace(statement, text=text))

    def query(self, text: str, origin: SourceLocation) -> Query:
        query = replace(super().query(text, origin), variable=self.value_of)
        if not (self.columns or self.with_udfs):
            return query
        syntax = with_columns(syntax_of(query), self.columns)
        return replace(query, syntax=self.with_udfs(syntax) if self.with_udfs else syntax)

    def expression(self, text: str, origin: SourceLocation) -> Query:
        return replace(super().expression(text, origin), variable=self.value_of)

    def name(self, parts: tuple[str, ...], origin: SourceLocation | None = None) -> TableName:
        temporary = TableName(*TEMPORARY, ".".join(parts).lower())
        if (len(parts) == 1 or parts[0].lower() == "global_temp") and temporary in self.views:
            return temporary
        return super().name(parts, origin)

    def function(self, parts: tuple[str, ...], origin: SourceLocation) -> TableName | None:
        temporary = TableName(*TEMPORARY, parts[0].lower()) if len(parts) == 1 else None
        candidates = (temporary, super().function(parts, origin))
        return next((name for name in candidates if name in self.functions), None)

    def value_of(self, name: str) -> str | None:
        return self.variables[name].value if name in self.variables else None

    def _with_constants(self, statement: Statement) -> str:
        """Puts variables' values where they are needed before any column is known."""
        cursor, pieces, position, end = Cursor(statement.text, statement.origin), [], 0, 0
        while not cursor.done:
            if cursor.position >= end and cursor.at(*_TAKE_CONSTANTS):
                end = cursor.position + cursor.after_parentheses(1)
            first, may_be_variable = cursor.peek(), cursor.position < end and cursor.key(-1) != ":"
            if may_be_variable:
                cursor.accept("SYSTEM . SESSION .", "SESSION .")
            token = cursor.take()
            value = self.value_of(name_value(token).lower()) if may_be_variable else None
            if value and not cursor.at("(", "=>", "."):
                pieces += [cursor.text[position : first.start], value]
                position = token.end
        return "".join(pieces) + cursor.text[position:]


@dataclass
class ScriptContext:
    project: Graph
    """As its files are now: an edit replaces it."""
    session: ScriptSession
    cause: Cause
    functions: dict[TableName, SqlFunction] = field(default_factory=dict)
    """The temporary ones."""
    refreshes: list[RefreshResult] = field(default_factory=list)

    @property
    def graph(self) -> Graph:
        """The project, with the script's temporary views and functions."""
        if not self.session.views and not self.functions:
            return self.project
        return replace(
            self.project,
            datasets={**self.project.datasets, **self.session.views},
            functions={**self.project.functions, **self.functions},
        )

    @property
    def warehouse(self) -> Warehouse:
        return Warehouse.of(self.project.settings)
