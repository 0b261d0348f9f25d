"""A batch read of a table's history, as the query that gives the same rows."""

from collections.abc import Mapping

from freshness_assets.compiler.parsing.literals import quote_string
from freshness_assets.problems import DefinitionError

_BOUNDS = ("version", "timestamp")


def history_query(table: str, given: Mapping[str, str]) -> str | None:
    """None if the reader's options ask for the latest rows. `table` is SQL."""
    options = {key.lower(): str(value) for key, value in given.items()}

    def point(key: str, kind: str) -> str:
        value = options[key]
        return value if kind == "version" and value.isdecimal() else quote_string(value)

    if any(options.get(key, "").lower() == "true" for key in ("readchangefeed", "readchangedata")):
        start, end = (
            [point(side + kind, kind) for kind in _BOUNDS if side + kind in options]
            for side in ("starting", "ending")
        )
        if len(start) != 1 or len(end) > 1:
            raise DefinitionError(
                "A change feed has one start, and at most one end.\n"
                "Give startingVersion or startingTimestamp."
            )
        return f"SELECT * FROM table_changes({', '.join([quote_string(table), *start, *end])})"
    asked = [kind for kind in _BOUNDS if f"{kind}asof" in options]
    if len(asked) > 1:
        raise DefinitionError("A read has one version.\nGive versionAsOf or timestampAsOf.")
    return next((f"SELECT * FROM {table} {k} AS OF {point(f'{k}asof', k)}" for k in asked), None)
