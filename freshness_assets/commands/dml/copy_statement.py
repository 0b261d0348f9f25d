"""The grammar of COPY INTO."""

from collections.abc import Mapping
from dataclasses import dataclass

from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.loading.ddl.properties import read_properties
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

_FORMATS = ("CSV", "JSON", "XML", "AVRO", "ORC", "PARQUET", "TEXT", "BINARYFILE", "EXCEL")
_COPY_OPTIONS = ("force", "mergeSchema")
_CLAUSES = ("VALIDATE", "FILES", "PATTERN", "FORMAT_OPTIONS", "COPY_OPTIONS")


@dataclass
class CopyStatement:
    """What follows the target's name. The keys of `format_options` are in lower case."""

    origin: SourceLocation
    path: str = ""
    format: str = ""
    by_position: bool = False
    columns: tuple[str, ...] = ()
    select_list: str | None = None
    files: tuple[str, ...] | None = None
    pattern: str | None = None
    format_options: Mapping[str, str] | None = None
    force: bool = False
    merge_schema: bool = False
    validates: bool = False
    validated_rows: int | None = None


def read_copy(cursor: Cursor) -> CopyStatement:
    copy = CopyStatement(cursor.origin)
    _refuse_credentials(cursor)
    copy.columns = cursor.column_names() if cursor.at("(") else ()
    copy.by_position = bool(copy.columns or cursor.accept("BY POSITION"))
    cursor.expect("FROM")
    if cursor.accept("("):
        copy.select_list = _select_list(cursor)
    copy.path = cursor.string("the path of the files, in quotes")
    _refuse_credentials(cursor)
    if copy.select_list:
        cursor.expect(")")
    cursor.expect("FILEFORMAT")
    cursor.expect("=")
    is_quoted = cursor.peek().kind is Lexeme.STRING
    copy.format = (cursor.string() if is_quoted else cursor.expect(*_FORMATS)).lower()
    seen: set[str] = set()
    while clause := cursor.accept(*_CLAUSES):
        if clause in seen or {clause, *seen} >= {"FILES", "PATTERN"}:
            raise cursor.error("COPY INTO takes each clause once, and FILES or PATTERN, not both.")
        seen.add(clause)
        _read_clause(cursor, clause, copy)
    cursor.finish(_CLAUSES)
    return copy


def _select_list(cursor: Cursor) -> str:
    """It ends at the FROM that a path follows, unlike that of IS DISTINCT FROM."""
    cursor.expect("SELECT")
    start = cursor.peek().start
    while True:
        cursor.until("the columns", "FROM")
        end, is_operator = cursor.peek(-1).end, cursor.key(-1) == "DISTINCT"
        cursor.expect("FROM")
        if not is_operator:
            return cursor.text[start:end]


def _refuse_credentials(cursor: Cursor) -> None:
    if cursor.at("WITH"):
        raise cursor.unsupported(
            "WITH (CREDENTIAL or ENCRYPTION)", "Give the store's credentials in the environment."
        )


def _read_clause(cursor: Cursor, clause: str, copy: CopyStatement) -> None:
    if clause == "VALIDATE":
        copy.validates = True
        if not cursor.accept("ALL") and cursor.peek().kind is Lexeme.NUMBER:
            copy.validated_rows = cursor.integer()
            cursor.expect("ROWS")
    elif clause == "FILES":
        cursor.expect("=")
        copy.files = tuple(cursor.bracketed(cursor.string))
    elif clause == "PATTERN":
        cursor.expect("=")
        copy.pattern = cursor.string()
    elif clause == "FORMAT_OPTIONS":
        copy.format_options = {key.lower(): v for key, v in read_properties(cursor).items()}
    else:
        origin = cursor.origin
        flags = {key.lower(): _flag(key, v, origin) for key, v in read_properties(cursor).items()}
        copy.force, copy.merge_schema = flags.get("force", False), flags.get("mergeschema", False)


def _flag(key: str, value: str, origin: SourceLocation) -> bool:
    if key.lower() not in map(str.lower, _COPY_OPTIONS):
        hint = did_you_mean(key, _COPY_OPTIONS) or "\nIt takes force and mergeSchema."
        raise DefinitionError(f'COPY_OPTIONS has no option "{key}".{hint}', origin)
    if value.lower() not in ("true", "false"):
        raise DefinitionError(f"The option {key} is true or false, not {value}.", origin)
    return value.lower() == "true"
