"""A DuckDB connection that can run any plan, and its errors in users' words."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from freshness_assets.compiler.scalars.expressions import raised_message
from freshness_assets.definitions.settings import Settings
from freshness_assets.duck.connection import connect
from freshness_assets.duck.python_functions import prepare
from freshness_assets.libraries import DuckConnection, duckdb
from freshness_assets.problems import FreshnessError, SourceLocation
from freshness_assets.tables.errors import reading_files

# DuckDB ends a message with the translated SQL, which the user never wrote.
_QUOTED_SQL = re.compile(r"\s*\n\s*LINE \d+:.*", re.DOTALL)
# Nor can they change DuckDB's settings.
_OWN_WORDS = re.compile(r'^Invalid Input Error: |\s*Use "SET scalar_subquery_error.*', re.DOTALL)


class QueryFailed(FreshnessError):
    """The rows made the query raise, as they would on Databricks."""


def open_engine(settings: Settings, now: datetime | None = None) -> DuckConnection:
    return connect(settings, now, prepare)


@contextmanager
def explaining_errors(origin: SourceLocation | None) -> Iterator[None]:
    """Turn what DuckDB raises into a message about the definition at `origin`."""
    try:
        with reading_files():
            yield
    except duckdb.InterruptException:
        raise KeyboardInterrupt from None
    except duckdb.Error as error:
        message = _OWN_WORDS.sub("", _QUOTED_SQL.sub("", raised_message(str(error))))
        if isinstance(error, duckdb.OutOfMemoryException):
            remedy = "Raise `memory_limit` in freshness.yml, or free space for temporary files."
            raise FreshnessError(f"{message.splitlines()[0]}\n{remedy}", origin) from error
        kind = FreshnessError if isinstance(error, duckdb.IOException) else QueryFailed
        raise kind(message, origin) from error
