"""Any other store that fsspec has a driver for, such as gs:// and abfss://."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import fsspec

from freshness_assets.storage.location import ListedFile, Location, StorageError

_TIME_KEYS = ("mtime", "last_modified", "LastModified", "updated", "created")


class FsspecLocation(Location):
    def read_with_entry(self) -> tuple[bytes, ListedFile]:
        with self._opened("read") as (store, path):
            entry = _entry(self.name, store.info(path))
            return store.cat_file(path), entry

    def read_range(self, start: int, length: int) -> bytes:
        with self._opened("read") as (store, path):
            return store.cat_file(path, start, start + length)

    def write(self, content: bytes) -> None:
        with self._opened("write") as (store, path):
            store.pipe_file(path, content)

    def create(self, content: bytes) -> ListedFile:
        with self._opened("write") as (store, path):
            store.pipe_file(path, content, mode="create")
            return _entry(self.name, store.info(path))

    def upload(self, source: Path) -> None:
        with self._opened("write") as (store, path):
            store.put_file(str(source), path)

    def stat(self) -> ListedFile | None:
        with suppress(FileNotFoundError), self._opened("read") as (store, path):
            details = store.info(path)
            if details["type"] == "file":
                return _entry(self.name, details)
        return None

    def entries(self, recursive: bool = False, after: str = "") -> Iterator[ListedFile]:
        with self._opened("list") as (store, path):
            found = store.find(path, maxdepth=None if recursive else 1, detail=True)
        for name, details in found.items():
            relative = name[len(path) :].lstrip("/")
            if relative > after:
                yield _entry(relative, details)

    def folders(self) -> list[str]:
        with suppress(FileNotFoundError), self._opened("list") as (store, path):
            children = store.ls(path, detail=True)
            names = (child["name"] for child in children if child["type"] == "directory")
            return sorted(name.rstrip("/").rpartition("/")[2] for name in names)
        return []

    def delete(self) -> None:
        with suppress(FileNotFoundError), self._opened("delete") as (store, path):
            store.rm_file(path)

    @contextmanager
    def _opened(self, action: str) -> Iterator[tuple[Any, str]]:
        """A driver's own words are left out of errors, as they can quote credentials."""
        scheme = self.url.partition("://")[0]
        problem = f"Cannot {action} {self.url}"
        if scheme not in fsspec.available_protocols():
            raise StorageError(
                f"{problem}: no store is called {scheme}://.\n"
                "Map it to a folder under `locations` in freshness.yml."
            )
        try:
            store, path = fsspec.url_to_fs(self.url)
            store.invalidate_cache()
            yield store, path
        except (FileNotFoundError, FileExistsError):
            raise
        except ImportError as error:
            raise StorageError(
                f"{problem}: its driver is missing.\n"
                f"{error}, or map it to a folder under `locations` in freshness.yml."
            ) from None
        except Exception as error:
            raise StorageError(
                f"{problem}: {type(error).__name__}.\nCheck the credentials and the network."
            ) from None


def _entry(path: str, details: dict[str, Any]) -> ListedFile:
    moment = next((details[key] for key in _TIME_KEYS if details.get(key)), 0)
    if isinstance(moment, str):
        moment = datetime.fromisoformat(moment)
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    tag = details.get("etag") or f"{details['size']}-{seconds}"
    return ListedFile(path, details["size"], int(seconds * 1e9), str(tag))
