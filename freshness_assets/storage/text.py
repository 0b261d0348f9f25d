"""Turns the bytes of users' files into text, in whatever encoding an editor saved them."""

import codecs
import os
import re
from pathlib import Path

from freshness_assets.problems import DefinitionError, SourceLocation

MAX_FILE_SIZE = 16 << 20
WESTERN = "cp1252"
ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be", WESTERN)

# Windows-1252 decodes nearly any bytes, so another alphabet or damaged UTF-8 would load garbled.
_GARBLED = re.compile(rb"[\xc0-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80")


def encoding_of(content: bytes) -> str | None:
    """The codec for one of `ENCODINGS`; UTF-8 if none fits, and None for binary data."""
    if content.isascii() and b"\0" not in content:
        return "utf-8"  # Spares most commands the import.
    import chardet

    found = chardet.detect(
        content,
        max_bytes=len(content),
        include_encodings=(*ENCODINGS, "utf-8-sig", "utf-16", "utf-32"),
        no_match_encoding="utf-8",
    )["encoding"]
    if found is None:
        return None if content.count(0) > len(content) / 10 else "utf-8"
    codec = codecs.lookup(found).name
    return "utf-8" if codec == WESTERN and _GARBLED.search(content) else codec


def read_text(path: Path, shown: str | None = None) -> str:
    """The file's text with "\\n" line ends and no byte order mark. Errors call it `shown`."""
    return read_with_encoding(path, shown)[0]


def read_with_encoding(path: Path, shown: str | None = None) -> tuple[str, str]:
    """What `read_text` gives, and the codec that it took."""
    origin = SourceLocation(shown or path.name)
    try:
        if path.exists() and not path.is_file():
            raise DefinitionError("This is not a regular file.", origin)
        with path.open("rb") as file:
            # Asking for the limit itself would allocate that much for every file.
            content = file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_SIZE) + 1)
    except OSError as error:
        raise DefinitionError(f"Cannot read the file: {error.strerror}.", origin) from error
    if len(content) > MAX_FILE_SIZE:
        raise DefinitionError(
            f"The file is larger than {MAX_FILE_SIZE >> 20} MB, the limit for definitions.\n"
            "Split it, or move it to a hidden folder if it is not a definition.",
            origin,
        )
    encoding = encoding_of(content) or "utf-8"
    return _decode(content, encoding, origin), encoding


def _decode(content: bytes, encoding: str, origin: SourceLocation) -> str:
    try:
        text = _plain(content.decode(encoding))
    except UnicodeDecodeError as error:
        before = _plain(content[: error.start].decode(encoding, "replace"))
        raise DefinitionError(
            f"The file's encoding is not {encoding.upper()}: this line has the byte "
            f"0x{content[error.start]:02X}, which could stand for several characters.\n"
            "Save the file as UTF-8.",
            origin.down(before.count("\n")),
        ) from None
    if "\0" in text:
        raise DefinitionError(
            "The file holds a NUL byte, so it is binary or damaged.\nSave it as UTF-8 text.",
            origin.down(text[: text.index("\0")].count("\n")),
        )
    return text


def _plain(text: str) -> str:
    """Also drops the end-of-file mark of old Windows tools."""
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
