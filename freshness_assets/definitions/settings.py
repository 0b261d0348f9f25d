"""What `freshness.yml` sets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal

from freshness_assets.definitions.names import TableName

STATE_FOLDER = ".freshness"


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
    deletion_vectors: bool = False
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
    target: str | None = None
    """What the tables built here record as their owner. None in a project without targets."""
    declared_targets: tuple[str, ...] = ()
    """The targets that `freshness.yml` names."""
    data_folders: tuple[str, ...] = ()
    """Every target's warehouse and volumes, which hold no definitions."""
    state: str = STATE_FOLDER
    deferred: "Settings | None" = None
    """Those of the target whose tables are read wherever this one has none."""
    deferred_names: Mapping[TableName, TableName] = field(default_factory=dict)
    """What that target calls the tables that it puts in another catalog or schema."""
    scratch: Path | None = None
    """A temporary folder that takes every write to a table, while a refresh is rehearsed."""
    sealed: bool = False
    """Every path leads into `root`, and statements write no rows, while they are only checked."""

    @property
    def state_folder(self) -> Path:
        """Run history and caches: nothing that a table's rows depend on."""
        return self.root / self.state

    @property
    def deferred_chain(self) -> tuple["Settings", ...]:
        return (self.deferred, *self.deferred.deferred_chain) if self.deferred else ()

    @property
    def uses_object_store(self) -> bool:
        places = (self.warehouse, self.volumes, *self.tables.values())
        remote = any("://" in place for place in places)
        return remote or bool(self.deferred and self.deferred.uses_object_store)
