"""Reads definition files in whatever encoding an editor saved them."""

import codecs
from pathlib import Path

from freshness_assets.problems import DefinitionError, SourceLocation

MAX_FILE_SIZE = 16 << 20

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, shown: str | None = None) -> str:
    """The file's text with "\\n" line ends and no byte order mark. Errors call it `shown`."""
    origin = SourceLocation(shown or path.name)
    try:
        if path.exists() and not path.is_file():
            raise DefinitionError("This is not a regular file.", origin)
        with path.open("rb") as file:
            content = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise DefinitionError(f"Cannot read the file: {error.strerror}.", origin) from error
    if len(content) > MAX_FILE_SIZE:
        raise DefinitionError(
            f"The file is larger than {MAX_FILE_SIZE >> 20} MB, the limit for definitions.\n"
            "Split it, or move it to a hidden folder if it is not a definition.",
            origin,
        )
    return _decode(content, origin)


def _decode(content: bytes, origin: SourceLocation) -> str:
    encoding = _encoding(content)
    try:
        text = _plain(content.decode(encoding))
    except UnicodeDecodeError as error:
        # A legacy code page cannot be told from its neighbours, and a wrong guess would
        # silently change the string literals of a query.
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


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero byte that each ASCII character has.
    sample = content[:4096]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 16:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def _plain(text: str) -> str:
    """Also drops the end-of-file mark of old Windows tools."""
    return text.lstrip("\ufeff").removesuffix("\x1a").replace("\r\n", "\n").replace("\r", "\n")
