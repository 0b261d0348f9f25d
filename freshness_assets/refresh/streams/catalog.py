"""What the names in a flow's query mean."""

from collections.abc import Mapping
from dataclasses import replace

from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import Schema
from freshness_assets.ingest.reader import OpenedFiles
from freshness_assets.ingest.settling import settle_seconds
from freshness_assets.problems import SourceLocation
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.catalog import ProjectCatalog
from freshness_assets.refresh.streams.short_chars import ShortChars


class FlowCatalog(ProjectCatalog):
    """A streamed folder has the columns of the files loaded so far, not of all its files."""

    def __init__(
        self, attempt: RefreshAttempt, opened: Mapping[FileRead, OpenedFiles], short: ShortChars
    ) -> None:
        seconds = settle_seconds(attempt.dataset)
        super().__init__(attempt.graph, attempt.sources, attempt.connection, seconds)
        self.opened, self.short = opened, short

    def schema(self, source: TableName | FileRead, origin: SourceLocation) -> Schema:
        if isinstance(source, FileRead) and source in self.opened:
            return self.opened[source].schema.columns
        fields = super().schema(source, origin)
        short = self.short.get(str(source), ())
        return tuple(replace(f, width=None) if f.name in short else f for f in fields)
