"""Runs the statements that create, change and drop source tables."""

import random
import time
from collections.abc import Callable

from freshness_assets.commands.dml import (
    alterations,
    creation,
    inserts,
    maintenance,
    merges,
    updates,
)
from freshness_assets.commands.dml.work import DmlContext, Outcome, StatementAttempt
from freshness_assets.compiler.parser import bounded_depth
from freshness_assets.compiler.parsing.cursor import Cursor
from freshness_assets.problems import FreshnessError, Problem, SourceLocation
from freshness_assets.refresh.connection import explaining_errors
from freshness_assets.tables.errors import CommitConflict

_STATEMENTS: dict[tuple[str, ...], Callable[[Cursor, StatementAttempt], Outcome]] = {
    ("CREATE", "TABLE"): creation.create,
    ("CREATE", "EXTERNAL", "TABLE"): creation.create,
    ("CREATE", "OR", "REPLACE", "TABLE"): creation.create_or_replace,
    ("REPLACE", "TABLE"): creation.replace_existing,
    ("DROP", "TABLE"): creation.drop,
    ("ALTER", "TABLE"): alterations.alter,
    ("INSERT",): inserts.insert,
    ("UPDATE",): updates.update,
    ("DELETE", "FROM"): updates.delete,
    ("TRUNCATE",): updates.truncate,
    ("MERGE",): merges.merge,
    ("RESTORE",): maintenance.restore,
    ("OPTIMIZE",): maintenance.optimize,
    ("VACUUM",): maintenance.vacuum,
}
_ATTEMPTS = 25


def is_dml(text: str, origin: SourceLocation) -> bool:
    cursor = Cursor(text, origin)
    _skip_ctes(cursor)
    return any(cursor.sees(*words) for words in _STATEMENTS)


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
    _skip_ctes(cursor)
    ctes = text[: cursor.token.start] if cursor.position else ""
    run = next((run for words, run in _STATEMENTS.items() if cursor.take(*words)), None)
    if run is None:
        cursor.expected("INSERT INTO, UPDATE, DELETE FROM, MERGE INTO or a statement about a table")
    work = StatementAttempt(context, origin, ctes)
    with bounded_depth(origin), explaining_errors(origin):
        outcome = run(cursor, work)
        work.release()
    return outcome


def _skip_ctes(cursor: Cursor) -> None:
    """Move past a leading WITH clause, to the first closing bracket that nothing continues."""
    if cursor.sees("WITH"):
        while cursor.token.kind != "end":
            if not cursor.sees("("):
                cursor.advance()
                continue
            cursor.position = cursor.tokens.index(cursor.after_parentheses(), cursor.position)
            if cursor.token.key not in (",", "AS", "("):
                return
