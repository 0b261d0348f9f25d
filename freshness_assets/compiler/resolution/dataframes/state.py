"""A frame as far as it has been planned, and how a name finds one of its columns.

A step never removes a column from the plan: it only stops showing it. So a filter or a sort can
still read what a `select` left out, as in Spark, and pruning drops the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import frame_tree, plan, tree
from freshness_assets.compiler.plan import Node, SortKey
from freshness_assets.compiler.resolution.scopes import (
    PlannedRelation,
    Resolved,
    Scope,
    ScopeColumn,
)
from freshness_assets.compiler.traversal import walk
from freshness_assets.problems import DefinitionError, SourceLocation, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.compiler.plan import Scalar


@dataclass(frozen=True)
class Sighting:
    """How a column appeared in a marked frame, `age` steps ago."""

    frame: int
    position: int
    column: ScopeColumn
    age: int = 0


@dataclass(frozen=True)
class FrameColumn(ScopeColumn):
    sightings: tuple[Sighting, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, entry: ScopeColumn) -> FrameColumn:
        if isinstance(entry, FrameColumn):
            return entry
        return cls(entry.name, entry.value, entry.qualifier, entry.hidden)

    def syntax(self, at: SourceLocation) -> Resolved:
        return Resolved(at, self.name, self.value)


@dataclass(frozen=True)
class Planned(frame_tree.FrameRelation):
    """A planned relation where SQL's resolution expects syntax."""

    relation: PlannedRelation


@dataclass(frozen=True)
class PlannedFrame:
    node: Node
    entries: tuple[FrameColumn, ...]
    dropped: tuple[tuple[FrameColumn, ...], ...] = ()
    """What each step stopped showing, the latest first."""
    order: tuple[SortKey, ...] = ()
    """Of the last sort. It takes effect where it matters: in a limit, or at the end."""
    marks: frozenset[int] = frozenset()

    @classmethod
    def of(cls, relation: PlannedRelation) -> PlannedFrame:
        node, entries = relation.node, tuple(map(FrameColumn.of, relation.scope.entries))
        if isinstance(node, plan.Sort) and node.keys:
            everything = replace(node, columns=node.input.columns)
            is_cut = node.limit is not None or node.offset
            return cls(everything if is_cut else node.input, entries, order=node.keys)
        return cls(node, entries)

    @property
    def visible(self) -> list[FrameColumn]:
        return [entry for entry in self.entries if not entry.hidden]

    @property
    def scope(self) -> Scope:
        return Scope(self.entries)

    @property
    def relation(self) -> PlannedRelation:
        return PlannedRelation(self.node, self.scope)

    @property
    def is_stream(self) -> bool:
        return any(isinstance(node, plan.Scan) and node.streaming for node in walk(self.node))

    def orderings(self, at: SourceLocation) -> tuple[tree.Ordering, ...]:
        return tuple(
            tree.Ordering(at, Resolved(at, "", key.value), key.descending, key.nulls_first)
            for key in self.order
        )

    def showing(self, columns: Iterable[FrameColumn], node: Node | None = None) -> PlannedFrame:
        """The frame with these as its columns. Hidden ones, such as `_metadata`, stay."""
        shown = tuple(columns)
        kept = set(map(id, shown))
        gone = tuple(entry for entry in self.visible if id(entry) not in kept)
        return replace(
            self,
            node=node or self.node,
            entries=(*shown, *(entry for entry in self.entries if entry.hidden)),
            dropped=(gone, *self.dropped) if gone else self.dropped,
        )

    def continued_by(self, node: Node) -> PlannedFrame:
        """For an operator that gives the visible columns new ids, and passes on no others."""
        pairs = zip(self.visible, node.columns, strict=True)
        entries = tuple(replace(entry, value=plan.reference(column)) for entry, column in pairs)
        return PlannedFrame(node, entries, marks=self.marks)

    def marked(self, mark: frame_tree.Mark) -> PlannedFrame:
        entries = tuple(
            replace(entry, sightings=(*entry.sightings, Sighting(mark.frame, position, entry)))
            if mark.names is None or entry.name.lower() in mark.names
            else entry
            for position, entry in enumerate(self.entries)
        )
        return replace(self, entries=entries, marks=self.marks | {mark.frame})

    def aged(self) -> PlannedFrame:
        entries = tuple(
            replace(entry, sightings=tuple(replace(s, age=s.age + 1) for s in entry.sightings))
            if entry.sightings
            else entry
            for entry in self.entries
        )
        return replace(self, entries=entries)

    def as_seen_in(self, frame: int, names: Sequence[str] | None = None) -> Scope:
        """The columns that came from a marked frame, under the names that they had there.

        Both sides of a self-join hold that frame. The side that is nearer to it is meant.
        """
        found = [
            (sighting, entry)
            for group in (self.entries, *self.dropped)
            for entry in group
            for sighting in entry.sightings
            if sighting.frame == frame and (names is None or sighting.column.name.lower() in names)
        ]
        ages: dict[int, int] = {}
        for sighting, _ in found:
            ages[sighting.position] = min(sighting.age, ages.get(sighting.position, sighting.age))
        nearest = sorted(found, key=lambda pair: pair[0].position)
        return Scope(
            tuple(
                replace(sighting.column, value=entry.value)
                for sighting, entry in nearest
                if sighting.age == ages[sighting.position]
            )
        )

    def passed_on(self, name: str, value: Scalar) -> FrameColumn:
        """The column that a bare reference in a select list shows again."""
        same = (e for e in self.entries if e.value == value and e.name.lower() == name.lower())
        entry = min(same, key=lambda entry: entry.hidden is not None, default=None)
        if entry is None:
            return FrameColumn(name, value)
        is_unchanged = entry.name == name and not entry.hidden
        return entry if is_unchanged else replace(entry, name=name, hidden=None)

    def named(self, name: str) -> list[FrameColumn]:
        """The columns of exactly that name, in which a dot is just a character."""
        found = [entry for entry in self.visible if entry.name.lower() == name.lower()]
        if not found:
            names = [entry.name for entry in self.visible]
            hint = did_you_mean(name, names) or f"\nThe columns are {', '.join(names)}."
            raise DefinitionError(f'There is no column "{name}".{hint}')
        return found
