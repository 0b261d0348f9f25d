"""Which files a path or glob stands for."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from freshness_assets.definitions.queries import FileRead
from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.globs import compile_glob, split_glob
from freshness_assets.ingest.options import ReadOptions, read_options
from freshness_assets.storage.location import Location, StorageError
from freshness_assets.storage.paths import resolve

_NOT_DATA = re.compile(
    r"\.|_(?![^=]+=)|~\$|#.*#$|(thumbs\.db|desktop\.ini|success)$"
    r"|.*(~|\$folder\$|\.(tmp|temp|part|partial|filepart|crdownload|download|inprogress|swp"
    r"|_copying_|lock|crc|md5|sha256|done|ready|ok))$",
    re.IGNORECASE | re.DOTALL,
)


class ListedFolder(NamedTuple):
    path: str
    """As the query spells it."""
    real: str
    """Its URL, or its absolute path with all links followed."""

    @property
    def is_local(self) -> bool:
        return "://" not in self.real


Unseen = Callable[[ListedFolder, frozenset[str]], frozenset[str]]
"""Given a folder and names in it, the names that are still of interest."""


@dataclass(frozen=True)
class LandedFile:
    path: str
    """As the query spells it, such as /Volumes/main/raw/orders/day=1/a.csv."""
    relative: str
    location: Location
    size: int
    modified_ns: int
    arrived: float
    """When it was last written, in seconds since the epoch and never in the future."""
    real: str = ""
    """Its URL, or its absolute path with all links followed."""
    linked: bool = False
    """Whether its own name is a symbolic link."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def stamp(self) -> str:
        """Changes when the file is overwritten."""
        return f"{self.size}:{self.modified_ns}"


def list_files(
    settings: Settings, read: FileRead, unseen: Unseen = lambda _, names: names
) -> list[LandedFile]:
    """The files of `read` in path order, except marker, hidden and temporary files.

    Names that `unseen` drops are left out too, and on a local disk cost no system call.
    """
    options = read_options(read)
    base, pattern = watched_folder(settings, read)
    location = resolve(settings, base)
    if not pattern and (single := _single_file(base, location)):
        folder = ListedFolder(base.rpartition("/")[0], single.real.rpartition("/")[0])
        found = [single] if unseen(folder, frozenset([single.name])) or single.linked else []
    elif location.local:
        root = _status(location.url, base)
        above = frozenset([(root.st_dev, root.st_ino)] if root else [])
        folder = ListedFolder(base.rstrip("/"), real_place(location))
        found = list(_walk(location, folder, "", unseen, above))
    else:
        found = list(_objects(location, base, unseen))
    glob = compile_glob(pattern) if pattern else None
    return sorted(
        (file for file in found if _wanted(file, glob, options)), key=lambda file: file.path
    )


def watched_folder(settings: Settings, read: FileRead) -> tuple[str, str]:
    """The part of the path without wildcards, and the pattern below it."""
    base, pattern = split_glob(read.path)
    if pattern and (whole := resolve(settings, read.path).local) and whole.exists():
        return read.path.rstrip("/"), ""
    return base, pattern


def real_place(location: Location) -> str:
    return (os.path.realpath(location.url) if location.local else location.url).rstrip("/")


def fingerprint(settings: Settings, reads: Iterable[FileRead]) -> tuple[str, float]:
    """A value that changes when a file comes, goes or is overwritten, and the latest arrival."""
    digest, newest = hashlib.blake2b(digest_size=12), 0.0
    for read in reads:
        for file in list_files(settings, read):
            digest.update(os.fsencode(f"{file.path}\0{file.stamp}\0"))
            newest = max(newest, file.arrived)
    return digest.hexdigest(), newest


def _wanted(file: LandedFile, glob: re.Pattern[str] | None, options: ReadOptions) -> bool:
    modified = file.modified_ns / 1e9
    return bool(
        (glob.fullmatch(file.relative) if glob else options.recursive or _on_top(file))
        and (options.name_pattern is None or options.name_pattern.fullmatch(file.name))
        and (options.modified_after is None or modified > options.modified_after)
        and (options.modified_before is None or modified < options.modified_before)
    )


