"""YAML, JSON and SDK objects to definitions; variables and targets."""

from freshness_assets.loading.bundle.contents import Bundle
from freshness_assets.loading.bundle.loader import load_bundle

__all__ = ["Bundle", "load_bundle"]
