"""What every file format hands on: a scan, and the columns as the files themselves have them."""

import json
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

from freshness_assets.definitions.types import VARIANT, DataType, nested_types
from freshness_assets.duck.json_numbers import masked
from freshness_assets.duck.text import Sql, literal, sql
from freshness_assets.duck.variant_tags import plain
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.options import ReadOptions
from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.tables.snapshot import parts_of

FILE = sql("file_number")
"""A scan's column that holds the position of each row's file in the scan."""
CORRUPT_RECORD = "_corrupt_record"
"""The column in which the mode PERMISSIVE keeps a line that cannot be parsed."""
COLUMN_LIMIT = 2_000


class Malformed(Exception):
    """Why the file at hand cannot be read. Lines after the first say what to do."""


class NoFilesYet(FreshnessError):
    """There is no file to take the columns from."""


class Scratch:
    """A temporary folder for clean copies. It is made at first use, and goes with this object."""

    @cached_property
    def _folder(self) -> Path:
        folder = tempfile.mkdtemp(prefix="freshness-files-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def new_file(self) -> Path:
        return self._folder / secrets.token_hex(8)


@dataclass(frozen=True)
class ReadContext:
    """What a file format needs from a read. `expected` are the columns known beforehand."""

    connection: DuckConnection
    options: ReadOptions
    expected: tuple[str, ...]
    scratch: Scratch

    @property
    def most_columns(self) -> int:
        """A table that already has more columns than the limit goes on loading them."""
        return max(COLUMN_LIMIT, len(self.expected))

    def require_few_columns(self, count: int) -> None:
        if count > self.most_columns:
            raise Malformed(
                f"it has {count:,} columns, and the limit is {COLUMN_LIMIT:,}.\n"
                "Check its format and separator, or split it into narrower files."
            )


@dataclass(frozen=True)
class RawColumn:
    """A column of a scan. `text` and `json` are two views of the same value."""

    name: str
    text: Sql
    json: Sql
    type: DataType | None = None
    """The type that the file itself gives it. None leaves it to be inferred from the text."""
    native: Sql | None = None
    """The value as that type, where the format stores types."""
    unnamed: bool = False
    """It has no name in the file, so it is never a column and its values are rescued."""
    document: Sql | None = None
    """The value as JSON with `masked` numbers, where that is cheaper than masking `json`."""
    as_double: Sql | None = None
    """A cheaper `text` for a number that a DOUBLE is known to hold, perhaps spelt otherwise."""
    present: Sql | None = None
    """Whether the record has it at all, where that differs from its not being NULL."""
    is_iso: Sql | None = None
    """Where it holds, `text` is a time in ISO 8601, to which the given formats do not apply."""
    zero_padded: bool = False
    """A leading zero is padding, as in month=01, and no part of a code."""
    in_path: bool = False
    """It comes from a folder's name, whose numbers are not in the locale of the file."""

    @classmethod
    def of_text(cls, name: str, text: Sql, unnamed: bool = False) -> "RawColumn":
        return cls(name, text, sql("to_json({})", text), unnamed=unnamed)

    @classmethod
    def of_value(cls, name: str, value: Sql, stored: DataType) -> "RawColumn":
        """For a format that stores types."""
        as_json, document = sql("to_json({})", value), None
        text = sql("{}::VARCHAR", as_json if parts_of(stored) else value)
        if VARIANT in nested_types(stored):
            text, document = plain(as_json), masked(as_json, spelling=True)
            as_json = sql("CAST({} AS JSON)", text)
        return cls(name, text, as_json, stored, value, document=document)


@dataclass(frozen=True)
class RawScan:
    """A SELECT over files. It gives the column `FILE` and whatever `columns` refer to."""

    select: Sql
    columns: tuple[RawColumn, ...]
    decimal_comma: bool | None = False
    """Whether 1,234 is a fraction when nothing else in the file tells. None is "unknown"."""
    value_tag: str | None = None
    """Set for XML, where one element can stand for an array, and its text for a struct."""
    written_whole: bool = False
    """Whether adding a row to such a file changes its earlier bytes, as in Parquet or Excel."""


class FileLayout(Protocol):
    """How a file is laid out. Files with equal layouts are read by one scan."""

    def __hash__(self) -> int: ...
    def scan(self, paths: Sql, files: Sequence["OpenedFile"], context: ReadContext) -> RawScan: ...


@dataclass(frozen=True)
class OpenedFile:
    """A file and where DuckDB reads it: in place, or from a clean temporary copy."""

    file: LandedFile
    content: Location
    layout: FileLayout


def text_list(values: Sequence[str | None]) -> Sql:
    """A constant list. As one JSON string it parses quickly however long it is."""
    document = json.dumps(values, ensure_ascii=False).encode(errors="replace").decode()
    return sql("from_json({}, '[\"VARCHAR\"]')", literal(document))


def by_file(values: Sequence[str | None]) -> Sql:
    """The one of `values` that belongs to the row's file."""
    return sql("{}[{} + 1]", text_list(values), FILE)
