"""Object stores, through obstore: S3, Google Cloud Storage and Azure."""

import io
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from obstore import exceptions

from freshness_assets.libraries import DuckConnection
from freshness_assets.storage import clients
from freshness_assets.storage.bridge import bridged_path
from freshness_assets.storage.location import ListedFile, Location, StorageError
from freshness_assets.storage.ranges import RangeReader

if TYPE_CHECKING:
    from obstore import ObjectMeta

_Answer = TypeVar("_Answer")

_NO_BUCKET = ("NoSuchBucket", "ContainerNotFound")
_CODE = re.compile(r"<Code>(\w+)</Code>")
_WRONG_REGION = re.compile("redirect without LOCATION|400 Bad Request", re.IGNORECASE)
_REFUSED = (exceptions.PermissionDeniedError, exceptions.UnauthenticatedError)


class RemoteLocation(Location):
    def open(self) -> IO[bytes]:
        return io.BufferedReader(RangeReader(self), buffer_size=1 << 20)

    def for_duckdb(self, connection: DuckConnection, size: int | None = None) -> str:
        return bridged_path(connection, self, size)

    def storage_options(self) -> dict[str, str]:
        return clients.storage_options(self.url)

    def read_with_entry(self) -> tuple[bytes, ListedFile]:
        def fetch(store: Any) -> tuple[bytes, ListedFile]:
            answer = store.get(self._key)
            entry = _entry(self.name, answer.meta)
            return bytes(answer.bytes()), entry

        return self._ask("read", fetch)

    def read_range(self, start: int, length: int) -> bytes:
        return bytes(
            self._ask("read", lambda s: s.get_range(self._key, start=start, length=length))
        )

    def write(self, content: bytes) -> None:
        self._ask("write", lambda store: store.put(self._key, content))

    def create(self, content: bytes) -> ListedFile:
        try:
            answer = self._ask("write", lambda store: store.put(self._key, content, mode="create"))
        except FileExistsError:
            # A request is sent again if its answer is lost, and then meets its own file.
            stored, entry = self.read_with_entry()
            if stored != content:
                raise
            return entry
        return ListedFile(self.name, len(content), time.time_ns(), _tag(answer["e_tag"]))

    def upload(self, source: Path) -> None:
        self._ask("write", lambda store: store.put(self._key, source))

    def copy_to(self, target: Location, share: bool = False) -> None:
        if isinstance(target, RemoteLocation) and target._root == self._root:
            self._ask("copy", lambda store: store.copy(self._key, target._key))
        else:
            super().copy_to(target)

    def stat(self) -> ListedFile | None:
        if self._key:
            with suppress(FileNotFoundError):
                return _entry(self.name, self._ask("read", lambda store: store.head(self._key)))
        return None

    def entries(self, recursive: bool = False, after: str = "") -> Iterator[ListedFile]:
        prefix = f"{self._key}/" if self._key else ""
        if recursive or after:
            offset = prefix + after if after else None
            found = self._ask("list", lambda store: store.list(self._key, offset=offset).collect())
        else:
            found = self._children()["objects"]
        # Some tools mark a folder with an empty object, whose closing slash obstore drops.
        parents = {item["path"].rpartition("/")[0] for item in found}
        for item in found:
            path = item["path"][len(prefix) :]
            marker = not item["size"] and item["path"] in parents
            if path > after and (recursive or "/" not in path) and not marker:
                yield _entry(path, item)

    def folders(self) -> list[str]:
        return sorted(prefix.rpartition("/")[2] for prefix in self._children()["common_prefixes"])

    def delete(self) -> None:
        with suppress(FileNotFoundError):
            self._ask("delete", lambda store: store.delete(self._key))

    def delete_tree(self) -> None:
        for entry in list(self.entries(recursive=True)):
            (self / entry.path).delete()

    @property
    def _root(self) -> str:
        return "/".join(self.url.split("/")[:3])

    @property
    def _key(self) -> str:
        return self.url.partition("://")[2].partition("/")[2].rstrip("/")

    def _children(self) -> Any:
        return self._ask("list", lambda store: store.list_with_delimiter(self._key))

    def _ask(self, action: str, send: Callable[[Any], _Answer], again: int = 4) -> _Answer:
        store = clients.store_at(self._root)
        try:
            return send(store)
        except (exceptions.AlreadyExistsError, exceptions.PreconditionError):
            raise FileExistsError(self.url) from None
        except (exceptions.BaseError, OSError, ValueError) as error:
            # obstore sends a request again itself, except after a listing or an error breaks off.
            if again and "IncompleteBody" in str(error):
                return self._ask(action, send, again - 1)
            if again and self.url.startswith("s3://") and _WRONG_REGION.search(str(error)):
                clients.find_region(self._root)
                if clients.store_at(self._root) is not store:
                    return self._ask(action, send, again - 1)
            raise self._failure(action, error) from None

    def _failure(self, action: str, error: Exception) -> Exception:
        """The store's own words are left out, as they can quote keys and signatures."""
        code = next(iter(_CODE.findall(str(error))), "")
        if isinstance(error, FileNotFoundError) and code not in _NO_BUCKET:
            return FileNotFoundError(self.url)
        if isinstance(error, _REFUSED) or "403 Forbidden" in str(error):
            cause = f"the store refused.\n{clients.credentials_advice(self.url)}"
        elif code:
            cause = f"the store answered {code}."
        elif isinstance(error, ValueError | exceptions.InvalidPathError):
            cause = "a name there has an empty part, a dot for a part or a control character."
        else:
            cause = "the store did not answer.\nCheck its endpoint, its region and the network."
        return StorageError(f"Cannot {action} {self.url}: {cause}")


def _entry(path: str, item: "ObjectMeta") -> ListedFile:
    # Whole seconds, because a listing gives milliseconds where other answers do not.
    modified = int(item["last_modified"].timestamp()) * 10**9
    return ListedFile(path, item["size"], modified, _tag(item["e_tag"]))


def _tag(e_tag: str | None) -> str:
    """Azure's listings leave out the quotes that its other answers have."""
    return '"{}"'.format((e_tag or "").strip('"'))
