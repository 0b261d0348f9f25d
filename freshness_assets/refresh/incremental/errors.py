"""The failure that turns an incremental refresh into a recompute."""

from freshness_assets.problems import FreshnessError


class CannotPatch(FreshnessError):
    """The stored rows cannot be brought up to date from changes. The message says why."""
