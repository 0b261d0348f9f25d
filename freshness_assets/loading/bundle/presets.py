"""The defaults that a target gives its jobs and pipelines."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from freshness_assets.loading.bundle import keys
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.reading import BundleReader

UNPAUSE_VARIABLE = "FRESHNESS_UNPAUSE"
PAUSE_STATUSES = ("PAUSED", "UNPAUSED")


@dataclass(frozen=True)
class Presets:
    """The defaults are those of the Jobs API, which no target reaches."""

    queue: bool = False
    development: bool = False
    pause_status: str = ""
    name_prefix: str = ""
    max_concurrent_runs: int = 1
    tags: Mapping[str, str] = field(default_factory=dict)
    faulty: bool = False
    """The mode or the presets could not be read, so nothing starts by itself."""

    @property
    def pausing(self) -> bool:
        """Whether development mode holds back what would otherwise run by itself."""
        lifted = os.environ.get(UNPAUSE_VARIABLE, "").lower() in ("1", "true")
        return self.faulty or (self.development and not lifted and self.pause_status != "UNPAUSED")


def read_presets(reading: BundleReader, mode: ConfigNode, presets: ConfigNode) -> Presets:
    reading.keys(presets, keys.PRESETS, keys.PRESETS_CLOUD)
    development = mode.choice(("development", "production")) == "development"
    return Presets(
        queue=True,
        development=development,
        pause_status=presets["trigger_pause_status"].choice(PAUSE_STATUSES),
        name_prefix=presets["name_prefix"].text(),
        max_concurrent_runs=presets["jobs_max_concurrent_runs"].integer(4 if development else 1),
        tags=presets["tags"].text_mapping(),
    )
