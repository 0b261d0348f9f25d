"""What `freshness.yml` sets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal

from freshness_assets.definitions.names import TableName


@dataclass(frozen=True)
class Settings:
    """Locations are URLs, or paths that are absolute or relative to `root`."""

    root: Path
    warehouse: str = "./warehouse"
    volumes: str = "./volumes"
    catalog: str = "main"
    schema: str = "default"
    time_zone: str = "UTC"
    default_trigger: Literal["manual", "on_update"] = "manual"
    default_at_most_every: timedelta = timedelta(0)
    memory_limit: str | None = None
    python: tuple[str, ...] = ()
    tables: Mapping[str, str] = field(default_factory=dict)
    locations: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)
    max_age: Mapping[TableName, timedelta] = field(default_factory=dict)
    file_retention: timedelta = timedelta(days=7)
    history_retention: timedelta = timedelta(days=30)
    history_url: str | None = field(default=None, repr=False)
    engines: Mapping[str, str] = field(default_factory=dict, repr=False)
    notify: tuple[str, ...] = field(default=(), repr=False)
    webhooks: Mapping[str, str] = field(default_factory=dict, repr=False)
    smtp_url: str | None = field(default=None, repr=False)

    @property
    def state_folder(self) -> Path:
        """Run history and caches: nothing that a table's rows depend on."""
        return self.root / ".freshness"
