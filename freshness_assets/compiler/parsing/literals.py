"""Constants: reading them with Spark's types, and spelling Python values as SQL."""

import math
import re
from datetime import date, datetime
from decimal import Decimal

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.compiler.parsing.tokens import Lexeme
from freshness_assets.definitions import types as t
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import DefinitionError, SourceLocation

_BITS = {t.TINYINT: 8, t.SMALLINT: 16, t.INT: 32, t.BIGINT: 64}
_SUFFIXES = {"Y": t.TINYINT, "S": t.SMALLINT, "L": t.BIGINT, "F": t.FLOAT, "D": t.DOUBLE}
_WORDS = {"NULL": (None, t.VOID), "TRUE": (True, t.BOOLEAN), "FALSE": (False, t.BOOLEAN)}
_TYPED: dict[str, t.DataType] = {
    "TIME": t.TimeType(),
    "DATE": t.DATE,
    "TIMESTAMP": t.TIMESTAMP,
    "TIMESTAMP_LTZ": t.TIMESTAMP,
    "TIMESTAMP_NTZ": t.TIMESTAMP_NTZ,
}
_UNITS = ("YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND")
_AMOUNT_AND_UNIT = re.compile(r"\s*([-+]?\s*[0-9]*\.?[0-9]+)\s+([A-Za-z]+)\s*")
_MAX_FLOAT = 3.4028235e38


def constant(cursor: Cursor) -> tree.Expression | None:
    """Reads the constant that comes next, if one does."""
    kind, key, at = cursor.peek().kind, cursor.key(), cursor.origin
    if kind is Lexeme.NUMBER or (key == "-" and cursor.peek(1).kind is Lexeme.NUMBER):
        return number((cursor.accept("-") or "") + cursor.take().text.upper(), at)
    if kind is Lexeme.STRING:
        return tree.Literal(at, cursor.string(), t.STRING)
    if kind is Lexeme.BINARY:
        return _binary(cursor.take().text[2:-1], at)
    if key in _WORDS:
        return tree.Literal(at, *_WORDS[cursor.take().key])
    if key in _TYPED and cursor.peek(1).kind is Lexeme.STRING:
        cursor.take()
        return tree.TypedLiteral(at, cursor.string(), _TYPED[key])
    if key == "INTERVAL" and (_at_amount(cursor, 1) or cursor.peek(1).kind is Lexeme.STRING):
        cursor.take()
        return _interval(cursor)
    return None


def identifier_clause(cursor: Cursor) -> tuple[str, ...]:
    """Reads `IDENTIFIER('a.' || 'b')`, and gives the parts of the name that it spells."""
    at = cursor.origin
    cursor.expect("IDENTIFIER (")
    text = _constant_text(cursor)
    cursor.expect(")")
    inner = Cursor(text, at)
    try:
        parts = inner.dotted_name() if inner.at_name() else ()
    except DefinitionError:
        parts = ()
    if not (parts and inner.done):
        raise DefinitionError(
            f'IDENTIFIER() was given "{text}", which is not a name.\n'
            "Put backticks around a part that holds spaces or symbols.",
            at,
        )
    return parts


def _constant_text(cursor: Cursor) -> str:
    text: str | None
    if cursor.accept("CONCAT") or cursor.at("("):
        text = "".join(cursor.bracketed(lambda: _constant_text(cursor)))
    elif not (found := constant(cursor)) or (text := folded_text(found)) is None:
        raise cursor.unexpected("a string or a parameter, as IDENTIFIER() takes constants only")
    return text + _constant_text(cursor) if cursor.accept("||") else text


def number(written: str, at: SourceLocation) -> tree.Literal:
    """Spark types a number by its suffix, or else by its form and size."""
    if written.endswith("BD"):
        return _decimal(written[:-2], at)
    digits, given = written.rstrip("YSLFD"), _SUFFIXES.get(written[-1])
    if given in t.FLOATING or (given is None and "E" in digits):
        value = float(digits)
        if math.isinf(value) or (given == t.FLOAT and abs(value) > _MAX_FLOAT):
            raise _out_of_range(written, at)
        return tree.Literal(at, value, given or t.DOUBLE)
    if digits.lstrip("-").isdigit() and len(digits) < 100:
        for candidate in (given,) if given else (t.INT, t.BIGINT):
            if -(2 ** (_BITS[candidate] - 1)) <= int(digits) < 2 ** (_BITS[candidate] - 1):
                return tree.Literal(at, int(digits), candidate)
    if given:
        raise _out_of_range(written, at)
    return _decimal(digits, at)


