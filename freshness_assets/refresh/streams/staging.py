"""Results that are read more than once in a refresh, and must be the same each time."""

import secrets
from typing import Any

from freshness_assets.duck.text import Sql, identifier, sql
from freshness_assets.refresh.attempt import RefreshAttempt


def staged(attempt: RefreshAttempt, rows: Sql) -> tuple[Sql, int]:
    """A SELECT of a temporary copy of `rows`, and their number."""
    name = identifier(f"staged_{secrets.token_hex(6)}")
    [(count,)] = fetch(attempt, sql("CREATE TEMP TABLE {} AS {}", name, rows))
    return sql("SELECT * FROM {}", name), count


def fetch(attempt: RefreshAttempt, query: Sql) -> list[tuple[Any, ...]]:
    return attempt.connection.execute(query).fetchall()
