"""`*`, `table.*`, `struct.*` and their EXCEPT lists."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from freshness_assets.compiler import tree
from freshness_assets.compiler.functions import structs, subscripts
from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.resolution.scopes import Resolved, Scope, ScopeColumn
from freshness_assets.compiler.scalars.expressions import build
from freshness_assets.definitions import types as t
from freshness_assets.problems import DefinitionError, did_you_mean

if TYPE_CHECKING:
    from freshness_assets.compiler.resolution.expressions import Binder


def expanded(nodes: Iterable[tree.Expression], binder: Binder) -> list[tree.Expression]:
    found: list[tree.Expression] = []
    for node in nodes:
        found += _columns(node, binder) if isinstance(node, tree.Star) else [node]
    return found


def _columns(star: tree.Star, binder: Binder) -> list[tree.Expression]:
    qualifier = [part.lower() for part in star.qualifier]
    shown = (None, "join_key") if qualifier else (None,)
    entries = [e for e in binder.scope.entries if e.hidden in shown and e.is_in(qualifier)]
    outer = binder.env.outer
    if qualifier and outer and not entries and not binder.scope.find(_name(star)):
        entries = [e for e in outer.scope.entries if e.hidden in shown and e.is_in(qualifier)]
        if entries:
            kept = _without(entries, star.excluded)
            return [tree.Name(star.at, (*star.qualifier, entry.name)) for entry in kept]
    if entries:
        entries.sort(key=lambda entry: entry.hidden is None)  # Spark puts USING's copies first.
        return [Resolved(star.at, e.name, e.value) for e in _without(entries, star.excluded)]
    if not qualifier:
        raise DefinitionError("* needs a FROM clause.", star.at)
    name = _name(star)
    value = binder.over_rows(binder.clause).lookup(name)
    if value is None or not isinstance(value.type, t.StructType):
        written = ".".join(star.qualifier)
        hint = did_you_mean(written, (e.qualifier[-1] for e in binder.scope.entries if e.qualifier))
        raise DefinitionError(f'"{written}" is neither a table nor a struct.{hint}', star.at)
    fields = _fields(value)
    return [
        tree.Name(star.at, (*name.parts, e.name))
        if e in fields
        else Resolved(star.at, e.name, e.value)
        for e in _without(fields, star.excluded)
    ]


def _name(star: tree.Star) -> tree.Name:
    return tree.Name(star.at, star.qualifier)


def _fields(value: Scalar) -> list[ScopeColumn]:
    assert isinstance(value.type, t.StructType)
    return [
        ScopeColumn(field.name, subscripts.member(value, field.name)) for field in value.type.fields
    ]


def _without(entries: Sequence[ScopeColumn], excluded: Sequence[tree.Name]) -> list[ScopeColumn]:
    scope = Scope(tuple(entries))
    dropped: dict[ScopeColumn, list[tree.Name]] = {}
    for name in excluded:
        found = scope.find(name)
        if found is None or (found[1] and not isinstance(found[0].value.type, t.StructType)):
            written = ".".join(name.parts)
            hint = did_you_mean(written, (entry.name for entry in entries))
            raise DefinitionError(f'EXCEPT names "{written}", which is not there.{hint}', name.at)
        earlier = dropped.setdefault(found[0], [])
        if earlier and not (found[1] and earlier[0].parts):
            raise DefinitionError(f'EXCEPT names "{found[0].name}" twice.', name.at)
        earlier.append(tree.Name(name.at, found[1]))
    kept = [
        replace(entry, value=_trimmed(entry.value, dropped[entry])) if entry in dropped else entry
        for entry in entries
        if all(name.parts for name in dropped.get(entry, ()))
    ]
    if not kept:
        raise DefinitionError("EXCEPT leaves no column.", excluded[0].at)
    return kept


def _trimmed(value: Scalar, excluded: Sequence[tree.Name]) -> Scalar:
    kept = _without(_fields(value), excluded)
    rebuilt = structs.struct_of([entry.name for entry in kept], [entry.value for entry in kept])
    return build(rebuilt.type, "CASE WHEN {} IS NOT NULL THEN {} END", value, rebuilt)
