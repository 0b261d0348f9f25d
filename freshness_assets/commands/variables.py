"""Session variables: DECLARE, SET VAR, DROP TEMPORARY VARIABLE and EXECUTE IMMEDIATE."""

from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.commands.catalog import QueryCatalog
from freshness_assets.commands.constants import evaluate, first_constant
from freshness_assets.commands.context import TEMPORARY, ScriptContext, Variable
from freshness_assets.commands.queries import run_query
from freshness_assets.commands.results import Result
from freshness_assets.compiler.parsing import data_types
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme, scan
from freshness_assets.loading.ddl.parameters import SqlConstant
from freshness_assets.loading.ddl.scripts import Statement
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean


def declare(cursor: Cursor, context: ScriptContext) -> Result:
    origin, variables = cursor.origin, context.session.variables
    replaces = cursor.expect("DECLARE OR REPLACE", "DECLARE") != "DECLARE"
    if cursor.at_name(1) and cursor.key(1) != "DEFAULT":
        cursor.accept("VARIABLE", "VAR")
    names = cursor.listed(lambda: _read_name(cursor))
    declared = None if cursor.done or cursor.at("DEFAULT", "=") else data_types.data_type(cursor)
    default = cursor.rest("a value")[0] if cursor.accept("DEFAULT", "=") else None
    cursor.finish()
    if not (declared or default):
        raise DefinitionError(f"The variable {names[0]} needs a type or a DEFAULT.", origin)
    for name in names:
        if name in variables and not replaces:
            message = f"The variable {name} exists already.\nWrite DECLARE OR REPLACE."
            raise DefinitionError(message, origin)
    data_type, value = evaluate(default or "NULL", origin, context, declared)
    variables.update(dict.fromkeys(names, Variable(data_type, default or "NULL", value)))
    return Result()


def set_variables(cursor: Cursor, context: ScriptContext) -> Result:
    """Every value is computed before any variable changes."""
    origin, variables = cursor.origin, context.session.variables
    cursor.expect("SET VAR", "SET VARIABLE")
    if cursor.at("("):
        names = cursor.bracketed(lambda: _read_variable(cursor, context))
        cursor.expect("=")
        query = context.session.query(*cursor.rest("a query"))
        row = run_query(query, QueryCatalog(context.graph), keep_tags=True)
        assign_row(names, row, origin, context)
        return Result()

    def assignment() -> tuple[str, Variable]:
        name = _read_variable(cursor, context)
        cursor.expect("=")
        text, at = cursor.until("a value", ",")
        text = variables[name].default if text.upper() == "DEFAULT" else text
        _, value = evaluate(text, at, context, variables[name].type)
        return name, replace(variables[name], value=value)

    changes = cursor.listed(assignment)
    cursor.finish()
    _require_distinct([name for name, _ in changes], origin)
    variables.update(changes)
    return Result()


def drop_variable(cursor: Cursor, context: ScriptContext) -> Result:
    cursor.expect("DROP TEMPORARY VARIABLE", "DROP TEMPORARY VAR")
    name = _read_name(cursor) if cursor.accept("IF EXISTS") else _read_variable(cursor, context)
    cursor.finish()
    context.session.variables.pop(name, None)
    return Result()


def read_immediate(cursor: Cursor, context: ScriptContext) -> tuple[Cursor, list[str]]:
    """After EXECUTE IMMEDIATE: the statement with its markers filled, and the variables of INTO."""
    origin, targets = cursor.origin, []
    _, source = evaluate(*cursor.until("a string", "INTO", "USING"), context)
    if not source.startswith("'"):
        raise DefinitionError("EXECUTE IMMEDIATE takes a string that is not NULL.", origin)
    if cursor.accept("INTO"):
        targets = cursor.listed(lambda: _read_variable(cursor, context))
    arguments: list[tuple[str, SqlConstant]] = []
    if cursor.accept("USING"):
        is_enclosed = cursor.at("(") and cursor.peek(cursor.after_parentheses()).kind is Lexeme.END
        read = cursor.bracketed if is_enclosed else cursor.listed
        arguments = read(lambda: _read_argument(cursor, context))
    cursor.finish()
    _require_distinct([name for name, _ in arguments if name and f":{name}" in source], origin)
    text = _with_positional(Cursor(source, origin).string(), [v for _, v in arguments], origin)
    session = replace(context.session, parameters=dict(arguments))
    return session.open(Statement(text, origin, 0, len(text))), targets


def assign_row(
    names: Sequence[str], result: Result, origin: SourceLocation, context: ScriptContext
) -> None:
    """With no row, each variable becomes NULL."""
    _require_distinct(names, origin)
    if len(names) != len(result.schema):
        message = f"{len(names)} variables are set, and the query has {len(result.schema)} columns."
        raise DefinitionError(message, origin)
    if result.rows.num_rows > 1:
        raise DefinitionError("The query for the variables gives more than one row.", origin)
    variables, changes = context.session.variables, {}
    for name, column, values in zip(names, result.schema, result.rows.columns, strict=True):
        text = first_constant(values, column.type, origin)
        _, value = evaluate(text, origin, context, variables[name].type)
        changes[name] = replace(variables[name], value=value)
    variables.update(changes)


def _read_argument(cursor: Cursor, context: ScriptContext) -> tuple[str, SqlConstant]:
    """Without an alias, a variable fills the marker of its own name."""
    text, origin = cursor.until("a value", ",", "AS")
    name = cursor.identifier() if cursor.accept("AS") else text if text.isidentifier() else ""
    return name, evaluate(text, origin, context)[1]


def _with_positional(text: str, values: list[SqlConstant], origin: SourceLocation) -> str:
    tokens = [token.text for token in scan(text)]
    markers = [position for position, token in enumerate(tokens) if token == "?"]
    if markers and len(markers) != len(values):
        message = f"The statement has {len(markers)} ? markers, and USING gives {len(values)}."
        raise DefinitionError(message, origin)
    for position, value in zip(markers, values, strict=False):
        tokens[position] = f" {value} "
    return "".join(tokens)


def _read_variable(cursor: Cursor, context: ScriptContext) -> str:
    origin, name, known = cursor.origin, _read_name(cursor), context.session.variables
    if name not in known:
        advice = did_you_mean(name, known) or "\nDECLARE it first."
        raise DefinitionError(f"There is no variable {name}.{advice}", origin)
    return name


def _read_name(cursor: Cursor) -> str:
    *place, name = (part.lower() for part in cursor.dotted_name("a variable's name"))
    if tuple(place) not in ((), TEMPORARY[1:], TEMPORARY):
        raise cursor.error(f"A variable belongs to system.session, not to {'.'.join(place)}.")
    return name


def _require_distinct(names: Sequence[str], origin: SourceLocation) -> None:
    for name in names:
        if names.count(name) > 1:
            raise DefinitionError(f"{name} is given a value twice.", origin)
