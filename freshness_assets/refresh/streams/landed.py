"""The landed files that one flow takes in during one refresh."""

import hashlib
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.queries import FileRead
from freshness_assets.duck.text import Sql
from freshness_assets.ingest.ledger import LedgerEntry
from freshness_assets.ingest.listing import LandedFile, list_files, real_place, watched_folder
from freshness_assets.ingest.options import read_options
from freshness_assets.ingest.reader import OpenedFiles, open_files
from freshness_assets.ingest.revisions import entries_of
from freshness_assets.ingest.scans import NoFilesYet
from freshness_assets.ingest.schema import FileSchema
from freshness_assets.ingest.settling import (
    changed,
    open_for_writing,
    settle_seconds,
    settles_at,
    wait_for,
)
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.pending import streamed_reads, waiting_files
from freshness_assets.refresh.streams.revised_files import Intake
from freshness_assets.refresh.streams.state import FlowState, stored_schema
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import resolve
from freshness_assets.tables.delta.schema import schema_document

_FILES_TO_INFER_FROM = 100


class LandedBatch:
    """Made by listing and waiting. No file is opened until `open`.

    With a `limit`, it has only the files that the flow had loaded by then.
    """

    def __init__(
        self,
        attempt: RefreshAttempt,
        flow: Flow,
        state: FlowState | None,
        limit: FlowState | None = None,
    ) -> None:
        self._attempt, self._flow = attempt, flow
        self._state = state or FlowState()
        if attempt.recompute:
            # An edited definition may be able to read them.
            self._state = replace(self._state, unreadable={})
        self._ledger = self._state.loaded(attempt.settings, attempt.private)
        self._existing: set[LandedFile] = set()
        self._intakes: dict[FileRead, Intake] = {}
        self.files: dict[FileRead, list[LandedFile]] = {}
        self.opened: dict[FileRead, OpenedFiles] = {}
        self.read_whole: set[LandedFile] = set()
        """The files that a ONCE flow reads without STREAM."""
        for read in streamed_reads(attempt.graph, flow):
            waiting = waiting_files(attempt.graph, flow, read, self._state, self._ledger)
            if state is None and self._passes_over_existing(read, waiting):
                self._existing.update(waiting)
                waiting = []
            if limit:
                loaded = limit.loaded(attempt.settings, attempt.private)
                waiting = [file for file in waiting if loaded.find(file)]
            self.files[read] = waiting
        # A first start has no columns to offer until it has read a file.
        finished = self._finished(self.examined, wait=attempt.settle or state is None)
        self.files = {r: [f for f in files if f in finished] for r, files in self.files.items()}

    @property
    def examined(self) -> set[LandedFile]:
        """The files that are new, or whose size or time has changed."""
        return {file for files in self.files.values() for file in files}

    @property
    def chosen(self) -> set[LandedFile]:
        """Those of `examined` that have rows to give, once the batch is open."""
        return {file for intake in self._intakes.values() for file in intake.files}

    @property
    def unknown(self) -> set[LandedFile]:
        """The files to be read that this flow has never loaded."""
        return {file for file in self.chosen | self.read_whole if not self._ledger.find(file)}

    @property
    def unreadable(self) -> dict[LandedFile, str]:
        chosen = self.chosen
        causes = (opened.unreadable.items() for opened in self.opened.values())
        return {file: cause for pairs in causes for file, cause in pairs if file in chosen}

    @property
    def left_out(self) -> dict[LandedFile, str]:
        ignored = (intake.ignored.items() for intake in self._intakes.values())
        return self.unreadable | {file: cause for pairs in ignored for file, cause in pairs}

    @property
    def assumed_same(self) -> list[LandedFile]:
        return [file for intake in self._intakes.values() for file in intake.assumed_same]

    def open(self, may_sample: bool) -> None:
        """Raises `NoFilesYet` if the columns cannot be known."""
        self._intakes = self._intakes or {
            read: Intake(
                self._attempt, self._flow, read, files, self._ledger, self._stored_schema(read)
            )
            for read, files in self.files.items()
        }
        self.opened = {read: self._open(read, may_sample) for read in self.files}

    def rows(self, read: FileRead, names: Sequence[str]) -> Sql:
        return self._intakes[read].new_rows(self.opened[read], names)

    def state_after(self, state: FlowState) -> FlowState:
        """Writes the ledger. A changed file that is left out keeps its earlier entry."""
        left_out = self.left_out
        done = (self.examined | self.read_whole).difference(left_out)
        entries = {file: LedgerEntry.passing_over(file) for file in self._existing}
        entries |= entries_of(done)
        for read, intake in self._intakes.items():
            for file, digest in intake.row_digests(self.opened[read]).items():
                if file in done:
                    entries[file] = entries[file]._replace(row_digest=digest)
            entries |= intake.never_loaded
        ledger = self._ledger.adding(entries)
        paths = {file.path for file in done}
        causes = {path: why for path, why in self._state.unreadable.items() if path not in paths}
        causes |= {file.path: [file.stamp, cause] for file, cause in left_out.items()}
        schemas = {
            self._schema_key(read): _document(opened.schema)
            for read, opened in self.opened.items()
            # A header alone says nothing about types.
            if opened.has_values or self._stored_schema(read) or self._existing
        }
        overwritten = (
            f"{file.path} was overwritten"
            for intake in self._intakes.values()
            for file in intake.overwritten
        )
        return replace(
            state,
            ledger=[list(segment) for segment in ledger.segments],
            schemas=schemas,
            unreadable=causes,
            outlived=state.outlived or next(overwritten, ""),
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
        markers = [self._start_marker(self._flow.name, read.path)]
        if self._attempt.record is None:
            # No flow has a position yet, so the start counts whatever is renamed or respelt.
            markers.append(self._start_marker("", ""))
        for marker in () if found else markers:
            marker.write(b"")
        return self._attempt.full or not any(marker.stat() for marker in markers)

    def _start_marker(self, flow: str, path: str) -> Location:
        digest = hashlib.sha256(f"{flow}\0{path}".encode()).hexdigest()
        return self._attempt.private / f"started-{digest[:16]}"

    def _open(self, read: FileRead, may_sample: bool) -> OpenedFiles:
        connection, intake = self._attempt.connection, self._intakes[read]
        may_sample = may_sample and not intake.grown
        try:
            return open_files(connection, read, intake.files, self._stored_schema(read), may_sample)
        except NoFilesYet:
            earlier = [
                file
                for file in list_files(self._attempt.settings, read)
                if self._ledger.find(file) or file in self._existing
            ]
            if intake.files or not earlier:
                raise
        newest = sorted(earlier, key=lambda file: file.arrived)[-_FILES_TO_INFER_FROM:]
        return replace(open_files(connection, read, newest, None, may_sample), groups=())

    def _stored_schema(self, read: FileRead) -> FileSchema | None:
        """A read keeps its columns when its folder is respelt, and a flow's only read always."""
        schemas, key = self._state.schemas, self._schema_key(read)
        document = schemas.get(key)
        if document is None:
            real = self._real_folder(key)
            alike = [schema for k, schema in schemas.items() if self._real_folder(k) == real]
            if len(schemas) == len(self.files) == 1:
                alike = list(schemas.values())
            document = alike[0] if len(alike) == 1 else None
        return document and FileSchema(stored_schema(document), document["rescue"])

    def _schema_key(self, read: FileRead) -> str:
        """Reads of the same files may differ in their options, and so are numbered."""
        key = self._files_key(read)
        number = [other for other in self.files if self._files_key(other) == key].index(read)
        return f"{key}\n{number}" if number else key

    def _files_key(self, read: FileRead) -> str:
        pattern = read_options(read).name_pattern
        parts = *watched_folder(self._attempt.settings, read), pattern.pattern if pattern else ""
        return "\n".join(parts)

    def _real_folder(self, schema_key: str) -> str:
        folder = schema_key.partition("\n")[0]
        with suppress(FreshnessError):
            return real_place(resolve(self._attempt.settings, folder))
        return folder


def _document(schema: FileSchema) -> dict[str, Any]:
    return {**schema_document(schema.fields), "rescue": schema.rescue}
