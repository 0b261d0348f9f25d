"""What a run may be told: in the Launchpad as a resource's config, or with tags."""

from collections.abc import Mapping

import dagster as dg

OPTIONS_RESOURCE = "freshness"
_MEANINGS = {
    "full_refresh": "Recompute views, and load streaming tables again from their sources.",
    "allow_data_loss": "Let a full refresh drop rows that it cannot read again.",
    "allow_breaking": "Commit an edit although it breaks a dataset that reads this one.",
}


def _resource(*options: str) -> dg.ResourceDefinition:
    return dg.ResourceDefinition(
        lambda context: context.resource_config,
        {
            name: dg.Field(bool, default_value=False, description=_MEANINGS[name])
            for name in options
        },
        "How to refresh.",
    )


# One object for every asset and project, since Dagster allows one resource to a key.
ASSET_OPTIONS = _resource(*_MEANINGS)
PIPELINE_OPTIONS = _resource("full_refresh", "allow_data_loss")


def chosen_options(run: dg.DagsterRun, config: Mapping[str, bool]) -> frozenset[str]:
    """Those that are true in the config, or in a tag such as `freshness/full_refresh`."""
    return frozenset(
        n for n, on in config.items() if on or run.tags.get(f"freshness/{n}") == "true"
    )
