"""DuckDB SQL, built so that a user's text can enter only as a quoted literal or identifier."""

import math
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import LiteralString


class Sql(str):
    """A fragment of DuckDB SQL. Only this module makes one from a plain string."""

    __slots__ = ()


def sql(template: LiteralString, /, *parts: Sql | int, **named: Sql | int) -> Sql:
    """Fill a `str.format` template, which the source code holds, with fragments and integers."""
    for part in (*parts, *named.values()):
        if not isinstance(part, Sql | int):
            raise TypeError(f"{part!r} must go through literal() or identifier()")
    return Sql(template.format(*parts, **named))


def joined(parts: Iterable[Sql], separator: LiteralString = ", ") -> Sql:
    return Sql(separator.join(sql("{}", part) for part in parts))


def all_of(conditions: Iterable[Sql]) -> Sql:
    return joined((sql("({})", c) for c in conditions), " AND ") or Sql("TRUE")


def any_of(conditions: Iterable[Sql]) -> Sql:
    return joined((sql("({})", c) for c in conditions), " OR ") or Sql("FALSE")


def union_all(selects: Iterable[Sql]) -> Sql:
    return joined((sql("({})", select) for select in selects), " UNION ALL ")


def identifier(name: str) -> Sql:
    return Sql('"' + name.replace('"', '""') + '"')


def literal(value: object) -> Sql:
    """A Python value as a constant. An aware datetime is a TIMESTAMPTZ."""
    match value:
        case None:
            return Sql("NULL")
        case bool():
            return Sql("TRUE" if value else "FALSE")
        case int():
            return Sql(f"({value})" if value < 0 else str(value))
        case float():
            return Sql(f"'{value!r}'::DOUBLE" if not math.isnan(value) else "'NaN'::DOUBLE")
        case Decimal():
            scale = max(0, -int(value.as_tuple().exponent))
            digits = max(value.adjusted() + 1, 0) + scale
            return Sql(f"'{value:f}'::DECIMAL({max(digits, 1)},{scale})")
        case str() if "\0" in value:
            return sql("({})", joined(map(literal, value.split("\0")), " || chr(0) || "))
        case str():
            return Sql("'" + value.replace("'", "''") + "'")
        case bytes():
            return Sql(f"from_hex('{value.hex()}')")
        case datetime():
            return Sql(f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat()}'")
        case date():
            return Sql(f"DATE '{value.isoformat()}'")
        case list() | tuple():
            return sql("[{}]", joined(map(literal, value)))
    raise TypeError(f"no SQL literal for {value!r}")
