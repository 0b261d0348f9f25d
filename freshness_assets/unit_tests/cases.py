"""A unit test as it was written. Values stay nodes, so that an error can name their line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from freshness_assets.definitions.types import Schema
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.problems import SourceLocation


@dataclass(frozen=True)
class GivenInput:
    """Rows for a table or a view, or rows or `files` for a path."""

    input: ConfigNode
    rows: Sequence[ConfigNode] = ()
    columns: Schema = ()
    """Types that the test states, beside or in place of those of the input."""
    files: Mapping[str, ConfigNode] = field(default_factory=dict)
    replaces: bool = False
    """The rows stand in place of those of earlier batches."""


@dataclass(frozen=True)
class ExpectedResult:
    origin: SourceLocation
    rows: Sequence[ConfigNode] | None = None
    columns: Sequence[ConfigNode] = ()
    """The only ones to compare. Without any, all are."""
    expectations: Mapping[str, ConfigNode] = field(default_factory=dict)
    error: str | None = None


@dataclass(frozen=True)
class InputBatch:
    """What arrives before one refresh, and what must hold after it."""

    given: tuple[GivenInput, ...]
    now: datetime | None
    expected: tuple[ExpectedResult, ...]


@dataclass(frozen=True)
class UnitTest:
    name: str
    origin: SourceLocation
    dataset: ConfigNode
    batches: tuple[InputBatch, ...]
