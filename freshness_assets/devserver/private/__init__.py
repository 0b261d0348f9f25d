"""Every use of Dagster's private API, a file to each. They take four waits out of a run."""

TESTED_VERSIONS = ("1.13.27",)
"""On any other release of Dagster, `freshness dev` imports none of these files."""
