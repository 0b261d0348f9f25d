"""Refusing Structured Streaming by name, with the streaming table that does the same."""

from collections.abc import Callable
from typing import Any

from freshness_assets.problems import FreshnessError

_FORMATS = ("csv", "json", "parquet", "text", "orc")
_WRITER_CALLS = ("format", "option", "options", "trigger", "outputMode", "queryName", "partitionBy")


class StreamRefusal:
    """Notes what a stream reads and writes, and raises when it would start.

    Sail keeps no checkpoint that a table's commit could carry, so a stream could load twice.
    """

    def __init__(self) -> None:
        self._opened = False
        self._source = "STREAM source"
        self._target = "target"
        self._options: dict[str, str] = {}

    def reader(self) -> "_Stream":
        self._opened = True
        self._options = {}
        return _Stream(self, "reading")

    def check(self) -> None:
        if self._opened:
            raise FreshnessError(
                "readStream and writeStream cannot run here. This streaming table loads each row "
                "exactly once:\n"
                f"CREATE OR REFRESH STREAMING TABLE {self._target} TRIGGER ON UPDATE\n"
                f"AS SELECT * FROM {self._source};\n"
                "Put it in a .sql file, with the stream's transformations in its SELECT."
            )

    def note(self, stage: str, call: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> str:
        """Gives the stage that the chain of calls has reached."""
        first = str(arguments[0]) if arguments else ""
        if stage == "writing" and call not in _WRITER_CALLS:
            self._target = first if call in ("toTable", "table") else self._target
            self.check()
        if stage != "reading":
            return stage
        if call == "format":
            self._options.setdefault("format", first)
        elif call == "schema" and isinstance(arguments[0], str):
            self._options["schema"] = first
        elif call in ("option", "options"):
            given = {first: arguments[1]} if arguments[1:] else named
            self._options |= {key.removeprefix("cloudFiles."): str(v) for key, v in given.items()}
        elif call == "table":
            self._source = f"STREAM({first})"
        elif call in ("load", *_FORMATS):
            self._read_files(first, call)
        return "transforming" if call in ("table", "load", *_FORMATS) else stage

    def _read_files(self, path: str, call: str) -> None:
        options = self._options | ({"format": call} if call in _FORMATS else {})
        kept = {key: v for key, v in options.items() if key not in ("schemaLocation", "path")}
        if options.get("format") == "delta":
            self._source = f"STREAM(delta.`{path}`)"
        elif options.get("format") in (None, "cloudFiles", "avro", "xml", "binaryFile", *_FORMATS):
            listed = [repr(path), *(f"{key} => {value!r}" for key, value in kept.items())]
            self._source = f"STREAM read_files({', '.join(listed)})"


class _Stream:
    """Takes any chain of calls."""

    def __init__(self, refusal: StreamRefusal, stage: str) -> None:
        self._refusal = refusal
        self._stage = stage

    def __getattr__(self, name: str) -> "_Stream | Callable[..., _Stream]":
        if name == "writeStream":
            return _Stream(self._refusal, "writing")

        def call(*arguments: Any, **named: Any) -> _Stream:
            return _Stream(self._refusal, self._refusal.note(self._stage, name, arguments, named))

        return call
