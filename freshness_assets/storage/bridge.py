"""Lets DuckDB read object stores through our own code, so that it needs no extension."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from fsspec import AbstractFileSystem

from freshness_assets.libraries import DuckConnection
from freshness_assets.storage.location import ListedFile, Location
from freshness_assets.storage.ranges import RangeReader

PROTOCOL = "store"


def bridged_path(connection: DuckConnection, location: Location, size: int | None) -> str:
    """`store://<size>/<escaped URL>`, which holds nothing that DuckDB could take for a glob."""
    if not connection.filesystem_is_registered(PROTOCOL):
        connection.register_filesystem(_Bridge(type(location)))
    return f"{PROTOCOL}://{'-' if size is None else size}/{quote(location.url, safe='/=')}"


class _Bridge(AbstractFileSystem):
    protocol = PROTOCOL

    def __init__(self, locate: type[Location]) -> None:
        super().__init__()
        self._locate = locate

    def _parse(self, path: str) -> tuple[Location, int | None]:
        size, _, url = path.removeprefix(f"{PROTOCOL}://").partition("/")
        return self._locate(unquote(url)), int(size) if size.isdigit() else None

    def _describe(self, path: str) -> ListedFile:
        """A file whose size was given never changes, so the store is not asked about it."""
        location, size = self._parse(path)
        entry = location.stat() if size is None else ListedFile(location.name, size, 0, "")
        if entry is None:
            raise FileNotFoundError(location.url)
        return entry

    def glob(self, path: str, maxdepth: int | None = None, **options: Any) -> list[str]:
        return [path]

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "size": self._describe(path).size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._describe(path).modified_ns / 1e9, UTC)

    def open(self, path: str, mode: str = "rb", *arguments: Any, **options: Any) -> RangeReader:
        if "r" not in mode:
            raise PermissionError("DuckDB may only read object stores")
        return RangeReader(*self._parse(path))
