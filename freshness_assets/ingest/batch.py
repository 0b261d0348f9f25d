"""`read_files` without STREAM: all of a path's files, as they are when it is first used."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import duckdb

from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.types import Schema
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.ingest.listing import LandedFile, list_files, watched_folder
from freshness_assets.ingest.options import read_options
from freshness_assets.ingest.reader import OpenedFiles, open_files
from freshness_assets.ingest.scans import NoFilesYet
from freshness_assets.ingest.settling import (
    DEFAULT_SETTLE_SECONDS,
    changed,
    open_for_writing,
    wait_for,
)
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.storage.paths import resolve

_log = logging.getLogger("freshness_assets")


class BatchFiles:
    """Opens each read of a query once. It owns temporary copies: keep it while its SQL runs."""

    def __init__(
        self,
        settings: Settings,
        connection: DuckConnection,
        settle_seconds: float = DEFAULT_SETTLE_SECONDS,
    ) -> None:
        self._settings, self._connection = settings, connection
        self._settle_seconds = settle_seconds
        self._opened: dict[FileRead, OpenedFiles] = {}

    def schema(self, read: FileRead) -> Schema:
        """The last column is `_metadata`, which `*` leaves out."""
        return self._open(read).schema.columns

    def rows(self, read: FileRead, columns: Sequence[str] | None = None) -> Sql:
        return self._open(read).rows(columns)

    def _open(self, read: FileRead) -> OpenedFiles:
        if read not in self._opened:
            opened = self._opened[read] = self._checked(read, self._finished_files(read))
            for file, cause in opened.unreadable.items():
                _log.warning("%s is left out: %s", file.path, cause)
        return self._opened[read]

    def _checked(self, read: FileRead, files: Sequence[LandedFile]) -> OpenedFiles:
        """Open the files. Types taken from a sample are first tried on all their rows."""
        may_sample = not read_options(read).ignore_corrupt
        opened = open_files(self._connection, read, files, may_sample=may_sample)
        if not opened.sampled:
            return opened
        with suppress(duckdb.Error):
            names = [field.name for field in opened.schema.fields]
            counts = joined(sql("count({})", identifier(name)) for name in names)
            self._connection.execute(sql("SELECT {} FROM ({})", counts, opened.rows(names)))
            self._connection.fetchall()
            return opened
        return open_files(self._connection, read, files)

    def _finished_files(self, read: FileRead) -> list[LandedFile]:
        files = list_files(self._settings, read)
        if not files:
            require_folder(self._settings, read)
        return finished_files(files, self._settle_seconds, read.origin)


def require_folder(settings: Settings, read: FileRead) -> None:
    """Refuse a local folder that does not exist, which would read as an empty table."""
    folder, _ = watched_folder(settings, read)
    path = resolve(settings, folder).local
    if path and not path.exists():
        raise NoFilesYet(f"{folder} does not exist.\nIt is looked for at {path}.", read.origin)


def finished_files(
    files: Sequence[LandedFile], settle_seconds: float, origin: SourceLocation | None
) -> list[LandedFile]:
    """The files that are no longer being written. An empty or growing one is left for later."""
    files = [file for file in files if file.size]
    wait_for(files, settle_seconds)
    growing = set(changed(files))
    finished = [file for file in files if file not in growing]
    if busy := next(filter(open_for_writing, finished), None):
        raise FreshnessError(
            f"{busy.path} is still open for writing.\nTry again when its writer has closed it.",
            origin,
        )
    return finished
