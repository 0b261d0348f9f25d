"""A folder that reads as another one does, and keeps every write in a local folder of its own."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from freshness_assets.libraries import DuckConnection
from freshness_assets.storage.local import LocalLocation
from freshness_assets.storage.location import ListedFile, Location


@dataclass(frozen=True)
class OverlayLocation(Location):
    """`url` is the local folder, so that a library which is handed it cannot reach `base` either.

    Deleting a file of `base` does nothing. That suits tables, whose log says which files count.
    """

    base: Location

    def __truediv__(self, path: str) -> Self:
        return type(self)((self._written / path).url, self.base / path)

    def __str__(self) -> str:
        return str(self.base)

    def open(self) -> IO[bytes]:
        return self._holder.open()

    def for_duckdb(self, connection: DuckConnection, size: int | None = None) -> str:
        return self._holder.for_duckdb(connection, size)

    def read_with_entry(self) -> tuple[bytes, ListedFile]:
        return self._holder.read_with_entry()

    def read_range(self, start: int, length: int) -> bytes:
        return self._holder.read_range(start, length)

    def write(self, content: bytes) -> None:
        self._written.write(content)

    def upload(self, source: Path) -> None:
        LocalLocation(str(source)).copy_to(self._written, share=True)

    def create(self, content: bytes) -> ListedFile:
        if self.base.stat():
            raise FileExistsError(self.base.url)
        return self._written.create(content)

    def stat(self) -> ListedFile | None:
        return self._written.stat() or self.base.stat()

    def entries(self, recursive: bool = False, after: str = "") -> Iterator[ListedFile]:
        layers = self.base, self._written
        found = {entry.path: entry for at in layers for entry in at.entries(recursive, after)}
        return iter(found.values())

    def folders(self) -> list[str]:
        return sorted({*self.base.folders(), *self._written.folders()})

    def delete(self) -> None:
        self._written.delete()

    def delete_tree(self) -> None:
        self._written.delete_tree()

    @property
    def _written(self) -> LocalLocation:
        return LocalLocation(self.url)

    @property
    def _holder(self) -> Location:
        return self._written if self._written.stat() else self.base
