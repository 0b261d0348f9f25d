"""What names mean once every file is known: temporary and private names, LIVE, functions.

Each file is parsed alone, with its names completed from its catalog and schema. Here the
references that mean something else are pointed at it.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from operator import is_
from typing import Any

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.loading.ddl.files import ParsedStatement
from freshness_assets.loading.discovery import Library
from freshness_assets.problems import DefinitionError, SourceLocation

Scope = str | None
Key = tuple[str, ...]


@dataclass(frozen=True)
class Scoped:
    entry: ParsedStatement
    pipeline: Scope


def link(libraries: list[Library]) -> list[Scoped]:
    """Every statement that names a dataset or a function, with its references settled."""
    found = [
        Scoped(entry, library.pipeline)
        for library in libraries
        for entry in library.content.entries
        if entry.name
    ]
    names = _Names(found)
    return [Scoped(names.settle(item), item.pipeline) for item in found]


class _Names:
    def __init__(self, items: list[Scoped]) -> None:
        self._defined: Counter[TableName] = Counter()
        self._functions: set[TableName] = set()
        self._siblings: dict[tuple[Scope, str], TableName] = {}
        self._local: dict[tuple[Scope, str, str], TableName] = {}
        self._owners: dict[TableName, Scope] = {}
        for item in items:
            self._register(item)
        self._renamed = self._clashing_views(items)

    def _register(self, item: Scoped) -> None:
        entry, name = item.entry, item.entry.name
        if name is None or entry.role not in ("dataset", "function"):
            return
        if entry.local:
            self._local[item.pipeline, entry.role, name.table] = name
        if entry.role == "function":
            self._functions.add(name)
            return
        self._defined[name] += 1
        self._siblings.setdefault((item.pipeline, name.table), name)
        if entry.local and not _is_temporary_view(entry):
            self._owners[name] = item.pipeline

    def _clashing_views(self, items: list[Scoped]) -> dict[tuple[Scope, TableName], TableName]:
        """A temporary view yields its full name to any table that also goes by it."""
        views = {(i.pipeline, i.entry.name) for i in items if _is_temporary_view(i.entry)}
        wanted = {name for name, count in self._defined.items() if count > 1}
        for item in items if views else ():
            for query in _queries_in(item.entry.content):
                scope = item.pipeline
                wanted.update(n for k, n in query.tables.items() if not self._nearby(scope, k))
        return {
            (scope, name): replace(name, table=f"{name.table}__{_suffix(scope)}")
            for scope, name in views
            if name and name in wanted
        }

    def _nearby(self, scope: Scope, key: Key) -> TableName | None:
        is_bare = len(key) == 1 or (len(key) == 2 and key[0] == "live")
        return self._local.get((scope, "dataset", key[-1])) if is_bare else None

    def settle(self, item: Scoped) -> ParsedStatement:
        entry, scope = item.entry, item.pipeline
        try:
            content = with_queries(entry.content, lambda query: self._settled(query, scope))
        except DefinitionError as error:
            return replace(entry, problem=entry.problem or error.problem)
        name = entry.name
        if name and _is_temporary_view(entry):
            name = self._renamed.get((scope, name), name)
        if name and isinstance(content, Dataset):
            content = replace(content, name=name, pipeline=scope)
        return replace(entry, name=name, content=content)

    def _settled(self, query: Query, scope: Scope) -> Query:
        tables = {k: self._table(k, name, scope, query.origin) for k, name in query.tables.items()}
        moved = {query.tables[key]: name for key, name in tables.items()}
        streams = (moved[s] if isinstance(s, TableName) else s for s in query.streams)
        functions = {}
        for key, name in query.functions.items():
            temporary = self._local.get((scope, "function", key[0])) if len(key) == 1 else None
            if temporary or name in self._functions:
                functions[key] = temporary or name
        return replace(query, tables=tables, streams=frozenset(streams), functions=functions)

    def _table(self, key: Key, name: TableName, scope: Scope, at: SourceLocation) -> TableName:
        if nearby := self._nearby(scope, key):
            return self._renamed.get((scope, nearby), nearby)
        if len(key) == 2 and key[0] == "live" and name not in self._defined:
            return self._siblings.get((scope, key[1]), name)
        if self._owners.get(name, scope) != scope:
            raise DefinitionError(
                f"{name} is private to another pipeline.\n"
                "Remove PRIVATE or TEMPORARY from its definition to share it.",
                at,
            )
        return name


def _is_temporary_view(entry: ParsedStatement) -> bool:
    return entry.local and isinstance(entry.content, Dataset) and not entry.content.stored


def _suffix(scope: Scope) -> str:
    return re.sub(r"\W", "_", scope).lower() if scope else "temporary"


def with_queries(value: Any, change: Callable[[Query], Query]) -> Any:
    """A definition with `change` applied to each query and expression anywhere inside it."""
    if isinstance(value, str | TableName | SourceLocation):
        return value
    if isinstance(value, Query):
        return change(value)
    if isinstance(value, tuple):
        items = tuple(with_queries(member, change) for member in value)
        return value if all(map(is_, items, value)) else items
    if is_dataclass(value) and not callable(value):
        members = ((f.name, getattr(value, f.name)) for f in fields(value))
        pairs = ((name, old, with_queries(old, change)) for name, old in members if old)
        changed = {name: new for name, old, new in pairs if new is not old}
        return replace(value, **changed) if changed else value
    return value


def _queries_in(value: object) -> list[Query]:
    found: list[Query] = []

    def collect(query: Query) -> Query:
        found.append(query)
        return query

    with_queries(value, collect)
    return found
