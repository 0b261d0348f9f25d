"""The grammar of constants, and Python values as constants."""

import math
import re
from datetime import date, datetime
from decimal import Decimal

from freshness_assets.compiler import tree
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

_BITS = {t.TINYINT: 8, t.SMALLINT: 16, t.INT: 32, t.BIGINT: 64}
_SUFFIXES = {"Y": t.TINYINT, "S": t.SMALLINT, "L": t.BIGINT, "F": t.FLOAT, "D": t.DOUBLE}
_TYPED = {
    "DATE": t.DATE,
    "TIMESTAMP": t.TIMESTAMP,
    "TIMESTAMP_LTZ": t.TIMESTAMP,
    "TIMESTAMP_NTZ": t.TIMESTAMP_NTZ,
}
_UNITS = ("YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND")
_AMOUNT_AND_UNIT = re.compile(r"\s*([-+]?\s*[0-9]*\.?[0-9]+)\s+([A-Za-z]+)\s*")
_MAX_FLOAT = 3.4028235e38


def constant(cursor: Cursor) -> tree.Expression | None:
    """The constant or bound parameter that comes next, if one does."""
    token, at = cursor.token, cursor.at
    if token.kind == "number":
        return number(cursor.advance().value, at)
    if token.kind == "string":
        return tree.Literal(at, cursor.string(), t.STRING)
    if token.kind == "binary":
        return _binary(cursor.advance().value, at)
    if word := cursor.take_any("NULL", "TRUE", "FALSE"):
        return of_value(None if word == "NULL" else word == "TRUE", at)
    if token.key in _TYPED and cursor.ahead().kind == "string":
        cursor.advance()
        return tree.TypedLiteral(at, cursor.string(), _TYPED[token.key])
    if token.key == "INTERVAL" and (_sees_amount(cursor, 1) or cursor.ahead().kind == "string"):
        cursor.advance()
        return _interval(cursor)
    if token.key == ":" and cursor.sees_name(1):
        return _parameter(cursor)
    return None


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


def of_value(value: object, at: SourceLocation) -> tree.Expression:
    match value:
        case None:
            return tree.Literal(at, None, t.VOID)
        case bool():
            return tree.Literal(at, value, t.BOOLEAN)
        case int():
            return number(str(value), at)
        case float():
            return tree.Literal(at, value, t.DOUBLE)
        case Decimal() if value.is_finite():
            return _decimal(str(value), at)
        case str():
            return tree.Literal(at, value, t.STRING)
        case bytes():
            return tree.Literal(at, value, t.BINARY)
        case date():
            kind = t.TIMESTAMP if isinstance(value, datetime) else t.DATE
            return tree.TypedLiteral(at, value.isoformat(), kind)
    raise DefinitionError(f"A parameter cannot be {value!r}.\nGive a string, number or date.", at)


def spelled(value: object) -> str:
    """One line of Databricks SQL for a value that `of_value` takes."""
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


def _parameter(cursor: Cursor) -> tree.Expression:
    colon, name = cursor.advance(), cursor.advance()
    if name.value not in cursor.parameters:
        hint = did_you_mean(name.value, cursor.parameters)
        raise DefinitionError(f"The parameter :{name.value} has no value.{hint}", name.at)
    value = cursor.parameters[name.value]
    cursor.bound[colon.start] = name.end, value
    return of_value(value, name.at)


def _unit(word: str) -> str | None:
    singular = word.upper().removesuffix("S")
    return singular.lower() if singular in _UNITS else None


def _sees_amount(cursor: Cursor, distance: int) -> bool:
    distance += cursor.ahead(distance).key in ("-", "+")
    return cursor.ahead(distance).kind in ("number", "string") and bool(
        _unit(cursor.ahead(distance + 1).key)
    )


def _interval(cursor: Cursor) -> tree.Interval:
    at = cursor.at
    parts = []
    while _sees_amount(cursor, 0):
        negative = cursor.take_any("-", "+") == "-"
        amount = cursor.advance().value.strip().removeprefix("+")
        if negative:
            amount = amount[1:] if amount.startswith("-") else "-" + amount
        unit = _unit(cursor.advance().key) or ""
        if cursor.take("TO"):
            end = _unit(cursor.token.key) or cursor.expected("a unit of time")
            cursor.advance()
            unit = f"{unit} to {end}"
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
