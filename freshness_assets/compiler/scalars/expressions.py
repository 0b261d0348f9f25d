"""Builds a `Scalar` from other scalars, keeping track of what it reads and depends on."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from hashlib import blake2b
from string import Formatter
from typing import LiteralString

from freshness_assets.compiler.plan import Column, Scalar, Volatility
from freshness_assets.definitions import types as t
from freshness_assets.duck.text import Sql, identifier, joined, literal, sql
from freshness_assets.duck.types import type_sql

Part = Scalar | Sequence[Scalar] | Sql | int | str | t.DataType
"""What fills a template. A plain `str` becomes a string literal, a sequence is joined by commas."""

_SHORT_ENOUGH_TO_REPEAT = 64
_RAISED = re.compile(r"Could not convert string ['\"]«(.*)»['\"] to INT32", re.DOTALL)
_RAISED_IN_PYTHON = re.compile(r"executing the UDF: DefinitionError: (.*)")


def build(data_type: t.DataType, template: LiteralString, /, *parts: Part, **named: Part) -> Scalar:
    """Fill a template whose value has exactly the DuckDB type that holds `data_type`.

    A scalar may appear any number of times: a long or random one is still evaluated once.
    """
    given: dict[str, Part] = {str(position): part for position, part in enumerate(parts)} | named
    uses = _uses(template)
    repeated = {k: p for k, p in given.items() if isinstance(p, Scalar) and uses[k] > 1}

    def fill(*shared: Scalar) -> Scalar:
        filled = given | dict(zip(repeated, shared, strict=True))
        texts = {key: _text(part) for key, part in filled.items()}
        positional = (texts[str(position)] for position in range(len(parts)))
        text = sql(template, *positional, **{key: texts[key] for key in named})
        used = _scalars_in(part for key, part in filled.items() if uses[key])
        return derived(sql("({})", text), data_type, used)

    return share(fill, *repeated.values(), salt=template)


def converted(
    data_type: t.DataType, template: LiteralString, /, *parts: Part, **named: Part
) -> Scalar:
    """Like `build`, for a template whose value fits `data_type` but has another DuckDB type."""
    return build(
        data_type, "CAST({} AS {})", build(data_type, template, *parts, **named), data_type
    )


def derived(text: Sql, data_type: t.DataType, sources: Iterable[Scalar]) -> Scalar:
    """A scalar that reads, and is as volatile as, its sources together."""
    reads: frozenset[Column] = frozenset()
    volatility = Volatility.NONE
    for source in sources:
        reads |= source.reads
        volatility |= source.volatility
    return Scalar(text, data_type, reads, volatility)


def share(body: Callable[..., Scalar], *values: Scalar, salt: str = "") -> Scalar:
    """`body(*values)`, where the body may use each value many times and it is evaluated once."""
    return _bound(body, values, _is_repeatable, salt)


def attempt(body: Callable[..., Scalar], *values: Scalar) -> Scalar:
    """`body(*values)`, or NULL where the body raises. An error in a value is still raised."""

    def tried(*bound: Scalar) -> Scalar:
        result = body(*bound)
        return build(result.type, "TRY({})", result)

    return _bound(tried, values, lambda v: bool(v.column or v.constant), body.__qualname__)


def fail(message: str, *details: Scalar | str) -> Scalar:
    """A branch for a CASE of any type, which raises the message followed by the details.

    It is a cast that cannot succeed. DuckDB's `error()` counts as volatile, which would forbid
    TRY around it and stop constant folding and filter pushdown. The cast is the key into a map
    of NULL, because DuckDB skips what it can tell is always NULL, as inside `coalesce`.
    """
    shown = [
        build(
            t.STRING, "coalesce(CAST({} AS VARCHAR), 'NULL')" if isinstance(d, Scalar) else "{}", d
        )
        for d in details
    ]
    template = "map([0], [NULL])[CAST(concat({}, {}, '»') AS INTEGER)]"
    return build(t.VOID, template, "«" + message, shown or "")


def each(array: Scalar, body: Callable[[Scalar], Scalar]) -> Scalar:
    """The array of `body(element)`."""
    assert isinstance(array.type, t.ArrayType)
    name = identifier("e" + blake2b(array.sql.encode(), digest_size=4).hexdigest())
    result = body(Scalar(name, array.type.element, array.reads))
    template = "list_transform({}, lambda {}: {})"
    return build(t.ArrayType(result.type), template, array, name, result)


def field_of(struct: Scalar, position: int) -> Scalar:
    assert isinstance(struct.type, t.StructType)
    field = struct.type.fields[position]
    return build(field.type, "struct_extract_at({}, {})", struct, position + 1)


def raised_message(error: str) -> str:
    """The message given to `fail` if that caused this DuckDB error, or else the error itself."""
    found = _RAISED.search(error) or _RAISED_IN_PYTHON.search(error)
    return found[1] if found else error


def volatile(value: Scalar, volatility: Volatility) -> Scalar:
    return replace(value, volatility=value.volatility | volatility)


def _bound(
    body: Callable[..., Scalar],
    values: Sequence[Scalar],
    stays_inline: Callable[[Scalar], bool],
    salt: str,
) -> Scalar:
    if all(map(stays_inline, values)):
        return body(*values)
    # Names come from the content, so equal expressions get equal SQL and nested ones never clash.
    content = "\0".join([salt, body.__qualname__, *(value.sql for value in values)])
    prefix = "v" + blake2b(content.encode(), digest_size=4).hexdigest()
    names = {i: identifier(f"{prefix}_{i}") for i, v in enumerate(values) if not stays_inline(v)}
    result = body(
        *(Scalar(names[i], v.type, v.reads) if i in names else v for i, v in enumerate(values))
    )
    arguments = joined(values[i].sql for i in names)
    text = sql("invoke(lambda {}: {}, {})", joined(names.values()), result.sql, arguments)
    return derived(text, result.type, [result, *values])


def _is_repeatable(value: Scalar) -> bool:
    short = value.constant is not None or len(value.sql) <= _SHORT_ENOUGH_TO_REPEAT
    return short and Volatility.RANDOM not in value.volatility


@cache
def _uses(template: str) -> Counter[str]:
    fields = [name for _, name, _, _ in Formatter().parse(template) if name is not None]
    automatic = iter(range(len(fields)))
    return Counter(name or str(next(automatic)) for name in fields)


def _text(part: Part) -> Sql | int:
    if isinstance(part, Scalar):
        return part.sql
    if isinstance(part, (str, int)):
        return part if isinstance(part, Sql) else literal(part)
    if isinstance(part, Sequence):
        return joined(member.sql for member in _scalars_in([part]))
    return type_sql(part)


def _scalars_in(parts: Iterable[Part]) -> list[Scalar]:
    found: list[Scalar] = []
    for part in parts:
        if isinstance(part, Scalar):
            found.append(part)
        elif isinstance(part, list | tuple):
            found += part
    return found