def spelled(value: object) -> str:
    """One line of Databricks SQL for a Python value."""
    match value:
        case None | bool():
            return "NULL" if value is None else str(value).upper()
        case float():
            return f"{value!r}D" if math.isfinite(value) else f"DOUBLE('{value!r}')"
        case Decimal():
            return f"{value:f}BD"
        case str():
            escaped = value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
            return f"'{escaped}'"
        case bytes():
            return f"X'{value.hex()}'"
        case date():
            return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value.isoformat()}'"
    return str(value)


def quote_table(name: TableName) -> str:
    """SQL tells a path from a schema called delta by its slash."""
    if path := name.path:
        return f"delta.{quote_name(path if '/' in path else f'./{path}')}"
    return ".".join(map(quote_name, name.parts))


def quote_string(value: str) -> str:
    """A string literal of Databricks SQL, on one line, that no `${name}` is filled into."""
    return spelled(value).replace("${", "$\\{").replace("{{", "\\{\\{").replace("\r", "\\r")


def quote_name(name: str) -> str:
    """A name as Databricks SQL spells it."""
    return "`" + name.replace("`", "``") + "`"


def folded_text(expression: tree.Expression) -> str | None:
    """A literal, or a concatenation of literals, as text."""
    match expression:
        case tree.Literal(value=bool(value)):
            return str(value).lower()
        case tree.Literal(value=str() | int() | Decimal() | float() as value):
            return str(value)
        case tree.TypedLiteral(text=text):
            return text
        case (
            tree.Operation(operator="||", operands=parts)
            | tree.Call(parts=("concat",), arguments=parts)
        ):
            texts = [folded_text(part) for part in parts]
            return None if None in texts else "".join(filter(None, texts))
    return None


def _decimal(digits: str, at: SourceLocation) -> tree.Literal:
    value = Decimal(digits)
    scale = max(0, -int(value.as_tuple().exponent))
    precision = max(value.adjusted() + 1 + scale if value else 1, scale, 1)
    if precision > 38:
        raise _out_of_range(digits, at)
    return tree.Literal(at, value, t.DecimalType(precision, scale))


def _out_of_range(written: str, at: SourceLocation) -> DefinitionError:
    return DefinitionError(f"The number {written[:60]} does not fit its type.", at)


def _binary(digits: str, at: SourceLocation) -> tree.Literal:
    try:
        return tree.Literal(at, bytes.fromhex("0" * (len(digits) % 2) + digits), t.BINARY)
    except ValueError:
        raise DefinitionError(f"X'{digits}' holds more than hexadecimal digits.", at) from None


def _unit(word: str) -> str | None:
    singular = word.upper().removesuffix("S")
    return singular.lower() if singular in _UNITS else None


def _at_amount(cursor: Cursor, ahead: int) -> bool:
    ahead += cursor.key(ahead) in ("-", "+")
    is_value = cursor.peek(ahead).kind in (Lexeme.NUMBER, Lexeme.STRING)
    return is_value and bool(_unit(cursor.key(ahead + 1)))


def _interval(cursor: Cursor) -> tree.Interval:
    at = cursor.origin
    parts = []
    while _at_amount(cursor, 0):
        negative = cursor.accept("-", "+") == "-"
        quoted = cursor.peek().kind is Lexeme.STRING
        amount = (cursor.string() if quoted else cursor.take().text.upper()).strip()
        amount = amount.removeprefix("+")
        if negative:
            amount = amount[1:] if amount.startswith("-") else "-" + amount
        unit = _unit(cursor.take().key) or ""
        if cursor.accept("TO"):
            if not _unit(cursor.key()):
                raise cursor.unexpected("a unit of time")
            unit = f"{unit} to {_unit(cursor.take().key)}"
        parts.append((amount, unit))
    return tree.Interval(at, tuple(parts)) if parts else interval_of_text(cursor.string(), at)


def interval_of_text(text: str, at: SourceLocation) -> tree.Interval:
    """Reads `1 day 2 hours`."""
    rest = text.strip().lower().removeprefix("interval")
    parts = [
        ("".join(amount.split()), _unit(unit) or "")
        for amount, unit in _AMOUNT_AND_UNIT.findall(rest)
    ]
    if not parts or _AMOUNT_AND_UNIT.sub("", rest) or not all(unit for _, unit in parts):
        raise DefinitionError(f'"{text}" is not an interval.\nWrite it like "1 day 2 hours".', at)
    return tree.Interval(at, tuple(parts))


def type_text(data_type: t.DataType) -> str:
    """A type as Databricks SQL reads it, whatever its fields are called."""
    match data_type:
        case t.StructType(fields):
            return f"struct<{schema_text(fields)}>"
        case t.ArrayType(element):
            return f"array<{type_text(element)}>"
        case t.MapType(key, value):
            return f"map<{type_text(key)}, {type_text(value)}>"
    return str(data_type)


def schema_text(schema: t.Schema) -> str:
    return ", ".join(f"{quote_name(field.name)} {type_text(field.type)}" for field in schema)
