"""What a view's own refreshes took, from which the cost model learns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

_KEPT_PATCHES = 12
# A patch may have been slow by chance, so after this many recomputes it is tried again.
_RECOMPUTES_TO_FORGET = 20
# Building an index takes about as long as this many recomputes.
_INDEX_IN_RECOMPUTES = 4
_SLOW_SCAN_IN_RECOMPUTES = 0.6


@dataclass(frozen=True)
class Timings:
    recompute: tuple[int, float] | None = None
    """The source rows and the seconds of the last one."""
    patches: tuple[tuple[int, float], ...] = ()
    """The changed rows and the seconds of the last few, oldest first."""
    recomputes: int = 0
    """How many there have been since the last patch."""
    scanning: float = 0.0
    """The seconds of all the patches that scanned for want of an index, since one was built."""

    @classmethod
    def of(cls, saved: Mapping[str, Any] | None) -> "Timings":
        if not saved:
            return cls()
        recompute = saved["recompute"] and tuple(saved["recompute"])
        patches = tuple(map(tuple, saved["patches"]))
        return cls(recompute, patches, saved["recomputes"], saved["scanning"])

    def after_patch(self, changed: int, seconds: float) -> "Timings":
        """At most three of about one size are kept, so that the rare sizes are not forgotten."""
        alike = [patch for patch in self.patches if changed / 2 <= patch[0] <= changed * 2]
        kept = [patch for patch in self.patches if patch not in alike[:-2]]
        return replace(self, patches=(*kept, (changed, seconds))[-_KEPT_PATCHES:], recomputes=0)

    def after_recompute(self, scanned: int, seconds: float) -> "Timings":
        if self.recomputes + 1 >= _RECOMPUTES_TO_FORGET:
            return Timings((scanned, seconds))
        return replace(self, recompute=(scanned, seconds), recomputes=self.recomputes + 1)

    def index_pays(self, seconds: float) -> bool:
        """After a patch that scanned: whether it was slow, or scans have cost an index's price."""
        recompute = self.recompute[1] if self.recompute else 0
        return (
            seconds >= recompute * _SLOW_SCAN_IN_RECOMPUTES
            or self.scanning + seconds >= recompute * _INDEX_IN_RECOMPUTES
        )

    def recompute_seconds(self, scanned: int) -> float | None:
        """For that many source rows."""
        return self.recompute and self.recompute[1] * scanned / max(self.recompute[0], 1)

    def quickest_patch(self, changed: int) -> tuple[int, float] | None:
        """Of those that had about that many changed rows, or more."""
        larger = (patch for patch in self.patches if patch[0] * 2 >= changed)
        return min(larger, key=lambda patch: patch[1], default=None)

    def nearest_patch(self, changed: int) -> tuple[int, float] | None:
        """Of the nearest in size that had about that many changed rows, or fewer."""
        smaller = [patch for patch in self.patches if patch[0] <= changed * 2]
        largest = max((rows for rows, _ in smaller), default=0)
        nearest = (patch for patch in smaller if patch[0] * 2 >= largest)
        return min(nearest, key=lambda patch: patch[1], default=None)
