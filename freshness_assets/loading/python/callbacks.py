"""The parts of a Python definition that call back into the interpreter during a refresh."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from freshness_assets.compiler import tree
from freshness_assets.compiler.references import syntax_of
from freshness_assets.definitions.queries import Query
from freshness_assets.libraries import pyarrow
from freshness_assets.loading.python import interpreter
from freshness_assets.loading.python.answers import Answers, with_known_functions
from freshness_assets.loading.python.messages import (
    FrameRequest,
    PipelineCode,
    Question,
    SnapshotRequest,
    UdfRequest,
)
from freshness_assets.problems import DefinitionError, Problem
from freshness_assets.refresh.schemas import Unknown


@dataclass
class FrameFunction:
    """The `build` of a `Deferred`. It runs again only if one of its questions has a new answer."""

    code: PipelineCode
    key: str
    _last: tuple[list[tuple[Question, Any]], tree.Relation] | None = None

    def __call__(self, catalog: Any, query: Query) -> tree.Relation:
        if last := self._last:
            again = Answers(catalog, query)
            if all(again(question) == answer for question, answer in last[0]):
                return last[1]
        answers = Answers(catalog, query)
        try:
            frame, read = interpreter.ask(lambda _: FrameRequest(self.code, self.key), answers)
        except DefinitionError as error:
            raise answers.fault or error from None
        unknown = [str(name) for key, name in read.tables.items() if key not in query.tables]
        known = (*query.files, *query.topics)
        unknown += [each.path for each in (*read.files, *read.topics) if each not in known]
        if unknown:
            raise DefinitionError(
                f"This function now reads {unknown[0]}, which it did not when it was loaded.\n"
                "Load the project again, or make that read before the function asks for data.",
                query.origin,
            )
        self._last = answers.given, syntax_of(frame)
        return self._last[1]


@dataclass(frozen=True)
class SnapshotFunction:
    """The `following` of `Snapshots`. The calls of one refresh share a run of the code."""

    code: PipelineCode
    key: str

    def __call__(self, catalog: Any, latest: Any) -> Iterator[tuple[Query, Any]]:
        topic = object()
        while True:
            found = self._after(latest, catalog, topic)
            if found is None:
                return
            query, latest = found
            yield with_known_functions(query, catalog.graph), latest

    def _after(self, latest: Any, catalog: Any, topic: object) -> tuple[Query, Any] | None:
        request = SnapshotRequest(self.code, self.key, latest)
        return interpreter.ask(lambda _: request, Answers(catalog), topic)


def unknown_columns(catalog: Any, query: Query) -> tree.Relation:
    """The `build` of a flow of snapshots, whose columns are known only once one has come."""
    raise Unknown


# DuckDB calls from all its threads, and each would start an interpreter of its own.
_calling = threading.Lock()
_sent: dict[str, set[str]] = defaultdict(set)


@dataclass(frozen=True)
class HostedUdf:
    """The `run` of a `Udf`. The functions of one `load` share a fork."""

    code: PipelineCode
    load: str
    digest: str
    pickled: bytes = field(repr=False)

    def __call__(self, rows: "pyarrow.Array") -> "pyarrow.Array":
        def request(is_new: bool) -> UdfRequest:
            if is_new:
                _sent[self.load].clear()
            is_known = self.digest in _sent[self.load]
            _sent[self.load].add(self.digest)
            return UdfRequest(self.code, self.digest, None if is_known else self.pickled, rows)

        refusal = Problem("A UDF cannot use a DataFrame.\nJoin with it instead.")
        with _calling:
            return interpreter.ask(request, lambda _: refusal, self.load)
