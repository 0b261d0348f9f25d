"""Knows a loaded text file again after it was saved with other line ends."""

import codecs
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import xxhash

from freshness_assets.ingest.decoding import open_bytes, read_head
from freshness_assets.ingest.ledger import LedgerEntry
from freshness_assets.ingest.listing import LandedFile
from freshness_assets.ingest.scans import Malformed, Scratch
from freshness_assets.storage.local import LocalLocation

_BLOCK_CHARACTERS = 1 << 20
# Between records and within quotes. Excel ends a row in \r\n, and a line of a cell in \n.
_STYLES = (("\n", "\n"), ("\r\n", "\r\n"), ("\r\n", "\n"), ("\n", "\r\n"), ("\r", "\r"))
# In all other encodings a line end is in single bytes, and Latin-1 passes the rest through.
_WIDE_CODECS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def part_with_loaded_line_ends(
    file: LandedFile, entry: LedgerEntry, scratch: Scratch
) -> tuple[LandedFile, bool] | None:
    """A copy of what was loaded, if the file starts with that but for its line ends.

    With it comes whether the file has more.
    """
    with suppress(Malformed, UnicodeError):
        codec = _WIDE_CODECS.get(read_head(file.location).data[:2], "latin-1")
        for style in _STYLES:
            digest, left, has_more = xxhash.xxh3_64(), entry.length, False
            for block in _respelt(file, codec, *style):
                digest.update(block[:left])
                has_more = bool(block[left:].strip(b"\r\n\0"))
                left = max(left - len(block), 0)
                if has_more:
                    break
            if digest.hexdigest() == entry.digest:
                with (copy := scratch.new_file()).open("wb") as out:
                    out.writelines(_respelt(file, codec, *style))
                    out.truncate(entry.length)
                return replace(file, location=LocalLocation(str(copy))), has_more
    return None


def _respelt(file: LandedFile, codec: str, between: str, within: str) -> Iterator[bytes]:
    """The content with those line ends, and with one after its last line."""
    quotes, last = 0, "\n"
    with open_bytes(file.location) as (content, _):
        text = io.TextIOWrapper(content, codec)
        while block := text.read(_BLOCK_CHARACTERS):
            pieces = [block] if between == within else block.split('"')
            yield '"'.join(
                piece.replace("\n", within if place % 2 else between)
                for place, piece in enumerate(pieces, quotes)
            ).encode(codec)
            quotes, last = quotes + len(pieces) - 1, block[-1]
    if last != "\n":
        yield between.encode(codec)
