"""Chooses and opens the files of a COPY INTO, as the types of its table."""

import re
from collections.abc import Sequence
from dataclasses import replace

from freshness_assets.commands.dml.copy_statement import CopyStatement
from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.definitions.types import Field, Schema
from freshness_assets.ingest.batch import finished_files, require_folder
from freshness_assets.ingest.globs import compile_glob
from freshness_assets.ingest.ledger import Ledger
from freshness_assets.ingest.listing import LandedFile, list_files
from freshness_assets.ingest.options import read_options
from freshness_assets.ingest.reader import OpenedFiles, open_files
from freshness_assets.ingest.revisions import revision_of
from freshness_assets.ingest.rows import targets_of
from freshness_assets.ingest.schema import RESCUED
from freshness_assets.ingest.settling import DEFAULT_SETTLE_SECONDS
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import DefinitionError, FreshnessError, did_you_mean

_FOR_STREAMS = ("format", "schemaevolutionmode", "includeexistingfiles", "allowoverwrites")


def file_read(copy: CopyStatement) -> FileRead:
    """The statement as a read, with the defaults of Spark's plain readers."""
    given = dict(copy.format_options or {})
    for option in given.keys() & _FOR_STREAMS:
        raise DefinitionError(f"FORMAT_OPTIONS cannot set {option}.\nRemove it.", copy.origin)
    # The files' schemas are always merged.
    given.pop("mergeschema", None)
    defaults = {"recursivefilelookup": str(copy.files is not None or copy.pattern is not None)}
    if copy.format == "csv":
        defaults["header"] = "false"
        defaults |= {} if "infercolumntypes" in given else {"inferschema": "false"}
    options = defaults | given | {"format": copy.format}
    return FileRead(copy.path, tuple(sorted(options.items())), copy.origin)


def waiting_files(
    settings: Settings, copy: CopyStatement, ledger: Ledger
) -> tuple[list[LandedFile], list[LandedFile]]:
    """The files to load, and those that are passed over though they have changed since."""
    read = file_read(copy)
    listed = list_files(settings, read)
    if not listed:
        require_folder(settings, read)
    new: dict[str, LandedFile] = {}
    changed = []
    for file in _chosen(listed, copy, read):
        known = None if copy.force else ledger.find(file)
        is_same = known and (
            known.entry.describes(file) or revision_of(file, known.entry) == "same"
        )
        if known is None or (known.elsewhere and not is_same):
            new.setdefault(file.real, file)
        elif not is_same:
            changed.append(file)
    return finished_files(list(new.values()), DEFAULT_SETTLE_SECONDS, copy.origin), changed


def _chosen(listed: Sequence[LandedFile], copy: CopyStatement, read: FileRead) -> list[LandedFile]:
    if copy.pattern is not None:
        try:
            glob = compile_glob(copy.pattern.lstrip("/"))
        except re.error:
            raise DefinitionError(f'The pattern "{copy.pattern}" has an unclosed brace.') from None
        return [file for file in listed if glob.fullmatch(file.relative)]
    if copy.files is None:
        return list(listed)
    by_name = {file.relative: file for file in listed}
    names = [name.removeprefix("./").lstrip("/") for name in copy.files]
    for name in () if read_options(read).ignore_missing else names:
        if name not in by_name:
            hint = did_you_mean(name, by_name)
            raise FreshnessError(f'{copy.path} has no data file "{name}".{hint}', copy.origin)
    return [by_name[name] for name in names if name in by_name]


def opened_as(
    connection: DuckConnection, copy: CopyStatement, files: Sequence[LandedFile], into: Schema
) -> OpenedFiles:
    """The files, with only the columns that they have. Those of `into` are read as its types.

    A value that does not fit is refused, unless there is a column or a `mode` for it.
    """
    read = file_read(copy)
    options = read_options(read)
    kept = options.rescue_column or next((f.name for f in into if f.name == RESCUED), None)
    known = () if copy.select_list else tuple(Field(f.name, f.type) for f in into if f.name != kept)
    if copy.by_position and known:
        options = replace(options, schema=known, evolution="rescue")
    elif not options.schema:
        options = replace(options, table_columns=known, evolution="addNewColumns")
    options = replace(options, rescue_column=kept or RESCUED)
    opened = open_files(connection, read, files, options=options)
    if not kept and not options.forgives and (loss := opened.first_loss()):
        raise FreshnessError(
            f"{loss[0].path} has a value that does not fit: {loss[1]}\nNothing was loaded. "
            "In FORMAT_OPTIONS, keep such values with 'rescuedDataColumn' = '_rescued_data', "
            "or accept the loss with 'mode' = 'PERMISSIVE'.",
            copy.origin,
        )
    scans = (rows.group for rows in opened.groups)
    present = {f.name for scan in scans for f in targets_of(scan, opened.schema, options).values()}
    fields = tuple(field for field in opened.schema.fields if field.name in present)
    return replace(opened, schema=replace(opened.schema, fields=fields, rescue=kept))
