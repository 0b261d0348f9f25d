"""Running a task's SQL, and reporting its refreshes and rows."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import RLock
from typing import Any

from freshness_assets.commands.execute import Executor
from freshness_assets.commands.frame_writes import temporary_views
from freshness_assets.commands.results import Result
from freshness_assets.compiler.tree import Expression
from freshness_assets.definitions.queries import Query
from freshness_assets.libraries import pyarrow
from freshness_assets.loading.python.answers import with_known_functions
from freshness_assets.problems import SourceLocation
from freshness_assets.workflows.events import Emit
from freshness_assets.workflows.work import TaskWork

_ROWS_KEPT = 1000
_ROWS_SHOWN = 20


class TaskSql:
    """`USE` and temporary views last from one `run` to the next."""

    def __init__(self, work: TaskWork, emit: Emit) -> None:
        self.graph = work.load_graph()
        self.executor = Executor(self.graph, work.parameters, work.cause)
        self.turn = RLock()
        """Streams run in threads, whose statements take turns."""
        self._emit = emit

    def run(self, text: str, origin: SourceLocation) -> "pyarrow.Table | None":
        """Gives the rows of the last query."""
        result = self.result(text, origin)
        return result.rows if result.schema else None

    @contextmanager
    def holding(
        self, views: Mapping[str, Query], columns: Mapping[str, Expression]
    ) -> Iterator[None]:
        """Let statements name these frames and Columns of PySpark's."""
        session = self.executor.session
        with self.turn:
            held = temporary_views(
                {n: with_known_functions(q, self.graph) for n, q in views.items()}
            )
            hidden = {name: session.views[name] for name in held if name in session.views}
            session.views, session.columns = session.views | held, columns
            try:
                yield
            finally:
                kept = {n: view for n, view in session.views.items() if held.get(n) is not view}
                session.views, session.columns = hidden | kept, {}

    @contextmanager
    def binding(self, values: Mapping[str, object]) -> Iterator[None]:
        """Give parameters these values for one statement."""
        parameters = self.executor.parameters
        hidden = {name: parameters[name] for name in values if name in parameters}
        parameters.update(values)
        try:
            yield
        finally:
            for name in values:
                parameters.pop(name, None)
            parameters.update(hidden)

    def result(self, text: str, origin: SourceLocation) -> Result:
        before = len(self.executor.refreshes)
        try:
            with self.turn:
                result = self.executor.run(text, origin)
        finally:
            for refresh in self.executor.refreshes[before:]:
                self._emit(refresh)
            while self.executor.warnings:
                self._emit(f"warning: {self.executor.warnings.pop(0)}")
        if result.message:
            self._emit(result.message)
        return result


def as_output(rows: "pyarrow.Table | None") -> dict[str, Any]:
    """What `{{tasks.KEY.output.rows}}` and `{{tasks.KEY.output.first_row}}` give."""
    if rows is None:
        return {}
    kept = json.loads(json.dumps(rows.slice(0, _ROWS_KEPT).to_pylist(), default=str))
    # A loop over part of the rows would look like a loop over all of them.
    whole = {"rows": kept} if rows.num_rows <= _ROWS_KEPT else {}
    return {**whole, "first_row": kept[0] if kept else {}}


def as_text(rows: "pyarrow.Table") -> str:
    shown = zip(*(column.to_pylist() for column in rows.slice(0, _ROWS_SHOWN).columns), strict=True)
    lines = [" | ".join(map(str, line)) for line in (rows.column_names, *shown)]
    more = [f"({rows.num_rows} rows)"] if rows.num_rows > _ROWS_SHOWN else []
    return "\n".join([*lines, *more])
