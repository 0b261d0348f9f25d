"""The files that a flow has loaded, in a few immutable segments under `_freshness/`.

A file is known by where it really is, with links followed. A place inside the project's folder
is stored relative to it, so the project can move. The folder's spellings are stored too: they
find the files again when the folder itself was moved or copied.
"""

import json
import os
import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from freshness_assets.definitions.settings import Settings
from freshness_assets.ingest.listing import LandedFile, ListedFolder
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import Location
from freshness_assets.storage.paths import locate, resolve

_GROWTH = 4
_NOT_LOADED = "-"


class LedgerLost(FreshnessError):
    """A segment is missing or damaged, so new files cannot be told from loaded ones."""


class LedgerEntry(NamedTuple):
    """A file as it was when it was loaded. Format 1 stored no length and no digest."""

    size: int
    modified_ns: int
    length: int = 0
    """Of its content, once that is unpacked."""
    digest: str = ""
    row_digest: str = ""
    """Of its rows, if it is of a format that is always written whole."""

    @classmethod
    def passing_over(cls, file: LandedFile) -> "LedgerEntry":
        """For a file that counts as done though it was never read."""
        return cls(file.size, file.modified_ns, 0, _NOT_LOADED)

    @classmethod
    def parse(cls, text: str) -> "LedgerEntry":
        size, modified_ns, *rest = text.split(":")
        length, *digests = rest or ["0"]
        return cls(int(size), int(modified_ns), int(length), *digests)

    @property
    def was_loaded(self) -> bool:
        return self.digest != _NOT_LOADED

    @property
    def has_digest(self) -> bool:
        return self.digest not in ("", _NOT_LOADED)

    def describes(self, file: LandedFile) -> bool:
        return (self.size, self.modified_ns) == (file.size, file.modified_ns)


class KnownFile(NamedTuple):
    entry: LedgerEntry
    elsewhere: bool
    """It was loaded under this spelling from another place, so it may be another file."""


@dataclass(frozen=True, eq=False)
class _StoredFolder:
    """Names and entries are strings joined by slashes, which is far quicker to parse."""

    place: str
    joined_names: str
    joined_entries: str
    spellings: Sequence[str] | None = None
    """None in format 1, whose `place` is a spelling."""
    _answer: list[frozenset[str]] = field(default_factory=list)

    def lacking(self, names: frozenset[str]) -> frozenset[str]:
        """An unchanged folder is listed as the same object, and then needs no second comparison."""
        answer = self._answer[:]
        if not answer or answer[0] is not names:
            answer = self._answer[:] = [names, names - self._names]
        return answer[1]

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.joined_names.split("/"))

    @cached_property
    def entries(self) -> dict[str, str]:
        return dict(zip(self.joined_names.split("/"), self.joined_entries.split("/"), strict=True))


