"""The files that a flow has loaded, in a few immutable segments under `_freshness/`."""

import json
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from freshness_assets.ingest.listing import LandedFile
from freshness_assets.problems import FreshnessError
from freshness_assets.storage.location import Location

_GROWTH = 4

Stamps = dict[str, dict[str, str]]


class LedgerLost(FreshnessError):
    """A segment is missing or damaged, so new files cannot be told from loaded ones."""


@dataclass(frozen=True)
class Ledger:
    """Segments are (name, number of files), oldest first, and a later one overrides.

    Each is several times the size of the next, so there are few, and adding a file rewrites
    little on average.
    """

    folder: Location
    segments: tuple[tuple[str, int], ...] = ()

    def unseen(self, folder: str, names: frozenset[str]) -> frozenset[str]:
        for segment, _ in self.segments:
            names = self._read(segment).lacking(folder, names)
        return names

    def stamp(self, file: LandedFile) -> str | None:
        """The stamp that the file had when it was loaded; None if it never was."""
        folder, _, name = file.path.rpartition("/")
        for segment, _ in reversed(self.segments):
            if stamp := self._read(segment).stamps.get(folder, {}).get(name):
                return stamp
        return None

    def adding(self, files: Sequence[LandedFile]) -> "Ledger":
        """Write a ledger that also holds `files`. It counts once a commit names its segments."""
        if not files:
            return self
        kept, count = list(self.segments), len(files)
        while kept and kept[-1][1] < count * _GROWTH:
            count += kept.pop()[1]
        stamps: Stamps = {}
        for segment, _ in self.segments[len(kept) :]:
            for folder, named in self._read(segment).stamps.items():
                stamps.setdefault(folder, {}).update(named)
        for file in files:
            folder, _, name = file.path.rpartition("/")
            stamps.setdefault(folder, {})[name] = file.stamp
        segment = f"ledger-{secrets.token_hex(8)}.json.z"
        (self.folder / segment).write(_encode(stamps))
        return Ledger(self.folder, (*kept, (segment, sum(map(len, stamps.values())))))

    def _read(self, name: str) -> "_Segment":
        return _read_segment(self.folder / name)


@dataclass(frozen=True, eq=False)
class _Segment:
    """A folder's names are one string joined by slashes, which is far quicker to parse."""

    folders: dict[str, tuple[str, str]]
    _answers: dict[str, tuple[frozenset[str], frozenset[str]]] = field(default_factory=dict)

    def lacking(self, folder: str, names: frozenset[str]) -> frozenset[str]:
        """An unchanged folder is listed as the same object, and then needs no second comparison."""
        answer = self._answers.get(folder)
        if answer is None or answer[0] is not names:
            answer = self._answers[folder] = names, names - self.names.get(folder, frozenset())
        return answer[1]

    @cached_property
    def names(self) -> dict[str, frozenset[str]]:
        return {folder: frozenset(names.split("/")) for folder, (names, _) in self.folders.items()}

    @cached_property
    def stamps(self) -> Stamps:
        return {
            folder: dict(zip(names.split("/"), stamps.split("/"), strict=True))
            for folder, (names, stamps) in self.folders.items()
        }


def _encode(stamps: Stamps) -> bytes:
    joined = {
        folder: ("/".join(named), "/".join(named.values())) for folder, named in stamps.items()
    }
    return zlib.compress(json.dumps(joined).encode(), 1)


@lru_cache(maxsize=512)
def _read_segment(location: Location) -> _Segment:
    try:
        return _Segment(json.loads(zlib.decompress(location.read())))
    except (FileNotFoundError, zlib.error, ValueError) as error:
        what = "missing" if isinstance(error, FileNotFoundError) else "damaged"
        raise LedgerLost(
            f"{location}, which lists the files already loaded, is {what}.\n"
            "Restore it, or load everything again with `freshness refresh --full`."
        ) from error
