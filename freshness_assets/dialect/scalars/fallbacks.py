"""Functions that DuckDB lacks, which Python computes over whole Arrow arrays."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def prepare(connection: "DuckDBPyConnection") -> None:
    """Let a new connection, and its cursors, run any scalar planned before or after."""
