"""A landed file's bytes without their compression, and its text whatever the encoding."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, cast

from freshness_assets.ingest.joined_streams import JoinedStreams
from freshness_assets.ingest.scans import Malformed, Scratch
from freshness_assets.libraries import pyarrow
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.location import Location
from freshness_assets.storage.text import encoding_of

HEAD_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 20

COMPRESSED_NAME = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|zip)$")
_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "bzip2": re.compile(rb"BZh\d(1AY&SY|\x17rE8P)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "zip": re.compile(rb"PK\x03\x04"),
}
_WITH_MARK = {
    "utf-8": "utf-8-sig",
    **{f"utf-{bits}-{order}": f"utf-{bits}" for bits in (16, 32) for order in ("le", "be")},
}
UNDECODED = re.compile("[\udc80-\udcff]")
"""Stands for each byte that is not text, where `open_text` is told to be lenient."""
_GIVE_ENCODING = "\nName its encoding, as in encoding => 'windows-1251', or save it as UTF-8."


@dataclass(frozen=True)
class Head:
    """The start of a file's content, and all of it if `whole`."""

    data: bytes
    whole: bool
    compression: str

    def native_text(self, encoding: str | None) -> str | None:
        """The complete lines, if DuckDB can decompress and decode the file by itself."""
        if self.compression not in ("none", "gzip") or encoding not in (None, "utf-8"):
            return None
        lines = self.data if self.whole else self.data[: self.data.rfind(b"\n") + 1]
        try:
            return None if b"\0" in self.data else lines.decode("utf-8-sig")
        except UnicodeDecodeError:
            return None


def read_head(location: Location) -> Head:
    with open_bytes(location) as (content, compression):
        data = content.read(HEAD_BYTES + 1)
    return Head(data[:HEAD_BYTES], len(data) <= HEAD_BYTES, compression)


def decompressed(location: Location, scratch: Scratch) -> LocalLocation:
    copy = scratch.new_file()
    with open_bytes(location) as (content, _), copy.open("wb") as out:
        shutil.copyfileobj(content, out)
    return LocalLocation(str(copy))


def blocks(location: Location) -> Iterator[bytes]:
    """The content in pieces of 1 MiB. Reading it to the end checks any checksum."""
    with open_bytes(location) as (content, _):
        yield from iter(lambda: content.read(_BLOCK_BYTES), b"")


def verify_checksum(location: Location, head: Head) -> None:
    """DuckDB unpacks gzip without looking at its checksum."""
    if head.compression != "none" and not head.whole:
        deque(blocks(location), maxlen=0)


@contextmanager
def open_text(location: Location, encoding: str | None, lenient: bool = False) -> Iterator[IO[str]]:
    """The text with its own line ends and without a byte-order mark."""
    encoding = _codec(location, encoding)
    errors = "surrogateescape" if lenient else "strict"
    try:
        with open_bytes(location) as (content, _):
            yield io.TextIOWrapper(content, encoding, errors, newline="")
    except UnicodeError as error:
        line, name = _first_undecodable_line(location, encoding), encoding.removesuffix("-sig")
        raise Malformed(f"line {line:,} is not {name.upper()} text.{_GIVE_ENCODING}") from error


def escaped(line: str) -> str:
    """A line that was read leniently, with each byte that is not text written as \\xNN."""
    return UNDECODED.sub(lambda byte: f"\\x{ord(byte[0]) & 0xFF:02x}", line)


def bounded_lines(text: IO[str], limit: int) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(limit + 1), ""), 1):
        if len(line) > limit:
            raise too_long(number, limit)
        yield line


def too_long(line: int, limit: int) -> Malformed:
    return Malformed(
        f"line {line:,} is longer than the limit of {limit // 1_000_000} MB.\n"
        "Check the file's format, or split it into smaller records."
    )


@contextmanager
def open_bytes(location: Location) -> Iterator[tuple[IO[bytes], str]]:
    """The unpacked content, and the name of its compression."""
    with ExitStack() as stack:
        raw = stack.enter_context(location.open())
        magic = raw.read(10)
        raw.seek(0)
        compression = next((n for n, mark in _COMPRESSIONS.items() if mark.match(magic)), "none")
        try:
            yield stack.enter_context(_decompressing(raw, compression)), compression
        except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if compression == "none" or getattr(error, "errno", None):
                raise
            raise Malformed(f"its {compression} data is damaged or cut short.") from error


def _decompressing(raw: IO[bytes], compression: str) -> IO[bytes]:
    match compression:
        case "gzip":
            return cast(IO[bytes], gzip.GzipFile(fileobj=raw))
        case "bzip2":
            return io.BufferedReader(JoinedStreams(raw, bz2.BZ2Decompressor))
        case "xz":
            return io.BufferedReader(JoinedStreams(raw, lzma.LZMADecompressor))
        case "zstd":
            return io.BufferedReader(pyarrow.CompressedInputStream(raw, "zstd"))
        case "zip":
            return _only_member(zipfile.ZipFile(raw))
    return raw


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    names = [n for n in archive.namelist() if not n.endswith("/") and not n.startswith("__MACOSX")]
    if "[Content_Types].xml" in names:
        raise Malformed("it is a spreadsheet or another office document.\nUse format => 'excel'.")
    if len(names) != 1:
        raise Malformed(f"it is a zip archive of {len(names)} files, not one.\nUnpack it.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:
        raise Malformed("it is encrypted, or zipped in an unusual way.\nUnpack it.") from error


def _codec(location: Location, given: str | None) -> str:
    if given in _WITH_MARK and read_head(location).data.startswith("\ufeff".encode(given)):
        return _WITH_MARK[given]
    if given:
        return given
    sample = _sample(location)
    if sample.startswith(b"PAR1"):
        raise Malformed("it is a Parquet file.\nUse format => 'parquet'.")
    if any(mark.match(sample) for mark in _COMPRESSIONS.values()):
        raise Malformed(
            "it is compressed twice.\nUnpack it once. For a workbook, use format => 'excel'."
        )
    if codec := encoding_of(sample):
        return codec
    raise Malformed("it holds binary data, not text.")


def _sample(location: Location) -> bytes:
    """The first block that is not plain ASCII, which alone can show the encoding."""
    with open_bytes(location) as (content, _):
        while block := content.read(HEAD_BYTES):
            if not block.isascii() or b"\0" in block:
                return block + content.read(HEAD_BYTES)
    return b""


def _first_undecodable_line(location: Location, encoding: str) -> int:
    with open_bytes(location) as (content, _):
        text = io.TextIOWrapper(content, encoding, "replace")
        line = 1
        with suppress(UnicodeError):
            while block := text.read(_BLOCK_BYTES):
                before, found, _ = block.partition("\ufffd")
                line += before.count("\n")
                if found:
                    break
    return line
