"""`schemaHints`: the types that a user gives to columns, or to parts of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from freshness_assets.definitions import types as t

_NAME = r"(?:\w+|`(?:[^`]|``)+`)"
_PATH_OR_QUOTED = re.compile(rf"({_NAME}(?:\.{_NAME})+)|`[^`]*`|'[^']*'")
_DOT = "\x1f"


@dataclass(frozen=True)
class SchemaHint:
    """`path` leads into a struct by a field's name, and otherwise by element, key or value."""

    column: str
    path: tuple[str, ...]
    type: t.DataType

    @classmethod
    def of(cls, field: t.Field) -> "SchemaHint":
        """From a field of a schema that was parsed after `with_paths_quoted`."""
        column, *path = field.name.split(_DOT)
        return cls(column, tuple(path), field.type)

    def applied_to(self, known: t.DataType | None) -> t.DataType:
        """The column's type with this hint in place. Parts that it lacks are added."""
        return _with(known, self.path, self.type)


def with_paths_quoted(hints: str) -> str:
    """The hints with each path, such as `who.born`, made one name, so they parse as a schema."""

    def quoted(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        names = (name[1:-1] if name[0] == "`" else name for name in re.findall(_NAME, found[1]))
        return f"`{_DOT.join(names)}`"

    return _PATH_OR_QUOTED.sub(quoted, hints)


def _with(known: t.DataType | None, path: Sequence[str], hinted: t.DataType) -> t.DataType:
    if not path:
        return hinted
    step, rest = path[0].lower(), path[1:]
    if step == "element" and not isinstance(known, t.StructType):
        element = known.element if isinstance(known, t.ArrayType) else None
        return t.ArrayType(_with(element, rest, hinted))
    if step in ("key", "value") and isinstance(known, t.MapType):
        return replace(known, **{step: _with(getattr(known, step), rest, hinted)})
    if isinstance(known, t.ArrayType):
        return t.ArrayType(_with(known.element, path, hinted))
    fields = {f.name.lower(): f for f in known.fields} if isinstance(known, t.StructType) else {}
    field = fields.get(step, t.Field(path[0], t.VOID))
    fields[step] = replace(field, type=_with(field.type, rest, hinted))
    return t.StructType(tuple(fields.values()))
