"""What a stream takes from files that it has loaded before: only the rows that are new."""

from collections.abc import Sequence
from contextlib import suppress

import duckdb

from freshness_assets.definitions.datasets import Flow
from freshness_assets.definitions.queries import FileRead
from freshness_assets.duck.text import Sql, sql, union_all
from freshness_assets.ingest.ledger import KnownFile, Ledger, LedgerEntry
from freshness_assets.ingest.line_ends import part_with_loaded_line_ends
from freshness_assets.ingest.listing import LandedFile, list_files
from freshness_assets.ingest.options import read_options
from freshness_assets.ingest.reader import OpenedFiles, open_files
from freshness_assets.ingest.revisions import enclosed_part, loaded_part, revision_of
from freshness_assets.ingest.row_digests import (
    added_rows,
    row_digests,
    scattered_rows,
    without_rows,
)
from freshness_assets.ingest.scans import Scratch
from freshness_assets.ingest.schema import FileSchema
from freshness_assets.problems import FreshnessError
from freshness_assets.refresh.attempt import RefreshAttempt
from freshness_assets.refresh.streams.appended import StreamStopped
from freshness_assets.refresh.streams.evidence import has_rows_of, held_values
from freshness_assets.refresh.streams.staging import fetch

_FILES_NAMED = 3


