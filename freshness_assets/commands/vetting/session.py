"""A script's session that has each table put in place as soon as a statement names it."""

from collections.abc import Callable
from dataclasses import dataclass, field

from freshness_assets.commands.context import ScriptSession
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import Query
from freshness_assets.problems import SourceLocation


@dataclass(kw_only=True)
class WatchedSession(ScriptSession):
    on_name: Callable[[TableName, SourceLocation | None], None] = field(repr=False)
    on_query: Callable[[Query, bool], None] = field(repr=False)
    """It is also told whether the query is a scalar expression."""

    def name(self, parts: tuple[str, ...], origin: SourceLocation | None = None) -> TableName:
        name = super().name(parts, origin)
        self.on_name(name, origin)
        return name

    def query(self, text: str, origin: SourceLocation) -> Query:
        query = super().query(text, origin)
        self.on_query(query, False)
        return query

    def expression(self, text: str, origin: SourceLocation) -> Query:
        query = super().expression(text, origin)
        self.on_query(query, True)
        return query
