"""The landed files that one flow takes in during one refresh."""

import hashlib
import time
from dataclasses import replace
from typing import Any

from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.queries import FileRead
from freshness_assets.ingest.listing import LandedFile, list_files, watched_folder
from freshness_assets.ingest.options import read_options
from freshness_assets.ingest.reader import OpenedFiles, open_files
from freshness_assets.ingest.scans import NoFilesYet
from freshness_assets.ingest.schema import FileSchema
from freshness_assets.ingest.settling import (
    changed,
    open_for_writing,
    settle_seconds,
    settles_at,
    wait_for,
)
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.pending import streamed_reads, waiting_files
from freshness_assets.refresh.streams.state import FlowState, stored_schema
from freshness_assets.storage.location import Location
from freshness_assets.tables.delta.schema import schema_document

_FILES_TO_INFER_FROM = 100


class LandedBatch:
    """Made by listing and waiting. No file is opened until `open`."""

    def __init__(self, attempt: RefreshAttempt, flow: Flow, state: FlowState | None) -> None:
        self._attempt, self._flow = attempt, flow
        self._state = state or FlowState()
        if attempt.recompute:
            # An edited definition may be able to read them.
            self._state = replace(self._state, unreadable={})
        self._ledger = self._state.loaded(attempt.private)
        self._existing: set[LandedFile] = set()
        self.files: dict[FileRead, list[LandedFile]] = {}
        self.opened: dict[FileRead, OpenedFiles] = {}
        for read in streamed_reads(attempt.graph, flow):
            waiting = waiting_files(attempt.settings, read, self._state, self._ledger)
            if state is None and self._passes_over_existing(read, waiting):
                self._existing.update(waiting)
                waiting = []
            self.files[read] = waiting
        # A first start has no columns to offer until it has read a file.
        finished = self._finished(self.chosen, wait=attempt.settle or state is None)
        self.files = {r: [f for f in files if f in finished] for r, files in self.files.items()}

    @property
    def chosen(self) -> set[LandedFile]:
        return {file for files in self.files.values() for file in files}

    @property
    def unreadable(self) -> dict[LandedFile, str]:
        chosen = self.chosen
        causes = (opened.unreadable.items() for opened in self.opened.values())
        return {file: cause for pairs in causes for file, cause in pairs if file in chosen}

    def open(self, may_sample: bool) -> None:
        """Raises `NoFilesYet` if the columns cannot be known."""
        self.opened = {read: self._open(read, may_sample) for read in self.files}

    def state_after(self, state: FlowState) -> FlowState:
        """Writes the ledger. An overwritten file that cannot be read keeps its earlier entry."""
        unreadable = self.unreadable
        loaded = [file for file in self.chosen if file not in unreadable]
        ledger = self._ledger.adding([*self._existing, *loaded])
        paths = {file.path for file in loaded}
        left_out = {path: why for path, why in self._state.unreadable.items() if path not in paths}
        left_out |= {file.path: [file.stamp, cause] for file, cause in unreadable.items()}
        schemas = {
            self._schema_key(read): _document(opened.schema)
            for read, opened in self.opened.items()
            # A header alone says nothing about types.
            if opened.has_values or self._remembered(read) or self._existing
        }
        return replace(
            state,
            ledger=[list(segment) for segment in ledger.segments],
            schemas=schemas,
            unreadable=left_out,
        )

    def _finished(self, files: set[LandedFile], wait: bool) -> set[LandedFile]:
        seconds = settle_seconds(self._attempt.dataset)
        if wait:
            wait_for(files, seconds)
        else:
            now = time.time()
            files = {file for file in files if settles_at(file, seconds) <= now}
        closed = [file for file in files if not open_for_writing(file)]
        return set(closed).difference(changed(closed))

    def _passes_over_existing(self, read: FileRead, found: list[LandedFile]) -> bool:
        """A first start on an empty folder may commit nothing, so it leaves a marker."""
        if read_options(read).include_existing:
            return False
        if not found:
            self._start_marker(read).write(b"")
        return self._attempt.full or self._start_marker(read).stat() is None

    def _start_marker(self, read: FileRead) -> Location:
        digest = hashlib.sha256(f"{self._flow.name}\0{read.path}".encode()).hexdigest()
        return self._attempt.private / f"started-{digest[:16]}"

    def _open(self, read: FileRead, may_sample: bool) -> OpenedFiles:
        connection, files = self._attempt.connection, self.files[read]
        try:
            return open_files(connection, read, files, self._remembered(read), may_sample)
        except NoFilesYet:
            earlier = [
                file
                for file in list_files(self._attempt.settings, read)
                if self._ledger.stamp(file) or file in self._existing
            ]
            if files or not earlier:
                raise
        newest = sorted(earlier, key=lambda file: file.arrived)[-_FILES_TO_INFER_FROM:]
        return replace(open_files(connection, read, newest, None, may_sample), groups=())

    def _remembered(self, read: FileRead) -> FileSchema | None:
        """A flow's only read keeps its columns when its path is edited."""
        schemas = self._state.schemas
        document = schemas.get(self._schema_key(read))
        if document is None and len(schemas) == len(self.files) == 1:
            [document] = schemas.values()
        return document and FileSchema(stored_schema(document), document["rescue"])

    def _schema_key(self, read: FileRead) -> str:
        pattern = read_options(read).name_pattern
        parts = *watched_folder(self._attempt.settings, read), pattern.pattern if pattern else ""
        return "\n".join(parts)


def _document(schema: FileSchema) -> dict[str, Any]:
    return {**schema_document(schema.fields), "rescue": schema.rescue}
