"""What a view's own refreshes took, from which the cost model learns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

_KEPT_PATCHES = 12
# A patch may have been slow by chance, so after this many recomputes it is tried again.
_RECOMPUTES_TO_FORGET = 20


@dataclass(frozen=True)
class Timings:
    recompute: tuple[int, float] | None = None
    """The source rows and the seconds of the last one."""
    patches: tuple[tuple[int, float], ...] = ()
    """The changed rows and the seconds of the last few, oldest first."""
    recomputes: int = 0
    """How many there have been since the last patch."""

    @classmethod
    def of(cls, saved: Mapping[str, Any] | None) -> "Timings":
        if not saved:
            return cls()
        recompute = saved["recompute"] and tuple(saved["recompute"])
        return cls(recompute, tuple(map(tuple, saved["patches"])), saved["recomputes"])

    def after_patch(self, changed: int, seconds: float) -> "Timings":
        """At most three of about one size are kept, so that the rare sizes are not forgotten."""
        alike = [patch for patch in self.patches if changed / 2 <= patch[0] <= changed * 2]
        kept = [patch for patch in self.patches if patch not in alike[:-2]]
        return replace(self, patches=(*kept, (changed, seconds))[-_KEPT_PATCHES:], recomputes=0)

    def after_recompute(self, scanned: int, seconds: float) -> "Timings":
        if self.recomputes + 1 >= _RECOMPUTES_TO_FORGET:
            return Timings((scanned, seconds))
        return Timings((scanned, seconds), self.patches, self.recomputes + 1)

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
