"""Runs the statements that create, change and drop source tables."""

import random
import time
from collections.abc import Callable
from typing import Any

from freshness_assets.commands.dml import (
    alterations,
    comments,
    copy_into,
    creation,
    inserts,
    maintenance,
    merges,
    updates,
)
from freshness_assets.commands.dml.work import DmlContext, Outcome, StatementAttempt
from freshness_assets.compiler.parser import bounded_depth, parse_dml
from freshness_assets.compiler.parsing import dml
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.problems import FreshnessError, Problem, SourceLocation
from freshness_assets.refresh.connection import explaining_errors
from freshness_assets.tables.errors import CommitConflict

TABLE_STATEMENTS: dict[str, Callable[[Cursor, StatementAttempt], Outcome]] = {
    "CREATE TABLE": creation.create,
    "CREATE EXTERNAL TABLE": creation.create,
    "CREATE OR REPLACE TABLE": creation.create_or_replace,
    "REPLACE TABLE": creation.replace_existing,
    "DROP TABLE": creation.drop,
    "ALTER TABLE": alterations.alter,
    "COPY INTO": copy_into.copy_into,
    "COMMENT ON": comments.comment_on,
    "TRUNCATE": updates.truncate,
    "RESTORE": maintenance.restore,
    "OPTIMIZE": maintenance.optimize,
    "REORG": maintenance.reorganize,
    "VACUUM": maintenance.vacuum,
}
"""Each is given the cursor after these words."""
ROW_VERBS = ("INSERT", "UPDATE", "DELETE", "MERGE")
_ROW_STATEMENTS: dict[type, Callable[[Any, StatementAttempt], Outcome]] = {
    dml.Insert: inserts.insert,
    dml.Update: updates.update,
    dml.Delete: updates.delete,
    dml.Merge: merges.merge,
}
_ATTEMPTS = 25


def execute_dml(text: str, origin: SourceLocation, context: DmlContext) -> Outcome:
    """Each statement is one commit. One that loses a race runs again on the winner's rows."""
    try:
        for attempt in range(1, _ATTEMPTS):
            try:
                return _attempt(text, origin, context)
            except CommitConflict:
                time.sleep(random.uniform(0, 0.02 * attempt))
        return _attempt(text, origin, context)
    except FreshnessError as error:
        error.problem = Problem(error.problem.message, error.problem.origin or origin)
        raise


def _attempt(text: str, origin: SourceLocation, context: DmlContext) -> Outcome:
    cursor = Cursor(text, origin)
    with bounded_depth(origin), explaining_errors(origin):
        if words := cursor.accept(*TABLE_STATEMENTS):
            work = StatementAttempt(context, origin)
            outcome = TABLE_STATEMENTS[words](cursor, work)
        else:
            statement = parse_dml(text, origin)
            work = StatementAttempt(context, origin, statement.ctes)
            outcome = _ROW_STATEMENTS[type(statement)](statement, work)
        work.release()
    return outcome
