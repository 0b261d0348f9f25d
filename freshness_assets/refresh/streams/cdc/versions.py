"""A key's rows as a function of the set of its events, which is why their order cannot matter."""

from freshness_assets.duck.text import Sql, any_of, joined, sql
from freshness_assets.duck.types import cast
from freshness_assets.refresh.streams.cdc.events import EventLayout


def deciding_events(events: Sql, layout: EventLayout) -> Sql:
    """Drops the events that no later arrival can make matter.

    Of those with one key and sequence, a delete wins, and then the greatest values.
    """
    keys = joined(layout.key_columns)
    only_latest = layout.scd_type == 1 and not layout.ignore_nulls
    return sql(
        "SELECT * FROM ({}) QUALIFY row_number() OVER"
        " (PARTITION BY {} ORDER BY {} DESC, deleted DESC, {}) = 1",
        events,
        keys if only_latest else sql("{}, seq", keys),
        layout.ordered(),
        joined(sql("{} DESC NULLS LAST", value) for value in layout.values),
    )


def rows_of(events: Sql, layout: EventLayout) -> Sql:
    """From deciding events: `v0`, `v1`, …, and for SCD type 2 `start_at` and `end_at`."""
    if layout.ignore_nulls:
        events = _filled(events, layout)
    if layout.scd_type == 2:
        return _history(events, layout)
    if layout.ignore_nulls:
        events = sql(
            "SELECT * FROM ({}) QUALIFY row_number() OVER (PARTITION BY {} ORDER BY {} DESC) = 1",
            *(events, joined(layout.key_columns), layout.ordered()),
        )
    return sql("SELECT {} FROM ({}) WHERE NOT deleted", joined(layout.values), events)


def rows_of_lone(events: Sql, layout: EventLayout) -> Sql:
    """What `rows_of` gives where each event is the only one of its key."""
    span = [sql("seq AS start_at"), sql("{} AS end_at", cast(sql("NULL"), layout.sequence))]
    values = joined([*layout.values, *(span if layout.scd_type == 2 else ())])
    return sql("SELECT {} FROM ({}) WHERE NOT deleted", values, events)


def _filled(events: Sql, layout: EventLayout) -> Sql:
    """A NULL takes the key's previous value, but nothing from before a delete."""
    return sql(
        "SELECT seq, deleted, {values} FROM (SELECT *, count(*) FILTER (deleted) OVER"
        " (PARTITION BY {keys} ORDER BY {seq}) AS life FROM ({events}))"
        " WINDOW earlier AS (PARTITION BY {keys}, life ORDER BY {seq} ROWS UNBOUNDED PRECEDING)",
        values=joined(
            sql("last_value({0} IGNORE NULLS) OVER earlier AS {0}", value)
            for value in layout.values
        ),
        keys=joined(layout.key_columns),
        seq=layout.ordered(),
        events=events,
    )


def _history(events: Sql, layout: EventLayout) -> Sql:
    """A version starts where a tracked column changes, and has the values of its last event."""
    differs = (sql("v{0} IS DISTINCT FROM lag(v{0}) OVER by_key", i) for i in layout.tracked)
    window = sql(
        "WINDOW by_key AS (PARTITION BY {} ORDER BY {} ROWS UNBOUNDED PRECEDING)",
        *(joined(layout.key_columns), layout.ordered()),
    )
    marked = sql(
        "SELECT *, deleted OR lag(deleted, 1, TRUE) OVER by_key OR {} AS starts FROM ({}) {}",
        *(any_of(differs), events, window),
    )
    return sql(
        "SELECT {}, last_value(CASE WHEN starts THEN seq END IGNORE NULLS) OVER by_key AS start_at,"
        " lead(seq) OVER by_key AS end_at FROM ({}) {}"
        " QUALIFY NOT deleted AND lead(starts, 1, TRUE) OVER by_key",
        *(joined(layout.values), marked, window),
    )
