"""Opens a set of landed files as one table, setting aside or naming those that cannot be read."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import duckdb

from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.types import STRING
from freshness_assets.duck.text import Sql, identifier, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.ingest.formats.detection import format_of
from freshness_assets.ingest.formats.records import RECORD_LIMIT
from freshness_assets.ingest.inference.headers import name_key
from freshness_assets.ingest.inference.locales import Ambiguous
from freshness_assets.ingest.inference.profiling import ScanProfile, partition_values, profile
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions, read_options
from freshness_assets.ingest.rows import TypedScan, all_regular, typed_scan
from freshness_assets.ingest.scans import (
    CORRUPT_RECORD,
    FileLayout,
    Malformed,
    NoFilesYet,
    OpenedFile,
    ReadContext,
    Scratch,
)
from freshness_assets.ingest.schema import RESCUED, FileSchema, fixed_fields, resolve_schema
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import StorageError

SAMPLE_ABOVE_BYTES = 1 << 20
# DuckDB cannot be given a path that is not UTF-8, and reads a backslash as a separator.
_UNNAMEABLE = re.compile(r"[\ud800-\udfff]" if os.sep == "\\" else r"[\ud800-\udfff\\]")
_NOT_IN_FILES = (RESCUED, CORRUPT_RECORD)
_READER_ADVICE = re.compile(r"(Try |Possible [fF]ix|LINE \d|\n).*", re.DOTALL)


@dataclass(frozen=True)
class OpenedFiles:
    """Files ready to query. It owns their temporary copies, so keep it while its SQL is in use."""

    schema: FileSchema
    groups: tuple[TypedScan, ...]
    unreadable: Mapping[LandedFile, str]
    """Why each file was left out, which `ignoreCorruptFiles` allows."""
    sampled: bool
    """Its SQL raises a DuckDB error at a value that is unlike those at the start of the files."""
    context: ReadContext

    @property
    def has_values(self) -> bool:
        return any(any(rows.group.forms) for rows in self.groups)

    def first_loss(self) -> tuple[LandedFile, str] | None:
        """A file with a value that has no place in the schema's fields, and that value as JSON."""
        return _first_loss(self.groups, self.context)

    def misfits(self, names: Sequence[str]) -> set[str]:
        """Those of the columns where a value that does not fit becomes NULL."""
        fields = [field for field in self.schema.fields if field.name in names]
        queries = filter(None, (rows.misfits(fields) for rows in self.groups))
        execute = self.context.connection.execute
        return {name for query in queries for (name,) in execute(query).fetchall() if name}

    def may_misfit(self, name: str) -> bool:
        """Whether `misfits` would have to read the files to tell. Any value fits a string."""
        fields = [f for f in self.schema.fields if f.name == name and f.type != STRING]
        return any(rows.misfits(fields) for rows in self.groups)

    def rows(self, names: Sequence[str] | None = None) -> Sql:
        """A SELECT of those columns of the schema, or of all."""
        types = {field.name: field.type for field in self.schema.columns}
        names = list(types) if names is None else names
        selects = [rows.select(self.schema, names, self.context.options) for rows in self.groups]
        nulls = (sql("{} AS {}", cast(sql("NULL"), types[n]), identifier(n)) for n in names)
        return _union(selects or [sql("SELECT {} WHERE FALSE", joined(nulls) or sql("1"))])


def open_files(
    connection: DuckConnection,
    read: FileRead,
    files: Sequence[LandedFile],
    previous: FileSchema | None = None,
    may_sample: bool = False,
    options: ReadOptions | None = None,
) -> OpenedFiles:
    """Infer the files' schema, starting from `previous`, and prepare the SQL for their rows.

    With `may_sample`, large clean files are typed by their first rows and so read only once. If
    that SQL then raises a DuckDB error, the caller opens them again without it. `options` stand
    in for the read's own.
    """
    options = options or read_options(read)
    in_folders = {name_key(name) for file in files for name in partition_values(file)}
    known = [
        field.name for field in fixed_fields(options, previous) if field.name not in _NOT_IN_FILES
    ]
    expected = tuple(name for name in known if name_key(name) not in in_folders)
    opener = _Opener(read, ReadContext(connection, options, expected, Scratch()), previous)
    sources = opener.inspect(files)
    if may_sample and sum(file.size for file in files) > SAMPLE_ABOVE_BYTES:
        try:
            if opened := opener.sampled(sources):
                return opened
        except (duckdb.Error, Malformed):
            pass
    return opener.profiled(sources)


