"""The machine's own file system."""

import errno
import glob
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from freshness_assets.libraries import DuckConnection
from freshness_assets.storage.flushing import await_flushes, flush_later, flush_now
from freshness_assets.storage.location import ListedFile, Location, StorageError

_FREE_SPACE = "Free some space, and the next refresh carries on."
_GRANT_ACCESS = "Check who owns the folder and who may use it."
_ADVICE = {
    errno.ENOSPC: _FREE_SPACE,
    errno.EDQUOT: _FREE_SPACE,
    errno.EROFS: "Mount it for writing, or move the warehouse in freshness.yml.",
    errno.EACCES: _GRANT_ACCESS,
    errno.EPERM: _GRANT_ACCESS,
}
_ABSENT = (FileNotFoundError, NotADirectoryError)


def failure(action: str, path: object, code: int | None) -> StorageError:
    """The message for an operating system's error code."""
    cause = os.strerror(code or errno.EIO).lower()
    return StorageError(f"Cannot {action} {path}: {cause}.\n{_ADVICE.get(code or 0, '')}".rstrip())


class LocalLocation(Location):
    @property
    def local(self) -> Path:
        return Path(self.url)

    def open(self) -> IO[bytes]:
        try:
            return open(self.url, "rb")
        except _ABSENT:
            raise FileNotFoundError(self.url) from None
        except OSError as error:
            raise failure("read", self, error.errno) from error

    def for_duckdb(self, connection: DuckConnection, size: int | None = None) -> str:
        return glob.escape(self.url)

    def read_with_entry(self) -> tuple[bytes, ListedFile]:
        with self.open() as file:
            return file.read(), _entry(self.name, os.fstat(file.fileno()))

    def read_range(self, start: int, length: int) -> bytes:
        with self.open() as file:
            file.seek(start)
            return file.read(length)

    def write(self, content: bytes) -> None:
        self._publish(lambda draft: draft.write_bytes(content), os.replace)

    def create(self, content: bytes) -> ListedFile:
        return self._publish(lambda draft: draft.write_bytes(content), os.link)

    def make_folder(self) -> None:
        if not os.path.isdir(self.url):
            parent = LocalLocation(os.path.dirname(self.url.rstrip("/")))
            parent.make_folder()
            with self._explained("create"):
                os.makedirs(self.url, exist_ok=True)
                flush_now(parent.url)

    def stage(self, content: bytes) -> None:
        folder = LocalLocation(os.path.dirname(self.url))
        folder.make_folder()
        with self._explained("write"):
            self.local.write_bytes(content)
        folder.flush([self.name])

    def flush(self, paths: Sequence[str]) -> None:
        folders = {str(folder) for path in paths for folder in Path(path).parents}
        for path in (*paths, *folders):
            flush_later(os.path.join(self.url, path))

    def await_flushes(self) -> None:
        with self._explained("write"):
            await_flushes(self.url)

    def upload(self, source: Path) -> None:
        self._publish(lambda draft: shutil.copyfile(source, draft), os.replace)

    def copy_to(self, target: Location, share: bool = False) -> None:
        if self.stat() is None:
            raise FileNotFoundError(self.url)
        if share and isinstance(target, LocalLocation):
            # A hard link cannot cross file systems, and some have none.
            with suppress(StorageError):
                target._publish(lambda draft: os.link(self.url, draft), os.replace)
                return
        target.upload(self.local)

    def move_tree(self, target: Location) -> None:
        if isinstance(target, LocalLocation):
            LocalLocation(str(target.local.parent)).make_folder()
            try:
                os.rename(self.url, target.url)
                flush_now(target.local.parent)
                flush_now(self.local.parent)
                return
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise failure("move", self, error.errno) from error
        super().move_tree(target)
        self.delete_tree()

    def stat(self) -> ListedFile | None:
        try:
            status = os.stat(self.url)
        except _ABSENT:
            return None
        except OSError as error:
            raise failure("read", self, error.errno) from error
        return _entry(self.name, status) if stat.S_ISREG(status.st_mode) else None

    def entries(self, recursive: bool = False, after: str = "") -> Iterator[ListedFile]:
        pending = [""]
        linked = {os.path.realpath(self.url)} if recursive else set()
        while pending:
            prefix = pending.pop()
            for child in (self / prefix)._children():
                path = prefix + child.name
                if child.is_file():
                    if path > after:
                        with suppress(FileNotFoundError):
                            yield _entry(path, child.stat())
                elif recursive and child.is_dir() and _first_visit(child, linked):
                    pending.append(path + "/")

    def folders(self) -> list[str]:
        return sorted(child.name for child in self._children() if child.is_dir())

    def delete(self) -> None:
        with self._explained("delete"), suppress(FileNotFoundError):
            os.unlink(self.url)

    def delete_tree(self) -> None:
        # Renamed first, so that no reader meets half a folder.
        doomed = self._hidden_sibling()
        with self._explained("delete"), suppress(FileNotFoundError):
            os.rename(self.url, doomed)
            if doomed.is_symlink():
                doomed.unlink()
            else:
                shutil.rmtree(doomed)

    def _children(self) -> list[os.DirEntry[str]]:
        with self._explained("list"), suppress(*_ABSENT), os.scandir(self.url) as children:
            return list(children)
        return []

    def _hidden_sibling(self) -> Path:
        return self.local.with_name(f".{uuid.uuid4().hex}.tmp")

    def _publish(
        self, fill: Callable[[Path], object], move: Callable[[Path, str], None]
    ) -> ListedFile:
        draft = self._hidden_sibling()
        LocalLocation(str(draft.parent)).make_folder()
        try:
            fill(draft)
            flush_now(draft)
            entry = _entry(self.name, draft.stat())
            move(draft, self.url)
            flush_now(draft.parent)
            return entry
        except FileExistsError:
            raise
        except OSError as error:
            raise failure("write", self, error.errno) from error
        finally:
            with suppress(OSError):
                draft.unlink()

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise failure(action, self, error.errno) from error


def _entry(path: str, status: os.stat_result) -> ListedFile:
    return ListedFile(
        path, status.st_size, status.st_mtime_ns, f"{status.st_ino}-{status.st_mtime_ns}"
    )


def _first_visit(folder: os.DirEntry[str], linked: set[str]) -> bool:
    """False for a link that was followed before, which would otherwise loop."""
    if not folder.is_symlink():
        return True
    target = os.path.realpath(folder.path)
    if target in linked:
        return False
    linked.add(target)
    return True
