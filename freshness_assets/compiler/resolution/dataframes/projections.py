"""The steps that choose, compute and rename columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from freshness_assets.compiler import frame_tree, tree
from freshness_assets.compiler.plan import Column, Node, Projection, Scalar, extend, reference
from freshness_assets.compiler.resolution import (
    expressions,
    generation,
    naming,
    stars,
    time_grouping,
)
from freshness_assets.compiler.resolution.dataframes import values
from freshness_assets.compiler.resolution.dataframes.references import (
    resolved,
    select_list,
    settled,
)
from freshness_assets.compiler.resolution.dataframes.state import FrameColumn, PlannedFrame
from freshness_assets.compiler.resolution.environment import Environment
from freshness_assets.compiler.resolution.pending import Pending
from freshness_assets.compiler.resolution.scopes import Resolved, check_width
from freshness_assets.compiler.scalars.casts import cast
from freshness_assets.compiler.scalars.literals import constant
from freshness_assets.compiler.traversal import reads_of
from freshness_assets.problems import DefinitionError, SourceLocation


def project(
    frame: PlannedFrame, items: Sequence[tree.Expression], at: SourceLocation, env: Environment
) -> PlannedFrame:
    """A select list without aggregates, whose items are settled."""
    pending = Pending(env)
    binder = expressions.Binder(env, frame.scope, "this step", pending, windows={})
    source = time_grouping.with_time_window(tree.Select(at, tuple(items)), frame.relation, binder)
    aliases: dict[str, list[Callable[[expressions.Binder], Scalar]]] = {}
    binder = replace(binder, scope=source.scope, aliases=aliases)
    node, shown = source.node, []
    for item in stars.expanded(items, binder):
        written = naming.unaliased(item)
        names = item.names if isinstance(item, tree.Aliased) else ()
        if isinstance(written, tree.Call) and generation.is_generator(written):
            made = generation.Generation.of(written, names, binder)
            node = made.over(node, pending)
            shown += [FrameColumn(column.name, reference(column)) for column in made.columns]
            continue
        if len(names) > 1:
            raise DefinitionError("Only a generator such as explode takes several names.", item.at)
        name, value = naming.column_name(item), binder.bind(written)
        is_bare = isinstance(item, tree.Name | Resolved)
        shown.append(frame.passed_on(name, value) if is_bare else FrameColumn(name, value))
        if names:
            aliases.setdefault(name.lower(), []).append(_reader(shown, len(shown) - 1, pending))
    return computed(frame, shown, env, pending.provide(node, [entry.value for entry in shown]))


def computed(
    frame: PlannedFrame, shown: Sequence[FrameColumn], env: Environment, node: Node | None = None
) -> PlannedFrame:
    """The frame with the columns `shown`, whose values may be any scalars over its rows."""
    added: dict[Column, Scalar] = {}
    entries = []
    for entry in shown:
        if entry.value.column is None:
            column = env.column(entry.name, entry.value.type)
            added[column] = entry.value
            entry = replace(entry, value=reference(column))
        entries.append(entry)
    return frame.showing(entries, _extended(node or frame.node, added))


def with_columns(
    step: frame_tree.WithColumnsStep, frame: PlannedFrame, env: Environment
) -> PlannedFrame:
    given = {
        name.lower(): tree.Aliased(value.at, settled(value, frame), (name,))
        for name, value in step.columns
    }
    if len(given) < len(step.columns):
        raise DefinitionError("withColumns is given one name twice.")
    items = [given.get(entry.name.lower()) or entry.syntax(step.at) for entry in frame.visible]
    present = {entry.name.lower() for entry in frame.visible}
    items += [item for name, item in given.items() if name not in present]
    return project(frame, items, step.at, env)


def drop(step: frame_tree.DropStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    """As in Spark, dropping what is not there does nothing."""
    names = {name.lower() for name in step.names}
    unwanted = []
    for column in step.columns:
        if isinstance(column, frame_tree.FrameName) and column.frame in frame.marks:
            unwanted.append(resolved(column, frame.as_seen_in(column.frame)))
        elif isinstance(column, tree.Name):
            unwanted.append(resolved(column, frame.scope))
        elif isinstance(column, frame_tree.MatchingColumns):
            unwanted += select_list([column], frame)
    pairs = [(node.name.lower(), node.value) for node in unwanted if isinstance(node, Resolved)]
    return frame.showing(
        entry
        for entry in frame.visible
        if entry.name.lower() not in names and (entry.name.lower(), entry.value) not in pairs
    )


def rename(step: frame_tree.RenameStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    shown = frame.visible
    for old, new in step.pairs:
        shown = [FrameColumn(new, e.value) if e.name.lower() == old.lower() else e for e in shown]
    return frame.showing(shown)


def name_all(step: frame_tree.NamesStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    check_width(step.names, len(frame.visible), "The DataFrame", step.at)
    pairs = zip(step.names, frame.visible, strict=True)
    return frame.showing(FrameColumn(name, entry.value) for name, entry in pairs)


def alias(step: frame_tree.AliasStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    kept = (entry for entry in frame.entries if entry.hidden != "join_key")
    entries = tuple(replace(entry, qualifier=(step.name.lower(),)) for entry in kept)
    return replace(frame, entries=entries)


def to_schema(step: frame_tree.SchemaStep, frame: PlannedFrame, env: Environment) -> PlannedFrame:
    present = {entry.name.lower() for entry in frame.visible}
    shown = []
    for field in step.schema:
        if field.nullable and field.name.lower() not in present:
            value = constant(None, field.type)
        else:
            value = cast(values.by_name(frame.named(field.name)[0].value, field.type), field.type)
        shown.append(FrameColumn(field.name, value))
    return computed(frame, shown, env)


def _reader(
    shown: list[FrameColumn], position: int, pending: Pending
) -> Callable[[expressions.Binder], Scalar]:
    """For an item that reads the alias of an earlier one."""

    def read(_: expressions.Binder) -> Scalar:
        shown[position] = replace(shown[position], value=pending.computed(shown[position].value))
        return shown[position].value

    return read


def _extended(node: Node, added: dict[Column, Scalar]) -> Node:
    """Columns that do not read each other share a projection, so a loop keeps the plan shallow."""
    if not added:
        return node
    if type(node) is Projection and reads_of(added.values()) <= set(node.input.columns):
        return Projection((*node.columns, *added), node.input, (*node.values, *added.values()))
    return extend(node, added)
