"""What a Python file declares while it runs, and its objects as nodes."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from pathlib import Path
from typing import Any, Literal, Self

from freshness_assets.loading.bundle.documents import MAX_DEPTH
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.problems import SourceLocation


class Block:
    """A part of a job, with the Jobs API's keys as keywords. They are checked when it loads."""

    def __init__(self, **fields: Any) -> None:
        self._origin = current().here()
        vars(self).update(fields)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**fields)

    def as_shallow_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_origin"}

    as_dict = as_shallow_dict


@dataclass(frozen=True)
class DeclaredExpectation:
    name: str
    condition: str
    action: Literal["warn", "drop", "fail"]
    origin: SourceLocation


@dataclass(frozen=True)
class DeclaredView:
    function: Callable[..., Any]
    options: ConfigNode


@dataclass
class Declarations:
    path: Path
    file: str
    jobs: list[ConfigNode] = field(default_factory=list)
    pipelines: list[ConfigNode] = field(default_factory=list)
    views: list[DeclaredView] = field(default_factory=list)

    def here(self) -> SourceLocation:
        """The line of the file that is running."""
        frame = inspect.currentframe()
        while frame and frame.f_code.co_filename != str(self.path):
            frame = frame.f_back
        return SourceLocation(self.file, frame.f_lineno if frame else 1)


_current: ContextVar[Declarations] = ContextVar("declarations")


@contextmanager
def collecting(path: Path, file: str) -> Iterator[Declarations]:
    token = _current.set(Declarations(path, file))
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def current() -> Declarations:
    """Outside a load, as when a user's own test imports the file, declarations go nowhere."""
    return _current.get(None) or Declarations(Path(), "")


def to_node(value: Any, name: str, origin: SourceLocation, depth: int = 0) -> ConfigNode:
    """Takes plain values, our blocks, and the Databricks SDK's dataclasses and enums."""
    if isinstance(value, Block):
        origin, value = value._origin, value.as_shallow_dict()
    elif hasattr(value, "as_dict"):
        value = value.as_dict()
    elif isinstance(value, Enum):
        value = value.value
    node = ConfigNode(None, origin, name)
    if depth > MAX_DEPTH:
        raise node.error(f"Values are nested more than {MAX_DEPTH} deep.\nFlatten them.")
    if isinstance(value, Mapping):
        given = {str(key): item for key, item in value.items() if item is not None}
        return node.holding({k: to_node(item, k, origin, depth + 1) for k, item in given.items()})
    if isinstance(value, list | tuple):
        items = (item for item in value if item is not ...)
        return node.holding([to_node(item, name, origin, depth + 1) for item in items])
    if isinstance(value, timedelta):
        return node.holding(str(round(value.total_seconds())))
    if isinstance(value, bool):
        return node.holding(str(value).lower())
    if isinstance(value, str | int | float | Path):
        return node.holding(str(value))
    raise node.error(f'"{name}" cannot be a {type(value).__name__}.\nGive text or a number.')