class Intake:
    """The waiting files of one read, sorted out by what the ledger knows of each.

    The new rows of a file that grew are its rows less those of the bytes loaded before. Both are
    read by the ordinary reader, so headers, encodings and quoted line ends need no other care.
    In a file that was written again whole, the earlier rows are found by their digest.
    """

    def __init__(
        self,
        attempt: RefreshAttempt,
        flow: Flow,
        read: FileRead,
        waiting: Sequence[LandedFile],
        ledger: Ledger,
        schema: FileSchema | None,
    ) -> None:
        self._attempt, self._flow, self._read, self._schema = attempt, flow, read, schema
        self._scratch = Scratch()
        self._in_use: list[OpenedFiles] = []
        self.files: list[LandedFile] = []
        """Those to be read."""
        self.grown: dict[LandedFile, LandedFile | Sequence[int]] = {}
        """Each file that grew, with the part that was loaded or the positions of its new rows."""
        self._same_rows: dict[LandedFile, str] = {}
        self.never_loaded: dict[LandedFile, LedgerEntry] = {}
        """Files that were there before the stream began, and have only been touched since."""
        self.overwritten: list[LandedFile] = []
        self.ignored: dict[LandedFile, str] = {}
        self.assumed_same: list[LandedFile] = []
        """Files of format 1 that kept their size, where the table cannot show their content."""
        self._same_size: list[LandedFile] = []
        moved = ledger.moved(waiting)
        for file in waiting:
            if known := ledger.find(file) or moved.get(file):
                with suppress(FileNotFoundError):
                    self._revisit(file, known)
            else:
                self.files.append(file)
        self.overwritten += self._overwritten_at_same_size(ledger)
        self._apply_overwrite_option()

    def new_rows(self, opened: OpenedFiles, names: Sequence[str]) -> Sql:
        """`opened` holds `files`."""
        grown = {file: how for file, how in self.grown.items() if file not in opened.unreadable}
        if not grown:
            return opened.rows(names)

        def reopened(files: Sequence[LandedFile]) -> OpenedFiles:
            return open_files(self._attempt.connection, self._read, files, opened.schema)

        parts = [part for part in grown.values() if isinstance(part, LandedFile)]
        earlier = [reopened(parts)] if parts else []
        for file, positions in grown.items():
            if not isinstance(positions, LandedFile):
                earlier.append(without_rows(reopened([file]), positions))
        self._in_use += earlier
        loaded = union_all(files.rows(names) for files in earlier)
        return sql("FROM ({}) EXCEPT ALL FROM ({})", opened.rows(names), loaded)

    def row_digests(self, opened: OpenedFiles) -> dict[LandedFile, str]:
        """Those to be noted in the ledger. `opened` holds `files`."""
        return row_digests(opened, self.files) | self._same_rows

    def _revisit(self, file: LandedFile, known: KnownFile) -> None:
        revision = revision_of(file, known.entry)
        if not known.entry.digest and revision != "replaced":
            # Format 1 stored no digest, so a verdict from the size is checked against the table.
            expected = read_options(self._read).allow_overwrites
            if revision == "same" and not expected:
                self._same_size.append(file)
                return
            found = self._in_table([loaded_part(file, known.entry, self._scratch)])
            if found is False or (found is None and expected):
                revision = "replaced"
        part = None
        if revision == "replaced" and (resaved := self._with_other_line_ends(file, known.entry)):
            part, has_more = resaved
            revision = revision if has_more else "same"
        if revision == "same":
            self._same_rows[file] = known.entry.row_digest
            if not known.entry.was_loaded:
                self.never_loaded[file] = LedgerEntry.passing_over(file)
            return
        if revision == "grown" and (known.entry.has_digest or not known.elsewhere):
            part = loaded_part(file, known.entry, self._scratch)
        elif known.entry.has_digest and not part:
            part = enclosed_part(file, known.entry, self._scratch)
        if part and self._keeps_rows_of(file, part):
            self.grown[file] = part
            self.files.append(file)
            return
        if (added := self._added_rows(file, known.entry)) is not None:
            if added:
                self.grown[file] = added
                self.files.append(file)
            else:
                self._same_rows[file] = known.entry.row_digest
            return
        another_file = known.elsewhere or not known.entry.was_loaded
        (self.files if another_file else self.overwritten).append(file)

    def _with_other_line_ends(
        self, file: LandedFile, entry: LedgerEntry
    ) -> tuple[LandedFile, bool] | None:
        options = read_options(self._read)
        is_one_value = options.format == "binaryFile" or options.whole_text
        if is_one_value or entry.row_digest or not entry.has_digest:
            return None
        return part_with_loaded_line_ends(file, entry, self._scratch)

    def _added_rows(self, file: LandedFile, entry: LedgerEntry) -> Sequence[int] | None:
        if entry.row_digest:
            with suppress(FreshnessError):
                opened = open_files(self._attempt.connection, self._read, [file], self._schema)
                added = added_rows(opened, entry.row_digest)
                if added is not None or not opened.groups:
                    return added
                if held := held_values(self._attempt, self._flow, self._read, opened):
                    return scattered_rows(opened, entry.row_digest, *held)
        return None

    def _overwritten_at_same_size(self, ledger: Ledger) -> list[LandedFile]:
        """Copying a project touches every file, so they are judged together.

        An overwrite brings rows and takes others away. Rows that the table merely lacks were
        deleted from it, or left out by an earlier query.
        """
        found = self._in_table(self._same_size) if self._same_size else True
        if found is None:
            self.assumed_same = self._same_size
        if found is not False:
            return []
        loaded = [f for f in list_files(self._attempt.settings, self._read) if ledger.find(f)]
        return [] if self._in_table(loaded, only=True) else self._not_in_table(self._same_size)

    def _not_in_table(self, files: list[LandedFile]) -> list[LandedFile]:
        """Those at fault of some files whose rows the table does not all have."""
        if len(files) == 1:
            return files
        halves = files[: len(files) // 2], files[len(files) // 2 :]
        return [f for h in halves if self._in_table(h) is False for f in self._not_in_table(h)]

    def _in_table(self, files: Sequence[LandedFile], only: bool = False) -> bool | None:
        with suppress(FreshnessError):
            opened = open_files(self._attempt.connection, self._read, files, self._schema)
            return has_rows_of(self._attempt, self._flow, self._read, opened, only)
        return None

    def _keeps_rows_of(self, file: LandedFile, part: LandedFile) -> bool:
        """False if the added bytes changed an earlier row, as by finishing its last line."""
        connection = self._attempt.connection
        whole = open_files(connection, self._read, [file], self._schema)
        if whole.unreadable:
            return True
        try:
            earlier = open_files(connection, self._read, [part], whole.schema)
            names = [field.name for field in whole.schema.columns]
            lost = sql("FROM ({}) EXCEPT ALL FROM ({})", earlier.rows(names), whole.rows(names))
            return not earlier.unreadable and not fetch(self._attempt, sql("{} LIMIT 1", lost))
        except (FreshnessError, duckdb.DataError):
            return False

    def _apply_overwrite_option(self) -> None:
        allowed = read_options(self._read).allow_overwrites
        if allowed:
            self.files += self.overwritten
        elif allowed is False:
            cause = "it was overwritten after it was loaded, and allowOverwrites is false."
            self.ignored, self.overwritten = dict.fromkeys(self.overwritten, cause), []
        elif not all(map(self._was_passed_over, self.overwritten)):
            raise self._stopped()

    def _was_passed_over(self, file: LandedFile) -> bool:
        """Whether the file changed before the last refresh of a release that went on regardless."""
        record, local = self._attempt.record, file.location.local
        if record is None or not record.is_of_earlier_release:
            return False
        # A copy may keep its time of modification.
        return (local.stat().st_ctime if local else file.arrived) < record.started_at

    def _stopped(self) -> StreamStopped:
        name = self._attempt.dataset.name
        waiting = f"Until that is settled, it loads nothing from {_named(self.files)}.\n"
        return StreamStopped(
            f"{name} is stopped, with its rows as they were: what it loaded from "
            f"{_named(self.overwritten)} has since been changed.\n{waiting if self.files else ''}"
            "To add the new content to the earlier rows, set allowOverwrites => true in "
            "read_files. To pass over it, set allowOverwrites => false.\n"
            f"To replace the earlier rows, go back to before they were loaded with `freshness "
            f"rewind {name} --to VERSION`, or load all files again with `freshness refresh --full "
            f"--allow-data-loss {name}`.",
            self._read.origin or self._attempt.dataset.origin,
        )


def _named(files: Sequence[LandedFile]) -> str:
    more = len(files) - _FILES_NAMED
    paths = ", ".join(file.path for file in files[:_FILES_NAMED])
    return f"{paths} and {more:,} more files" if more > 0 else paths
