"""What has become of a loaded file whose size or time has changed, judged by its content."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import IO, Literal

import xxhash

from freshness_assets.ingest.decoding import open_bytes
from freshness_assets.ingest.ledger import LedgerEntry
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import Malformed, Scratch
from freshness_assets.storage.local import LocalLocation

Revision = Literal["same", "grown", "replaced"]

_BLOCK_BYTES = 1 << 20
_ALL = 1 << 63
_READERS = 8


def entries_of(files: Collection[LandedFile]) -> dict[LandedFile, LedgerEntry]:
    """Reads each file, for its digest."""
    if all(file.location.local for file in files):
        return {file: _entry_of(file) for file in files}
    with ThreadPoolExecutor(_READERS) as pool:
        return dict(zip(files, pool.map(_entry_of, files), strict=True))


def revision_of(file: LandedFile, entry: LedgerEntry) -> Revision:
    """Without a digest, the size is all there is to go by."""
    if not entry.has_digest:
        grown = file.size > entry.size
        return "grown" if grown else "same" if file.size == entry.size else "replaced"
    if _digest(file, entry.length) != (entry.length, entry.digest):
        return "replaced"
    return "grown" if _digest(file, entry.length + 1)[0] > entry.length else "same"


def loaded_part(file: LandedFile, entry: LedgerEntry, scratch: Scratch) -> LandedFile:
    """A file that has grown, with a copy of its earlier content in place of the whole."""
    copy = scratch.new_file()
    with copy.open("wb") as out:
        if entry.has_digest:
            out.writelines(_unpacked(file, entry.length))
        else:
            out.writelines(_stored(file, entry.size))
    return replace(file, location=LocalLocation(str(copy)))


def _entry_of(file: LandedFile) -> LedgerEntry:
    with suppress(FileNotFoundError):
        return LedgerEntry(file.size, file.modified_ns, *_digest(file, _ALL))
    return LedgerEntry(file.size, file.modified_ns)


def _digest(file: LandedFile, limit: int) -> tuple[int, str]:
    """Of the unpacked content, since packing the same content again gives other bytes."""
    try:
        return _hashed(_unpacked(file, limit))
    except Malformed:
        # A workbook, or an archive that is loaded as it is.
        return _hashed(_stored(file, limit))


def _hashed(blocks: Iterator[bytes]) -> tuple[int, str]:
    digest, length = xxhash.xxh3_64(), 0
    for block in blocks:
        digest.update(block)
        length += len(block)
    return length, digest.hexdigest()


def _unpacked(file: LandedFile, limit: int) -> Iterator[bytes]:
    with open_bytes(file.location) as (content, compression):
        yield from _blocks(content, min(limit, file.size) if compression == "none" else limit)


def _stored(file: LandedFile, limit: int) -> Iterator[bytes]:
    with file.location.open() as content:
        yield from _blocks(content, min(limit, file.size))


def _blocks(content: IO[bytes], limit: int) -> Iterator[bytes]:
    while block := content.read(min(limit, _BLOCK_BYTES)):
        limit -= len(block)
        yield block
