"""Assets, checks, sensors and jobs for Dagster. No other package imports it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from freshness_assets.orchestration.component import FreshnessComponent
    from freshness_assets.orchestration.definitions import load_definitions

__all__ = ["FreshnessComponent", "load_definitions"]


def __getattr__(name: str) -> Any:
    """Lazy, because the process that supervises `freshness dev` has no use for Dagster itself."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "component" if name == "FreshnessComponent" else "definitions"
    return getattr(import_module(f"{__name__}.{module}"), name)
