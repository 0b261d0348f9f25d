"""What has become of a loaded file whose size or time has changed, judged by its content."""

import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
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
_CLOSING = re.compile(rb"(?:[\s\]}]|</[^<>]+>)*\Z")
_MOST_CLOSING_BYTES = 256
_AVRO_MAGIC = b"Obj\x01"
_AVRO_SYNC_BYTES = 16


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


def enclosed_part(file: LandedFile, entry: LedgerEntry, scratch: Scratch) -> LandedFile | None:
    """Like `loaded_part`, if the file grew before the brackets or the tags that close it."""
    start = max(entry.length - _MOST_CLOSING_BYTES, 0)
    digest, seam, end, length = xxhash.xxh3_64(), b"", b"", 0
    with suppress(Malformed):
        for block in _unpacked(file, _ALL):
            digest.update(block[: (cut := max(start - length, 0))])
            seam += block[cut : max(entry.length - length, 0)]
            end, length = (end + block)[-_MOST_CLOSING_BYTES:], length + len(block)
    closing = _CLOSING.search(end)
    if length <= entry.length or not closing or not closing[0].strip():
        return None
    # An editor may have added the last line end, or taken it away.
    endings = closing[0], *(closing[0].rstrip() + line_end for line_end in (b"", b"\n", b"\r\n"))
    for tail in (e[-size:] for e in endings for size in range(1, min(len(e), len(seam)) + 1)):
        (whole := digest.copy()).update(seam[: -len(tail)] + tail)
        if whole.hexdigest() == entry.digest:
            part = loaded_part(file, entry._replace(length=entry.length - len(tail)), scratch)
            with open(part.location.url, "ab") as out:
                out.write(tail)
            return part
    return None


def _entry_of(file: LandedFile) -> LedgerEntry:
    with suppress(FileNotFoundError):
        return LedgerEntry(file.size, file.modified_ns, *_digest(file, _ALL))
    return LedgerEntry(file.size, file.modified_ns)


def _digest(file: LandedFile, limit: int) -> tuple[int, str]:
    """Of the unpacked content, since packing the same content again gives other bytes."""
    try:
        return _hashed(_unpacked(file, limit, masks_sync=True))
    except Malformed:
        # A workbook, or an archive that is loaded as it is.
        return _hashed(_workbook_parts(file) or _stored(file, limit))


def _workbook_parts(file: LandedFile) -> list[bytes]:
    """The checksums of an .xlsx file's parts, but for those that say who saved it and when."""
    with suppress(zipfile.BadZipFile), file.location.open() as content:
        parts = {part.filename: part for part in zipfile.ZipFile(content).infolist()}
        if "xl/workbook.xml" in parts:
            kept = sorted(name for name in parts if not name.startswith("docProps/"))
            sums = [(name, parts[name].file_size, parts[name].CRC) for name in kept]
            return [xxhash.xxh3_128_digest(repr(sums).encode())]
    return []


def _hashed(blocks: Iterable[bytes]) -> tuple[int, str]:
    digest, length = xxhash.xxh3_64(), 0
    for block in blocks:
        digest.update(block)
        length += len(block)
    return length, digest.hexdigest()


def _unpacked(file: LandedFile, limit: int, masks_sync: bool = False) -> Iterator[bytes]:
    with open_bytes(file.location) as (content, compression):
        blocks = _blocks(content, min(limit, file.size) if compression == "none" else limit)
        sync = _avro_sync(content, file.size) if masks_sync and compression == "none" else b""
        yield from _masked(blocks, sync) if sync else blocks


def _avro_sync(content: IO[bytes], size: int) -> bytes:
    """The marker that ends each block of an Avro file, which every save draws at random."""
    sync = b""
    if content.read(len(_AVRO_MAGIC)) == _AVRO_MAGIC and size > _AVRO_SYNC_BYTES:
        content.seek(size - _AVRO_SYNC_BYTES)
        sync = content.read(_AVRO_SYNC_BYTES)
    content.seek(0)
    return sync


def _masked(blocks: Iterator[bytes], marker: bytes) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        data = (rest + block).replace(marker, bytes(len(marker)))
        rest = data[1 - len(marker) :]
        yield data[: -len(rest)]
    yield rest


def _stored(file: LandedFile, limit: int) -> Iterator[bytes]:
    with file.location.open() as content:
        yield from _blocks(content, min(limit, file.size))


def _blocks(content: IO[bytes], limit: int) -> Iterator[bytes]:
    while block := content.read(min(limit, _BLOCK_BYTES)):
        limit -= len(block)
        yield block
