"""Databricks-style SQL views and jobs as Dagster assets that keep Delta tables fresh.

The names here and the modules `jobs`, `pipelines` and `testing` are public. All else is private,
and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from freshness_assets.orchestration.component import FreshnessProject
    from freshness_assets.orchestration.definitions import load_definitions
    from freshness_assets.problems import FreshnessError
    from freshness_assets.project import Project, RefreshError

__all__ = ["FreshnessError", "FreshnessProject", "Project", "RefreshError", "load_definitions"]

_HOMES = {
    "FreshnessProject": "orchestration.component",
    "FreshnessError": "problems",
    "Project": "project",
    "RefreshError": "project",
    "load_definitions": "orchestration.definitions",
}


def __getattr__(name: str) -> Any:
    """Importing Dagster takes a second, which commands that do not use it should not pay."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
