"""A landed file's bytes without their compression, and its text whatever the encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, cast

from freshness_assets.ingest.scans import Malformed, Scratch
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.location import Location

HEAD_BYTES = 1 << 16
_BLOCK_BYTES = 1 << 20

_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd"),
    "bzip2": re.compile(rb"BZh\d(1AY&SY|\x17rE8P)"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
    "zip": re.compile(rb"PK\x03\x04"),
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CONTROLS = re.compile(rb"[\x02-\x08\x0e-\x19]")
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{4}|[\x80-\xff]{6}|[\x81\x8d\x8f\x90\x9d]")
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
    with _opened(location) as (content, compression):
        data = content.read(HEAD_BYTES + 1)
    return Head(data[:HEAD_BYTES], len(data) <= HEAD_BYTES, compression)


def decompressed(location: Location, scratch: Scratch) -> LocalLocation:
    copy = scratch.new_file()
    with _opened(location) as (content, _), copy.open("wb") as out:
        shutil.copyfileobj(content, out)
    return LocalLocation(str(copy))


@contextmanager
def open_text(location: Location, encoding: str | None) -> Iterator[IO[str]]:
    """The text with its own line ends and without a byte-order mark."""
    encoding = _encoding_of(location, encoding)
    with _opened(location) as (content, _):
        try:
            yield io.TextIOWrapper(content, encoding, newline="")
        except UnicodeError as error:
            raise Malformed(f"it is not {encoding.upper()} text.{_GIVE_ENCODING}") from error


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
def _opened(location: Location) -> Iterator[tuple[IO[bytes], str]]:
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
            return bz2.BZ2File(raw)
        case "xz":
            return lzma.LZMAFile(raw)
        case "zstd":
            import pyarrow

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


def _encoding_of(location: Location, given: str | None) -> str:
    head = read_head(location).data
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    if given:
        return given
    if head.startswith(b"PAR1"):
        raise Malformed("it is a Parquet file.\nUse format => 'parquet'.")
    even, odd = head[:200:2].count(0), head[1:200:2].count(0)
    if max(even, odd) > len(head[:200]) / 8 and min(even, odd) * 8 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if (len(_CONTROLS.findall(head)) + head.count(0) / 5) > len(head) / 25:
        raise Malformed("it holds binary data, not text.")
    return _utf8_or_western(location)


def _utf8_or_western(location: Location) -> str:
    """Windows-1252 decodes nearly anything, so it is taken only if the text could be Western."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    line, accented = 1, False
    with _opened(location) as (content, _):
        while block := content.read(_BLOCK_BYTES):
            try:
                accented |= not decoder.decode(block).isascii()
            except UnicodeDecodeError as error:
                before = error.object[: error.start]
                if accented or not before.isascii() or _NOT_WESTERN.search(block):
                    line += before.count(b"\n")
                    raise Malformed(
                        f"line {line:,} is neither UTF-8 nor Windows-1252 text.{_GIVE_ENCODING}"
                    ) from error
                return "cp1252"
            line += block.count(b"\n")
    return "cp1252" if decoder.getstate()[0] and not accented else "utf-8"
