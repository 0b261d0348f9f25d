"""CREATE FUNCTION with a body in SQL."""

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Parameter, SqlFunction
from freshness_assets.definitions.types import DataType, Field, StructType
from freshness_assets.loading.ddl.columns import read_collation, read_type
from freshness_assets.loading.ddl.datasets import MODIFIERS
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import DefinitionError, SourceLocation

# The body itself shows whether it is deterministic and what it reads.
_DESCRIPTIONS = (
    *("LANGUAGE SQL", "DETERMINISTIC", "NOT DETERMINISTIC", "CONTAINS SQL", "READS SQL DATA"),
    *("SQL SECURITY DEFINER", "SQL SECURITY INVOKER"),
)
_AFTER_THE_TYPE = (*_DESCRIPTIONS, "RETURN", "COMMENT", "LANGUAGE", "DEFAULT COLLATION", "AS")


def read_function_head(cursor: Cursor, session: SqlSession) -> tuple[TableName, bool]:
    """Its name, and whether it is temporary."""
    cursor.expect("CREATE")
    cursor.accept("OR REPLACE")
    temporary = bool(cursor.accept(*MODIFIERS))
    cursor.expect("FUNCTION")
    cursor.accept("IF NOT EXISTS")
    origin = cursor.origin
    return session.complete(cursor.dotted_name("the function's name"), origin), temporary


def read_function(
    cursor: Cursor, session: SqlSession, name: TableName, origin: SourceLocation
) -> SqlFunction:
    _require_sql(cursor)
    parameters = tuple(cursor.bracketed(lambda: _read_parameter(cursor, session)))
    if len({parameter.name.lower() for parameter in parameters}) < len(parameters):
        raise DefinitionError("Two parameters have the same name.\nRename one.", origin)
    returns: DataType | None = None
    returns_table = bool(cursor.accept("RETURNS TABLE"))
    if returns_table and cursor.at("("):
        columns = cursor.bracketed(lambda: _read_parameter(cursor, session))
        returns = StructType(tuple(Field(column.name, column.type) for column in columns))
    elif not returns_table and cursor.accept("RETURNS"):
        returns = read_type(cursor, *_AFTER_THE_TYPE)
    _skip_descriptions(cursor)
    is_query = cursor.at("SELECT", "WITH")
    text, start = cursor.rest("the function's body")
    if returns_table:
        body = session.query(text, start)
    else:
        body = session.expression(f"({text})" if is_query else text, start)
    return SqlFunction(name, parameters, returns, body, origin, returns_table)


def _read_parameter(cursor: Cursor, session: SqlSession) -> Parameter:
    name = cursor.identifier("a name")
    data_type = read_type(cursor, ",", "DEFAULT", "COMMENT")
    default = None
    if cursor.accept("DEFAULT"):
        default = session.expression(*cursor.until("a value", ",", "COMMENT"))
    if cursor.accept("COMMENT"):
        cursor.string()
    return Parameter(name, data_type, default)


def _skip_descriptions(cursor: Cursor) -> None:
    while not cursor.accept("RETURN"):
        if cursor.accept("COMMENT"):
            cursor.string()
        elif cursor.accept("DEFAULT COLLATION"):
            read_collation(cursor)
        elif not cursor.accept(*_DESCRIPTIONS):
            _require_sql(cursor)
            raise cursor.unexpected("RETURN and the function's body", _AFTER_THE_TYPE)


def _require_sql(cursor: Cursor) -> None:
    if cursor.at("LANGUAGE", "AS"):
        language = cursor.peek(1).text if cursor.at("LANGUAGE") else "another language"
        raise cursor.error(
            f"A function in {language} is not supported.\n"
            "Write its body in SQL after RETURN, or define the view in Python."
        )
