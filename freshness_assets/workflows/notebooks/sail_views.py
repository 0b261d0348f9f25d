"""The temporary views that a task makes of Sail's frames, and how its SQL sees them."""

import os
import re
import shutil
from typing import Any
from uuid import uuid4

import pyarrow.parquet

from freshness_assets.commands.context import TEMPORARY
from freshness_assets.compiler.parsing.literals import quote_name
from freshness_assets.definitions.datasets import Dataset
from freshness_assets.definitions.names import TableName
from freshness_assets.problems import SourceLocation
from freshness_assets.workflows.sql import TaskSql

_ORIGIN = SourceLocation("spark.sql")


class SailViews:
    """SQL reads a copy of each. A name means whichever view, Sail's or SQL's, was made last."""

    def __init__(self, sql: TaskSql, scratch: str) -> None:
        self._sql, self._scratch = sql, scratch
        self._frames: dict[str, Any] = {}
        self._in_sql: dict[str, Dataset | None] = {}
        """What each name meant in SQL when its frame was added or last copied."""
        self._folders: dict[str, str] = {}

    def get(self, name: str) -> Any:
        """The frame; None if there is none, or SQL has replaced or dropped its view."""
        name = name.lower()
        with self._sql.turn:
            if name in self._frames and self._sql_view(name) is not self._in_sql[name]:
                del self._frames[name]
            return self._frames.get(name)

    def add(self, name: str, frame: Any) -> None:
        name = name.lower()
        with self._sql.turn:
            self._frames[name], self._in_sql[name] = frame, self._sql_view(name)

    def drop(self, name: str) -> bool:
        """Whether there was a view of that name, here or in SQL."""
        name = name.lower()
        with self._sql.turn:
            in_sql = self._sql.executor.session.views.pop(TableName(*TEMPORARY, name), None)
            return self._frames.pop(name, None) is not None or in_sql is not None

    def share(self, text: str, hidden: set[str]) -> None:
        """Copy the views that the statement names, but for the `hidden` ones."""
        with self._sql.turn:
            for name in self._frames.keys() - hidden:
                is_named = re.search(rf"(?i)\b{re.escape(name)}\b", text)
                if is_named and (frame := self.get(name)) is not None:
                    self._copy(name, frame)

    def _copy(self, name: str, frame: Any) -> None:
        folder, earlier = written(frame, self._scratch), self._folders.get(name)
        view = f"CREATE OR REPLACE TEMP VIEW {quote_name(name)} AS FROM parquet.`{folder}`"
        self._sql.run(view, _ORIGIN)
        self._folders[name], self._in_sql[name] = folder, self._sql_view(name)
        if earlier:
            shutil.rmtree(earlier)

    def _sql_view(self, name: str) -> Dataset | None:
        return self._sql.executor.session.views.get(TableName(*TEMPORARY, name))


def written(frame: Any, scratch: str) -> str:
    """A folder of the frame's rows, which Sail writes out as Parquet."""
    frame.write.parquet(folder := f"{scratch}/{uuid4().hex}")
    if not os.path.isdir(folder):
        os.mkdir(folder)
        pyarrow.parquet.write_table(frame.limit(0).toArrow(), f"{folder}/empty.parquet")
    return folder
