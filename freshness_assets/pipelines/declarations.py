"""What a pipeline's code declares as it runs. Its functions are called once all of it has."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from freshness_assets.definitions.datasets import Kind
from freshness_assets.loading.ddl.session import SqlSession
from freshness_assets.problems import SourceLocation


@dataclass(frozen=True)
class WrittenExpectation:
    name: str
    condition: Any
    """SQL text, or a Column."""
    action: Literal["warn", "drop", "fail"]
    origin: SourceLocation


@dataclass(kw_only=True)
class Declaration:
    name: str
    origin: SourceLocation
    file: str
    """The pipeline's file that was running."""
    names: SqlSession
    """With the catalog and schema that were current."""
    function: Callable[..., Any] | None = None
    spark_conf: Mapping[str, Any] | None = None
    expectations: list[WrittenExpectation] = field(default_factory=list)


@dataclass(kw_only=True)
class DatasetDeclaration(Declaration):
    """Without a `kind`, it is a streaming table if its frame is a stream."""

    kind: Kind | None
    private: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class FlowDeclaration(Declaration):
    target: str
    once: bool = False
    updates: bool = False
    """Whether it is an `update_flow`."""
    cdc: Mapping[str, Any] | None = None
    """The arguments of `create_auto_cdc_flow`, or of its twin for snapshots."""
    from_snapshots: bool = False


@dataclass(kw_only=True)
class SinkDeclaration(Declaration):
    """A Delta table in `options`, or else the `function` that takes each batch."""

    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Decorated:
    """What a decorator gives. Expectations may stand above or below the one that declares."""

    __wrapped__: Callable[..., Any]
    expectations: tuple[WrittenExpectation, ...] = ()
    declaration: Declaration | None = None

    @property
    def __name__(self) -> str:
        return self.__wrapped__.__name__

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.__wrapped__(*arguments, **named)