@dataclass(frozen=True)
class Ledger:
    """Segments are (name, number of files), oldest first, and a later one overrides.

    Each is several times the size of the next, so there are few, and adding a file rewrites
    little on average. An instance follows links once, so make a new one to see them change.
    """

    settings: Settings
    folder: Location
    segments: tuple[tuple[str, int], ...] = ()

    def unseen(self, folder: ListedFolder, names: frozenset[str]) -> frozenset[str]:
        for stored, _ in self._by_real_folder.get(folder.real, ()):
            names = stored.lacking(names)
        return names

    def touched(self, folder: ListedFolder, names: frozenset[str]) -> frozenset[str]:
        """The loaded files of a local folder whose size or time is not what it was."""
        stamps: dict[str, str] = {}
        for stored, _ in reversed(self._by_real_folder.get(folder.real, ())):
            stamps |= stored.entries
        found = []
        for name in stamps.keys() & names:
            with suppress(OSError):
                status = os.stat(f"{folder.real}/{name}")
                if not f"{stamps[name]}:".startswith(f"{status.st_size}:{status.st_mtime_ns}:"):
                    found.append(name)
        return frozenset(found)

    def find(self, file: LandedFile) -> KnownFile | None:
        known = self._at(file.real)
        if known is None and self.segments and os.path.islink(link := file.location.url):
            # Format 1 knew a link by its own name.
            known = self._at(f"{os.path.realpath(os.path.dirname(link))}/{file.name}")
            return known and known._replace(elsewhere=True)
        return known

    def loaded(self) -> Iterator[tuple[list[str], LedgerEntry]]:
        """Each file whose rows were taken in, with the places where it may be now."""
        seen = set()
        for stored in self._stored(self.segments[::-1]):
            folders = self._places(stored)
            for name, text in stored.entries.items():
                if (folders[0], name) not in seen and (entry := LedgerEntry.parse(text)).was_loaded:
                    yield [f"{folder}/{name}" for folder in folders], entry
                seen.add((folders[0], name))

    def moved(self, files: Iterable[LandedFile]) -> dict[LandedFile, KnownFile]:
        """Those that may have come with their folder: a loaded file of that name is gone."""
        found: dict[LandedFile, KnownFile] = {}
        outside: dict[str, list[str]] = {}
        for file in (file for file in files if file.real.endswith(f"/{file.relative}")):
            root = file.real.removesuffix(file.relative)
            if root not in outside:
                outside[root] = [f for f in self._by_real_folder if not f"{f}/".startswith(root)]
            for former in (f"{folder}/{file.name}" for folder in outside[root]):
                known = former.endswith(f"/{file.relative}") and self._at(former)
                if known and known.entry.has_digest and not locate(former).stat():
                    found.setdefault(file, KnownFile(known.entry, elsewhere=True))
        return found

    @property
    def real_folders(self) -> set[str]:
        return set(self._by_real_folder)

    def adding(self, files: Mapping[LandedFile, LedgerEntry]) -> "Ledger":
        """Write a ledger that also holds `files`. It counts once a commit names its segments."""
        outdated = any(stored.spellings is None for stored in self._stored(self.segments))
        if not files and not outdated:
            return self
        kept, count = [] if outdated else list(self.segments), len(files)
        while kept and kept[-1][1] < count * _GROWTH:
            count += kept.pop()[1]
        entries: dict[str, dict[str, str]] = {}
        spellings: dict[str, set[str]] = {}
        for stored in self._stored(self.segments[len(kept) :]):
            place = self._portable(self._places(stored)[0])
            entries.setdefault(place, {}).update(stored.entries)
            spellings.setdefault(place, set()).update(
                [stored.place] if stored.spellings is None else stored.spellings
            )
        for file, entry in files.items():
            folder, _, name = file.real.rpartition("/")
            place = self._portable(folder)
            entries.setdefault(place, {})[name] = ":".join(map(str, entry))
            spellings.setdefault(place, set()).update([_spelling(file)] if not file.linked else [])
        document = {
            place: ("/".join(named), "/".join(named.values()), sorted(spellings[place]))
            for place, named in entries.items()
        }
        segment = f"ledger-{secrets.token_hex(8)}.json.z"
        (self.folder / segment).write(zlib.compress(json.dumps(document).encode(), 1))
        added = segment, sum(map(len, entries.values()))
        return Ledger(self.settings, self.folder, (*kept, added))

    def _at(self, real: str) -> KnownFile | None:
        folder, _, name = real.rpartition("/")
        for stored, elsewhere in self._by_real_folder.get(folder, ()):
            if text := stored.entries.get(name):
                return KnownFile(LedgerEntry.parse(text), elsewhere)
        return None

    @cached_property
    def _by_real_folder(self) -> dict[str, list[tuple[_StoredFolder, bool]]]:
        """Newest first, and before those that only a spelling leads to."""
        found: dict[str, list[tuple[_StoredFolder, bool]]] = {}
        for stored in self._stored(self.segments[::-1]):
            for position, place in enumerate(self._places(stored)):
                found.setdefault(place, []).append((stored, position > 0))
        return {place: sorted(folders, key=lambda f: f[1]) for place, folders in found.items()}

    def _places(self, stored: _StoredFolder) -> list[str]:
        """Where the folder was, then wherever else its spellings lead today."""
        if stored.spellings is None:
            return [self._former_place(stored.place)]
        place = self._root + stored.place[1:] if stored.place.startswith(".") else stored.place
        places = [self._real(place), *filter(None, map(self._resolved, stored.spellings))]
        return list(dict.fromkeys(places))

    def _former_place(self, spelling: str) -> str:
        """Format 1 did not note that an absolute path was inside a project that has since moved."""
        place = self._resolved(spelling or ".") or spelling
        if place == spelling and place.startswith("/") and not os.path.exists(place):
            parts = place.split("/")
            inside = ("/".join([self._root, *parts[n:]]) for n in range(1, len(parts)))
            return next((self._real(path) for path in inside if os.path.isdir(path)), place)
        return place

    def _resolved(self, spelling: str) -> str | None:
        with suppress(FreshnessError):
            return self._real(resolve(self.settings, spelling).url)
        return None

    def _real(self, place: str) -> str:
        """`os.path.realpath`, for many folders with few parents."""
        if not place.startswith("/"):
            return place
        if os.path.islink(place):
            return os.path.realpath(place).rstrip("/")
        parent, _, name = place.rpartition("/")
        if parent not in self._real_parents:
            self._real_parents[parent] = self._real(parent)
        return f"{self._real_parents[parent]}/{name}".rstrip("/")

    def _portable(self, real: str) -> str:
        inside = f"{real}/".startswith(f"{self._root}/")
        return "." + real[len(self._root) :] if inside else real

    @cached_property
    def _real_parents(self) -> dict[str, str]:
        return {}

    @cached_property
    def _root(self) -> str:
        return os.path.realpath(self.settings.root).rstrip("/")

    def _stored(self, segments: Sequence[tuple[str, int]]) -> Iterator[_StoredFolder]:
        for name, _ in segments:
            yield from _read_segment(self.folder / name)


def _spelling(file: LandedFile) -> str:
    folder, slash, _ = file.path.rpartition("/")
    return folder or slash or "."


@lru_cache(maxsize=512)
def _read_segment(location: Location) -> list[_StoredFolder]:
    try:
        document = json.loads(zlib.decompress(location.read()))
        return [_StoredFolder(place, *parts) for place, parts in document.items()]
    except (FileNotFoundError, zlib.error, ValueError) as error:
        what = "missing" if isinstance(error, FileNotFoundError) else "damaged"
        raise LedgerLost(
            f"{location}, which lists the files already loaded, is {what}.\n"
            "Restore it, or load everything again with `freshness refresh --full`."
        ) from error
