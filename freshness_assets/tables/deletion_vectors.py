"""Reads and writes Delta's deletion vectors."""

import base64
import re
import struct
import uuid
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from urllib.parse import unquote

from freshness_assets.libraries import pyroaring
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.tables.errors import MissingFile
from freshness_assets.tables.snapshot import DataFile, DeletionVector, Snapshot

_PORTABLE = struct.pack("<I", 1681511377)
_LOWER, _UPPER = "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_Z85_TO_BASE85 = str.maketrans(
    f"{_LOWER}{_UPPER}.-:+=^!/*?&<>()[]{{}}@%$#", f"{_UPPER}{_LOWER}!#$%&()*+-;<=>?@^_`{{|}}~"
)
_BASE85_TO_Z85 = {theirs: ours for ours, theirs in _Z85_TO_BASE85.items()}
_ENCODED_UUID_LENGTH = 20
_KEPT_VECTORS = 1024
_FILE_FORMAT = b"\x01"
_TIGHT_BOUNDS = re.compile(r'(?s)(.*)"tightBounds"\s*:\s*(true|null)')


def deleted_rows(snapshot: Snapshot, file: DataFile) -> "pyroaring.BitMap64":
    """The numbers of the file's rows that are deleted."""
    vector = file.deletion_vector
    if vector is None:
        return pyroaring.BitMap64()
    try:
        content = _content(snapshot, vector)
        if not content.startswith(_PORTABLE):
            raise ValueError("its format is unknown")
        rows = pyroaring.BitMap64.deserialize(content[len(_PORTABLE) :])
        if len(rows) != vector.cardinality:
            raise ValueError("it does not hold as many rows as the log says")
    except ValueError as error:
        raise FreshnessError(
            f"The deletion vector of {snapshot.locate(file.path)} is damaged: {error}."
        ) from None
    return rows


def vector_of(rows: "pyroaring.BitMap64") -> DeletionVector:
    """An inline vector of these rows."""
    content = _PORTABLE + rows.serialize()
    encoded = base64.b85encode(content, pad=True).decode().translate(_BASE85_TO_Z85)
    return DeletionVector("i", encoded, None, len(content), len(rows))


def with_vectors(
    table: Location, deleted: Mapping[DataFile, "pyroaring.BitMap64"]
) -> tuple[DataFile, ...]:
    """The files with exactly these rows deleted. All their vectors are written as one file."""
    if not deleted:
        return ()
    name = base64.b85encode(uuid.uuid4().bytes).decode().translate(_BASE85_TO_Z85)
    stored, files = bytearray(_FILE_FORMAT), []
    for file, rows in deleted.items():
        rows.run_optimize()
        content = _PORTABLE + rows.serialize()
        vector = DeletionVector("u", name, len(stored), len(content), len(rows))
        stored += struct.pack(">I", len(content)) + content + struct.pack(">I", zlib.crc32(content))
        files.append(replace(file, deletion_vector=vector, stats_json=_wide_bounds(file)))
    (table / str(vector_path(vector))).write(bytes(stored))
    return tuple(files)


def vector_paths(files: Iterable[DataFile]) -> list[str]:
    """The files that hold the vectors of these, each once."""
    vectors = {f.deletion_vector.reference: f.deletion_vector for f in files if f.deletion_vector}
    return [path for vector in vectors.values() if (path := vector_path(vector))]


def _wide_bounds(file: DataFile) -> str:
    """Its statistics, saying that a minimum or maximum may be that of a deleted row.

    They are edited as text, because `json` cannot write a decimal exactly.
    """
    text = (file.stats_json or "").strip()
    if file.stats.get("tightBounds") is False:
        return text
    if "tightBounds" in file.stats:
        return _TIGHT_BOUNDS.sub(r'\1"tightBounds":false', text, count=1)
    return text[:-1] + ',"tightBounds":false}'


@lru_cache(maxsize=_KEPT_VECTORS)
def vector_path(vector: DeletionVector) -> str | None:
    """The file that holds the vector, unless the log itself does."""
    if vector.storage == "i":
        return None
    if vector.storage == "p":
        return unquote(vector.reference)
    prefix = vector.reference[:-_ENCODED_UUID_LENGTH]
    name = uuid.UUID(bytes=_z85(vector.reference[-_ENCODED_UUID_LENGTH:]))
    return f"{prefix}/deletion_vector_{name}.bin".removeprefix("/")


def _content(snapshot: Snapshot, vector: DeletionVector) -> bytes:
    path = vector_path(vector)
    if path is None:
        return _z85(vector.reference)[: vector.size]
    return _stored(snapshot.locate(path), vector)


@lru_cache(maxsize=_KEPT_VECTORS)
def _stored(source: Location, vector: DeletionVector) -> bytes:
    try:
        # A length comes before the vector, and a checksum after it.
        framed = source.read_range((vector.offset or 1) + 4, vector.size + 4)
    except FileNotFoundError:
        raise MissingFile.at(source) from None
    content, checksum = framed[:-4], framed[-4:]
    if zlib.crc32(content) != int.from_bytes(checksum, "big"):
        raise ValueError("its checksum is wrong")
    return content


def _z85(text: str) -> bytes:
    return base64.b85decode(text.translate(_Z85_TO_BASE85))
