"""Loading a project's jobs and pipelines."""

from freshness_assets.bundle.contents import Bundle
from freshness_assets.definitions.settings import Settings


def load_bundle(settings: Settings, target: str | None = None) -> Bundle:
    """Faults in files become `problems`. Only an unknown target raises."""
    return Bundle(target)
