"""A project as a Dagster Component, for a `defs.yaml`."""

import dagster as dg

from freshness_assets.definitions.datasets import Dataset
from freshness_assets.orchestration.definitions import load_definitions


class FreshnessProject(dg.Component, dg.Model, dg.Resolvable):
    """A folder of Databricks SQL and bundle YAML, as assets that keep Delta tables fresh."""

    project: str = "."
    """The project's folder, relative to the `defs.yaml`."""
    target: str | None = None
    exclude_sources: list[str] | None = None
    name: str = "freshness"
    wait_seconds: float = 0

    def get_asset_spec(self, spec: dg.AssetSpec, dataset: Dataset | None) -> dg.AssetSpec:
        """Override this to change keys, groups, owners, tags or dependencies."""
        return spec

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        return load_definitions(
            context.path / self.project,
            self.target,
            asset_spec=self.get_asset_spec,
            exclude_sources=self.exclude_sources or (),
            name=self.name,
            wait_seconds=self.wait_seconds,
        )
