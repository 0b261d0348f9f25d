"""What a process and the interpreter that runs its pipelines' Python say to each other."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from freshness_assets.definitions.datasets import SinkBatch
from freshness_assets.definitions.jobs import Pipeline
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.settings import Settings
from freshness_assets.libraries import pyarrow
from freshness_assets.loading.ddl.files import SqlFile
from freshness_assets.problems import DefinitionError, Problem

TIMEOUT_VARIABLE = "FRESHNESS_PYTHON_TIMEOUT"
_DEFAULT_TIMEOUT = "30"


def load_timeout() -> float:
    """The seconds that a file, or a dataset's function, may take to define its frames."""
    text = os.environ.get(TIMEOUT_VARIABLE) or _DEFAULT_TIMEOUT
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 10**6:
        raise DefinitionError(f'{TIMEOUT_VARIABLE} is "{text}".\nGive a number of seconds.')
    return float(text)


@dataclass(frozen=True)
class PipelineCode:
    """`skipped` are the files that are known to fail, and are not run again."""

    settings: Settings
    pipeline: Pipeline
    skipped: Mapping[str, Problem] = field(default_factory=dict)


@dataclass(frozen=True)
class LoadRequest:
    """Gives a `LoadedCode`."""

    code: PipelineCode


@dataclass(frozen=True)
class LoadedCode:
    files: Mapping[str, SqlFile]
    functions: Mapping[str, Any]
    """The functions that `spark.udf.register` named, as `frame_tree.Udf`."""
    opened: frozenset[str] = frozenset()
    """The full paths of the modules and other files that the code read."""
    tables: frozenset[TableName] = frozenset()
    """The tables whose rows it read outside any dataset's function."""
    lacked_answers: bool = False
    """Whether something failed after a question that could not be answered."""


@dataclass(frozen=True)
class FrameRequest:
    """Call the function of a dataset or flow again. Gives its frame, and all that it read."""

    code: PipelineCode
    key: str


@dataclass(frozen=True)
class SnapshotRequest:
    """Gives the snapshot after the version `latest` and its version, or else None."""

    code: PipelineCode
    key: str
    latest: Any


@dataclass(frozen=True)
class BatchRequest:
    """Call the function of a `foreach_batch_sink`."""

    code: PipelineCode
    key: str
    batch: SinkBatch


@dataclass(frozen=True)
class UdfRequest:
    """Gives what `frame_tree.Udf.run` does. The pickled function is sent only the first time."""

    code: PipelineCode
    digest: str
    pickled: bytes | None
    rows: "pyarrow.Array"


@dataclass(frozen=True)
class Question:
    """From the interpreter. The answer is a value, or the `Problem` that prevents one."""

    kind: Literal["schema", "rows", "exists", "execute"]
    about: Any
    """A `Query`, or for the last two kinds a `TableName`, and a statement or a write."""


@dataclass(frozen=True)
class Running:
    """From the interpreter: code of this file has started, and may take `load_timeout`."""

    file: str | None


@dataclass(frozen=True)
class Reply:
    """From the interpreter: what a request gave, or the `Problem` that it met."""

    value: Any
