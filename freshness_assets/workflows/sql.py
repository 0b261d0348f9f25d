"""Running a task's SQL, and reporting its refreshes and rows."""

import json
from typing import TYPE_CHECKING, Any

from freshness_assets.commands.execute import Executor
from freshness_assets.problems import SourceLocation
from freshness_assets.workflows.events import Emit
from freshness_assets.workflows.work import TaskWork

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_KEPT = 1000
_ROWS_SHOWN = 20


class TaskSql:
    """`USE` and temporary views last from one `run` to the next."""

    def __init__(self, work: TaskWork, emit: Emit) -> None:
        self.graph = work.load_graph()
        self.executor = Executor(self.graph, work.parameters, work.cause)
        self._emit = emit

    def run(self, text: str, origin: SourceLocation) -> "pa.Table | None":
        """Gives the rows of the last query."""
        before = len(self.executor.refreshes)
        try:
            result = self.executor.run(text, origin)
        finally:
            for refresh in self.executor.refreshes[before:]:
                self._emit(refresh)
            while self.executor.warnings:
                self._emit(f"warning: {self.executor.warnings.pop(0)}")
        if result.message:
            self._emit(result.message)
        return result.rows if result.schema else None


def as_output(rows: "pa.Table | None") -> dict[str, Any]:
    """What `{{tasks.KEY.output.rows}}` and `{{tasks.KEY.output.first_row}}` give."""
    if rows is None:
        return {}
    kept = json.loads(json.dumps(rows.slice(0, _ROWS_KEPT).to_pylist(), default=str))
    # A loop over part of the rows would look like a loop over all of them.
    whole = {"rows": kept} if rows.num_rows <= _ROWS_KEPT else {}
    return {**whole, "first_row": kept[0] if kept else {}}


def as_text(rows: "pa.Table") -> str:
    shown = zip(*(column.to_pylist() for column in rows.slice(0, _ROWS_SHOWN).columns), strict=True)
    lines = [" | ".join(map(str, line)) for line in (rows.column_names, *shown)]
    more = [f"({rows.num_rows} rows)"] if rows.num_rows > _ROWS_SHOWN else []
    return "\n".join([*lines, *more])
