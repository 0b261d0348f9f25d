"""Changes to a file that leave every other byte of it as it was."""

import os
import re
import stat
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from freshness_assets.compiler.parsing.tokens import Lexeme, is_code, scan
from freshness_assets.loading.ddl.scripts import Statement
from freshness_assets.problems import DefinitionError, FreshnessError, SourceLocation
from freshness_assets.storage.text import ENCODINGS

_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True, order=True)
class Splice:
    """Puts `text` at `start:end` of a file's text as it was parsed, with "\\n" line ends."""

    file: str
    start: int
    end: int
    text: str


def replacing(statement: Statement, text: str) -> Splice:
    return Splice(statement.origin.file, statement.start, statement.end, text)


def removing(statement: Statement, whole: str) -> list[Splice]:
    """Takes the statement and its semicolon, and their line if nothing else is on it."""
    file, end = statement.origin.file, statement.end
    after = next(filter(is_code, scan(whole[end:])), None)
    spans = [(statement.start, end)]
    if after and after.text == ";":
        apart = whole[end : end + after.start].strip()
        spans = (
            [*spans, (end + after.start, end + after.end)]
            if apart
            else [(statement.start, end + after.end)]
        )
    start, end = spans[-1]
    rest = re.compile(r"[ \t]*(\n\n?|\Z)").match(whole, end)
    if rest and whole[start - 1 : start] in ("", "\n"):
        spans[-1] = start, rest.end()
    return [Splice(file, start, end, "") for start, end in spans]


def following(statement: Statement, whole: str, text: str) -> list[Splice]:
    """Adds the statement `text` on the lines after `statement`."""
    file, end = statement.origin.file, statement.end
    after = next(filter(is_code, scan(whole[end:])), None)
    splices = []
    if after and after.text == ";":
        end += after.end
    else:
        splices.append(replacing(statement, statement.text + ";"))
    for token in scan(whole[end:]):
        if is_code(token) or (token.kind is Lexeme.SPACE and "\n" in token.text):
            break
        end += len(token.text)
    return [*splices, Splice(file, end, end, f"\n\n{text};")]


def spliced(text: str, splices: Iterable[Splice]) -> str:
    for splice in sorted(splices, reverse=True):
        text = text[: splice.start] + splice.text + text[splice.end :]
    return text


def encoded(path: Path, parsed: str, splices: list[Splice]) -> bytes:
    """The file's new bytes, in its own encoding and with its own line ends."""
    origin = SourceLocation(splices[0].file)
    stored, encoding = _decode(path.read_bytes() if path.exists() else b"", parsed, origin)
    ends = _LINE_END.findall(stored) or ["\n"]
    line_end = max(set(ends), key=ends.count)
    marks = len(stored) - len(stored.lstrip("\ufeff"))

    def offset(position: int) -> int:
        return marks + position + ends[: parsed.count("\n", 0, position)].count("\r\n")

    moved = [
        Splice(s.file, offset(s.start), offset(s.end), s.text.replace("\n", line_end))
        for s in splices
    ]
    try:
        return spliced(stored, moved).encode(encoding)
    except UnicodeEncodeError:
        raise DefinitionError(
            f"The statement cannot be written in this file's encoding, {encoding}.\n"
            "Save the file as UTF-8.",
            origin,
        ) from None


def save(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one. A link stays a link, and permissions are kept."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o644
    if not mode & stat.S_IWUSR:
        raise FreshnessError(f"{path} is read-only.\nMake it writable, or edit it yourself.")
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.chmod(temporary, mode)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)


def _decode(content: bytes, parsed: str, origin: SourceLocation) -> tuple[str, str]:
    """The encoding is the one that gives the text that was parsed."""
    for encoding in ENCODINGS:
        stored = content.decode(encoding, "replace")
        if _LINE_END.sub("\n", stored).lstrip("\ufeff").removesuffix("\x1a") == parsed:
            return stored, encoding
    raise FreshnessError("The file changed while it was being edited.\nTry again.", origin)
