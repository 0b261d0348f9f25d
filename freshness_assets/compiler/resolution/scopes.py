"""The columns that a FROM clause offers, and how a name finds one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from freshness_assets.compiler import tree
from freshness_assets.compiler.plan import Node, Scalar, SortKey, reference
from freshness_assets.problems import DefinitionError, SourceLocation


@dataclass(frozen=True)
class ScopeColumn:
    """`*` leaves out what is `hidden`; a `join_key` is still there under its table's name."""

    name: str
    value: Scalar
    qualifier: tuple[str, ...] = ()
    hidden: Literal["metadata", "join_key"] | None = None

    def is_in(self, qualifier: Sequence[str]) -> bool:
        return not qualifier or self.qualifier[-len(qualifier) :] == tuple(qualifier)


@dataclass(frozen=True)
class Resolved(tree.Expression):
    """A column that `*` stood for."""

    name: str
    value: Scalar


@dataclass(frozen=True)
class Scope:
    entries: tuple[ScopeColumn, ...] = ()

    @property
    def visible(self) -> list[ScopeColumn]:
        return [entry for entry in self.entries if not entry.hidden]

    def find(self, name: tree.Name) -> tuple[ScopeColumn, tuple[str, ...]] | None:
        """The column that a name starts with, and the struct fields that follow."""
        parts = [part.lower() for part in name.parts]
        for length in reversed(range(len(parts))):
            found = [e for e in self._by_name.get(parts[length], ()) if e.is_in(parts[:length])]
            found = [entry for entry in found if not entry.hidden] or found
            if len({entry.value.sql for entry in found}) > 1:
                raise _ambiguous(name, found)
            if found:
                return found[0], name.parts[length + 1 :]
        return None

    def renamed(self, table: str | None, columns: Sequence[str], at: SourceLocation) -> "Scope":
        visible = self.visible
        if columns:
            check_width(columns, len(visible), table or "The table", at)
            visible = [replace(e, name=name) for e, name in zip(visible, columns, strict=True)]
        entries = [*visible, *(entry for entry in self.entries if entry.hidden == "metadata")]
        qualifier = (table.lower(),) if table else ()
        return Scope(tuple(ScopeColumn(e.name, e.value, qualifier, e.hidden) for e in entries))

    def __add__(self, other: "Scope") -> "Scope":
        return Scope(self.entries + other.entries)

    @cached_property
    def _by_name(self) -> dict[str, list[ScopeColumn]]:
        found = defaultdict(list)
        for entry in self.entries:
            found[entry.name.lower()].append(entry)
        return found


@dataclass(frozen=True)
class PlannedRelation:
    """A planned part of a FROM clause."""

    node: Node
    scope: Scope
    order: tuple[SortKey, ...] = ()
    """What an earlier `|> ORDER BY` asked for, and is still to be sorted by."""

    @classmethod
    def of(cls, node: Node, qualifier: tuple[str, ...] = ()) -> "PlannedRelation":
        return cls(
            node, Scope(tuple(ScopeColumn(c.name, reference(c), qualifier) for c in node.columns))
        )


def check_width(names: Sequence[str], width: int, what: str, at: SourceLocation) -> None:
    if len(names) != width:
        raise DefinitionError(
            f"{what} has {width} column{'s' * (width != 1)}, but is given {len(names)} "
            f"name{'s' * (len(names) != 1)}: {', '.join(names)}.",
            at,
        )


def _ambiguous(name: tree.Name, entries: Sequence[ScopeColumn]) -> DefinitionError:
    choices = sorted({".".join((*entry.qualifier[-1:], entry.name)) for entry in entries})
    advice = (
        f"Write {' or '.join(choices)}." if len(choices) > 1 else "Give them different aliases."
    )
    return DefinitionError(
        f'"{".".join(name.parts)}" could be any of {len(entries)} columns.\n{advice}', name.at
    )
