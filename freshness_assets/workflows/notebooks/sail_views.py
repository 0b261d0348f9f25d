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

    @property
    def names(self) -> list[str]:
        return [name for name in list(self._frames) if self.get(name) is not None]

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
        """Copy the views that the statement reads, but for the `hidden` ones."""
        with self._sql.turn:
            text = self._with_views_read(text)
            for name in self._frames.keys() - hidden:
                if _names(text, name) and (frame := self.get(name)) is not None:
                    self._copy(name, frame)

    def _with_views_read(self, text: str) -> str:
        """The text, and the names that it reaches through SQL's own temporary views."""
        views = {name.table: view for name, view in self._sql.executor.session.views.items()}
        while named := [views.pop(name) for name in list(views) if _names(text, name)]:
            read = (name for view in named for q in view.queries for name in q.tables.values())
            text = " ".join([text, *(name.table for name in read)])
        return text

    def _copy(self, name: str, frame: Any) -> None:
        folder, earlier = written(frame, self._scratch), self._folders.get(name)
        view = f"CREATE OR REPLACE TEMP VIEW {quote_name(name)} AS {select_of(frame, folder)}"
        self._sql.run(view, _ORIGIN)
        self._folders[name], self._in_sql[name] = folder, self._sql_view(name)
        if earlier:
            shutil.rmtree(earlier)

    def _sql_view(self, name: str) -> Dataset | None:
        return self._sql.executor.session.views.get(TableName(*TEMPORARY, name))


def _names(text: str, name: str) -> bool:
    return bool(re.search(rf"(?i)\b{re.escape(name)}\b", text))


def numbered(frame: Any) -> Any:
    """Under names that any file can hold, though the frame's own repeat."""
    return frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))


def written(frame: Any, scratch: str) -> str:
    """A folder of the `numbered` frame's rows, which Sail writes out as Parquet."""
    writer = (frame := numbered(frame)).write
    writer._write.is_staged = True
    writer.parquet(folder := f"{scratch}/{uuid4().hex}")
    if not os.path.isdir(folder):
        os.mkdir(folder)
        pyarrow.parquet.write_table(frame.limit(0).toArrow(), f"{folder}/empty.parquet")
    return folder


def select_of(frame: Any, folder: str) -> str:
    """The query that reads the frame from where it was `written`, with its VOID columns."""
    columns = zip(frame.columns, pyarrow.parquet.ParquetDataset(folder).schema, strict=True)
    items = (
        f"{'NULL' if pyarrow.types.is_null(stored.type) else stored.name} AS {quote_name(name)}"
        for name, stored in columns
    )
    return f"SELECT {', '.join(items)} FROM parquet.{quote_name(folder)}"