class _Opener:
    def __init__(self, read: FileRead, context: ReadContext, previous: FileSchema | None) -> None:
        self._read, self._context, self._previous = read, context, previous
        self._options = context.options
        self._unreadable: dict[LandedFile, str] = {}

    def inspect(self, files: Sequence[LandedFile]) -> list[OpenedFile]:
        found = (
            self._source(file, normalize=bool(_UNNAMEABLE.search(file.location.url)))
            for file in files
        )
        return [source for source in found if source]

    def sampled(self, sources: Sequence[OpenedFile]) -> OpenedFiles | None:
        groups = [profile(alike, self._context, sample=True) for alike in _by_layout(sources)]
        schema = self._schema(groups)
        if not all(all_regular(group, schema, self._options) for group in groups):
            return None
        return self._opened(groups, schema, sampled=True)

    def profiled(self, sources: Sequence[OpenedFile]) -> OpenedFiles:
        groups = [group for alike in _by_layout(sources) for group in self._profile(alike)]
        try:
            return self._opened(groups, self._schema(groups), sampled=False)
        except Ambiguous as ambiguous:
            for file, cause in ambiguous.causes.items():
                self._refuse(file, cause)
        return self.profiled([s for s in sources if s.file not in self._unreadable])

    def _profile(self, alike: Sequence[OpenedFile]) -> list[ScanProfile]:
        """Files that DuckDB refuses are normalized, and refused for good if that does not help."""
        if isinstance(group := self._try(alike), ScanProfile):
            return [group]
        refused = set(self._refused(alike))
        sources = [source for source in alike if source not in refused]
        for source in (source for source in alike if source in refused):
            normalized = self._source(source.file, normalize=True)
            if normalized and isinstance(cause := self._try([normalized]), str):
                self._refuse(source.file, cause)
            elif normalized:
                sources.append(normalized)
        groups = [self._try(again) for again in _by_layout(sources)]
        if fault := next((group for group in groups if isinstance(group, str)), None):
            raise FreshnessError(f"{self._read.path} cannot be read: {fault}", self._read.origin)
        return [group for group in groups if isinstance(group, ScanProfile)]

    def _refused(self, sources: Sequence[OpenedFile]) -> list[OpenedFile]:
        """The members at fault of a set of files that has failed."""
        if len(sources) == 1:
            return list(sources)
        halves = sources[: len(sources) // 2], sources[len(sources) // 2 :]
        return [
            s for half in halves if isinstance(self._try(half), str) for s in self._refused(half)
        ]

    def _try(self, sources: Sequence[OpenedFile]) -> ScanProfile | str:
        try:
            return profile(sources, self._context, sample=False)
        except Malformed as error:
            return str(error)
        except (duckdb.InvalidInputException, duckdb.IOException, duckdb.DataError) as error:
            return _cause(error, sources[0])
        except duckdb.Error as error:
            if type(error) is not duckdb.Error:
                raise
            return _cause(error, sources[0])

    def _source(self, file: LandedFile, normalize: bool) -> OpenedFile | None:
        try:
            reader = format_of(file, self._context)
            return (reader.normalize if normalize else reader.inspect)(file, self._context)
        except Malformed as error:
            self._refuse(file, str(error))
        except FileNotFoundError:
            if not self._options.ignore_missing:
                self._refuse(file, "it was removed before it could be loaded.")
        except StorageError as error:
            if not file.location.local:
                raise
            self._refuse(file, error.problem.message)
        return None

    def _refuse(self, file: LandedFile, cause: str) -> None:
        if not self._options.ignore_corrupt:
            raise FreshnessError(
                f"{file.path} cannot be read: {cause}\n"
                "Nothing was loaded. To let the other files go on, set ignoreCorruptFiles => true.",
                self._read.origin,
            )
        self._unreadable[file] = cause.splitlines()[0]

    def _schema(self, groups: Sequence[ScanProfile]) -> FileSchema:
        schema = resolve_schema(groups, self._options, self._previous)
        if schema.fields:
            return schema
        causes = [f"\n{file.path} cannot be read: {why}" for file, why in self._unreadable.items()]
        if self._options.row_tag:
            causes.append(f"\nOnly an element named {self._options.row_tag} is a row (rowTag).")
        raise NoFilesYet(
            f"{self._read.path} has no file to take the columns from.{''.join(causes[:3])}\n"
            "Put a file there, or give the columns with schema => 'id INT, …'.",
            self._read.origin,
        )

    def _opened(
        self, groups: Sequence[ScanProfile], schema: FileSchema, sampled: bool
    ) -> OpenedFiles:
        rows = tuple(typed_scan(group, schema, self._context, sampled) for group in groups)
        options = self._options
        strict = options.mode == "FAILFAST"
        keeps_corrupt = any(field.name == CORRUPT_RECORD for field in options.schema or ())
        unguarded = options.schema and not (options.mode or options.evolution or keeps_corrupt)
        if (
            not schema.rescue
            and (strict or unguarded)
            and (loss := _first_loss(rows, self._context))
        ):
            if strict:
                self._refuse(loss[0], f"a value does not fit, and mode is FAILFAST: {loss[1]}")
                return self.profiled(self.inspect(_files(groups, but=loss[0])))
            schema = replace(schema, rescue=RESCUED)
        return OpenedFiles(schema, rows, self._unreadable, sampled, self._context)


def _first_loss(groups: Sequence[TypedScan], context: ReadContext) -> tuple[LandedFile, str] | None:
    for rows in (rows for rows in groups if rows.losses):
        for file, lost in context.connection.execute(rows.first_loss()).fetchall():
            return rows.group.files[file], lost[:300]
    return None


def _files(groups: Sequence[ScanProfile], but: LandedFile) -> list[LandedFile]:
    return [file for group in groups for file in group.files if file != but]


def _by_layout(sources: Sequence[OpenedFile]) -> list[list[OpenedFile]]:
    alike: dict[FileLayout, list[OpenedFile]] = {}
    for source in sources:
        alike.setdefault(source.layout, []).append(source)
    return list(alike.values())


def _union(selects: Sequence[Sql]) -> Sql:
    """Balanced, because DuckDB limits the depth of a query."""
    if len(selects) == 1:
        return selects[0]
    middle = len(selects) // 2
    return sql("({}) UNION ALL ({})", _union(selects[:middle]), _union(selects[middle:]))


def _cause(error: Exception, source: OpenedFile) -> str:
    text = str(error)
    if "maximum_object_size" in text:
        return f"a record is larger than the limit of {RECORD_LIMIT // 1_000_000} MB."
    text = re.sub(r"^[\w ]*Error: ", "", text).replace(f' in file "{source.content.url}"', "")
    return _READER_ADVICE.sub("", text.replace(source.content.url, source.file.name)).strip()
