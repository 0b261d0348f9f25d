"""Jobs and pipelines."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from freshness_assets.problems import SourceLocation


@dataclass(frozen=True)
class Pipeline:
    key: str
    name: str
    origin: SourceLocation
    files: tuple[str, ...] = ()
    """Its SQL libraries, relative to the project's folder."""
    catalog: str | None = None
    schema: str | None = None
    configuration: Mapping[str, str] = field(default_factory=dict)
    continuous: bool = False


@dataclass(frozen=True)
class Job:
    key: str
    name: str
    origin: SourceLocation
