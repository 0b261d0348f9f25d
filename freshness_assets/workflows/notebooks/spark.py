"""What a task's sessions share, and what PySpark's classes do in a task."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, cast

from pyspark import sql as classic
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.session import SparkSession

from freshness_assets.workflows.notebooks import frame_methods
from freshness_assets.workflows.notebooks.frame_session import TaskFrames
from freshness_assets.workflows.notebooks.streaming.queries import TaskStreams
from freshness_assets.workflows.notebooks.streaming.writer import StreamWriter
from freshness_assets.workflows.sql import TaskSql

_OF_A_CLUSTER = ("spark.sql.extensions", "spark.sql.catalog.", "spark.remote", "spark.master")


class ProjectSpark:
    def __init__(self, sql: TaskSql) -> None:
        self.task_sql = sql
        self.streams = TaskStreams()
        self.scratch = tempfile.mkdtemp(prefix="freshness-spark-")
        atexit.register(shutil.rmtree, self.scratch, ignore_errors=True)
        self._frames = ContextVar("frames", default=TaskFrames(self))  # noqa: B039 (one to a task)
        _adapt_pyspark()
        self.activate()

    @property
    def session(self) -> TaskFrames:
        return self._frames.get()

    def activate(self) -> None:
        """Make this the session that code gets when it asks PySpark for one."""
        SparkSession._default_session = SparkSession._active_session.session = self.session

    @contextmanager
    def in_batch(self, frames: TaskFrames) -> Iterator[None]:
        """In this thread, `spark` also sees the temporary views of a batch."""
        earlier = self._frames.set(frames)
        try:
            yield
        finally:
            self._frames.reset(earlier)


@cache
def _adapt_pyspark() -> None:
    def current(*_: Any) -> TaskFrames:
        return cast(TaskFrames, SparkSession._default_session).project_spark.session

    def configured(builder: Any) -> TaskFrames:
        session = current()
        for key, value in builder._options.items():
            if not key.startswith(_OF_A_CLUSTER):
                session.conf.set(key, value)
        builder._options.clear()
        return session

    sessions: tuple[Any, ...] = SparkSession, classic.SparkSession
    for session in sessions:
        session.Builder.getOrCreate = configured
        session.getActiveSession = session.active = staticmethod(current)
    cast(Any, DataFrame).writeStream = property(StreamWriter)
    frame_methods.install()