def _on_top(file: LandedFile) -> bool:
    """Partition folders are entered even by a listing that is not recursive."""
    return all("=" in folder for folder in file.relative.split("/")[:-1])


def _single_file(path: str, location: Location) -> LandedFile | None:
    entry = location.stat()
    if entry is None:
        return None
    changed = location.local.stat().st_ctime if location.local else time.time()
    arrived = min(entry.modified_ns / 1e9, changed)
    real, linked = real_place(location), os.path.islink(location.url)
    size, modified_ns = entry.size, entry.modified_ns
    return LandedFile(path, location.name, location, size, modified_ns, arrived, real, linked)


def _objects(location: Location, base: str, unseen: Unseen) -> Iterator[LandedFile]:
    now = time.time()
    for relative, size, modified_ns, _ in location.entries(recursive=True):
        path, file = f"{base}/{relative}", location / relative
        parent, _, name = path.rpartition("/")
        folder = ListedFolder(parent, file.url.rpartition("/")[0])
        if not unseen(folder, frozenset([name])) or any(map(_NOT_DATA.match, relative.split("/"))):
            continue
        arrived = min(modified_ns / 1e9, now)
        yield LandedFile(path, relative, file, size, modified_ns, arrived, file.url)


def _walk(
    folder: Location,
    listed: ListedFolder,
    prefix: str,
    unseen: Unseen,
    above: frozenset[tuple[int, int]],
) -> Iterator[LandedFile]:
    """`above` holds the folders on the way here, so that a loop of links ends."""
    for name in unseen(listed, _names(folder.url, listed.path)):
        if _NOT_DATA.match(name):
            continue
        location, path, real = folder / name, f"{listed.path}/{name}", f"{listed.real}/{name}"
        status = _status(location.url, path, follow_symlinks=False)
        if linked := bool(status and stat.S_ISLNK(status.st_mode)):
            status, real = _status(location.url, path), real_place(location)
        if status is None:
            continue
        if stat.S_ISREG(status.st_mode):
            arrived = min(status.st_mtime, status.st_ctime)
            size, modified_ns = status.st_size, status.st_mtime_ns
            yield LandedFile(
                path, prefix + name, location, size, modified_ns, arrived, real, linked
            )
        elif stat.S_ISDIR(status.st_mode) and (node := (status.st_dev, status.st_ino)) not in above:
            below = ListedFolder(path, real)
            yield from _walk(location, below, f"{prefix}{name}/", unseen, above | {node})


def _status(path: str, shown: str, follow_symlinks: bool = True) -> os.stat_result | None:
    try:
        return os.stat(path, follow_symlinks=follow_symlinks)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unlistable(shown, error) from error


_listings: dict[str, tuple[tuple[int, int], frozenset[str]]] = {}


def _names(folder: str, shown: str) -> frozenset[str]:
    """A folder's entries. It is listed again only when its own change time has moved."""
    status = _status(folder, shown)
    if status is None or not stat.S_ISDIR(status.st_mode):
        return frozenset()
    stamp = status.st_ino, status.st_ctime_ns
    if (cached := _listings.get(folder)) and cached[0] == stamp:
        return cached[1]
    # A change within the same tick of the file system's clock would leave the stamp as it is.
    tick = 0.02 if status.st_ctime_ns % 1_000_000_000 else 2.0
    quiet = time.time() - status.st_ctime > tick
    try:
        names = frozenset(os.listdir(folder))
    except FileNotFoundError:
        return frozenset()
    except OSError as error:
        raise _unlistable(shown, error) from error
    if quiet:
        _listings[folder] = stamp, names
    return names


def _unlistable(shown: str, error: OSError) -> StorageError:
    return StorageError(f"{shown} cannot be listed: {error.strerror}.\nCheck its permissions.")
