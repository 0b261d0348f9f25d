"""What every kind of store offers: reads, atomic writes, listing and deletion."""

import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple, Self

from freshness_assets.libraries import DuckConnection
from freshness_assets.problems import FreshnessError


class StorageError(FreshnessError):
    """A store could not do what was asked: it is full, read-only, unreachable or forbidden."""


class ListedFile(NamedTuple):
    """A file. `path` is relative to the listed folder; `tag` changes when the file is replaced."""

    path: str
    size: int
    modified_ns: int
    tag: str


@dataclass(frozen=True)
class Location(ABC):
    """A file or folder that may not exist. `url` is an absolute path or a URL, not escaped.

    A missing file raises FileNotFoundError when read. Any other failure is a StorageError.
    """

    url: str

    def __truediv__(self, path: str) -> Self:
        return type(self)(f"{self.url.removesuffix('/')}/{path}")

    def __str__(self) -> str:
        return self.url

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def local(self) -> Path | None:
        """The path, if this is on the machine's own file system."""
        return None

    def read(self) -> bytes:
        return self.read_with_entry()[0]

    def storage_options(self) -> dict[str, str]:
        """What deltalake needs to reach the store."""
        return {}

    def upload(self, source: Path) -> None:
        """Copy a local file here, without holding it in memory where the store allows."""
        self.write(source.read_bytes())

    def stage(self, content: bytes) -> None:
        """Write a file that nothing names yet. It outlasts a power cut after `await_flushes`."""
        self.write(content)

    def flush(self, paths: Sequence[str]) -> None:  # noqa: B027 (an object store needs nothing)
        """Start sending files that another library wrote in this folder to the disk."""

    def await_flushes(self) -> None:  # noqa: B027
        """Return when all that was staged or flushed under this folder outlasts a power cut."""

    def copy_to(self, target: "Location", share: bool = False) -> None:
        """Copy the file to any store. With `share`, both may use the same bytes on a disk."""
        with tempfile.TemporaryDirectory() as folder, self.open() as content:
            staged = Path(folder, "file")
            with staged.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            target.upload(staged)

    def move_tree(self, target: "Location") -> None:
        """Move the folder. What is in a subfolder named with `_` arrives last and goes first.

        That is where a table has its log, so half a table never reads as a whole one.
        """
        moved: list[str] = []
        while fresh := {entry.path for entry in self.entries(recursive=True)}.difference(moved):
            for path in sorted(fresh, key=lambda path: (path[0] != "_", path), reverse=True):
                (self / path).copy_to(target / path)
                moved.append(path)
        for path in reversed(moved):
            (self / path).delete()

    @abstractmethod
    def open(self) -> IO[bytes]:
        """A seekable binary file, which fetches only the parts that are read."""

    @abstractmethod
    def for_duckdb(self, connection: DuckConnection, size: int | None = None) -> str:
        """The path by which `connection` reads exactly this file. A known size saves a request."""

    @abstractmethod
    def read_with_entry(self) -> tuple[bytes, ListedFile]:
        """The content, and the entry of that same content."""

    @abstractmethod
    def read_range(self, start: int, length: int) -> bytes: ...

    @abstractmethod
    def write(self, content: bytes) -> None:
        """Create or replace the file. A reader sees all of it or none, even after a power cut."""

    @abstractmethod
    def create(self, content: bytes) -> ListedFile:
        """Like `write`, but of racers with different contents exactly one wins.

        The rest get FileExistsError.
        """

    @abstractmethod
    def stat(self) -> ListedFile | None:
        """None if no file is here. A folder is not a file."""

    @abstractmethod
    def entries(self, recursive: bool = False, after: str = "") -> Iterator[ListedFile]:
        """The folder's files whose relative paths sort after `after`, in no particular order."""

    @abstractmethod
    def folders(self) -> list[str]:
        """The names of the folders directly in this one."""

    @abstractmethod
    def delete(self) -> None:
        """Delete the file, if it is there."""

    @abstractmethod
    def delete_tree(self) -> None:
        """Delete the folder and all that is in it."""
