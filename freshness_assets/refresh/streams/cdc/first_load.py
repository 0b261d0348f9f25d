"""The first events of an AUTO CDC table.

They are often a copy of the source, with one event to a key. Such an event decides its row alone,
so only the others are sorted.
"""

from freshness_assets.duck.text import Sql, sql, union_all
from freshness_assets.refresh.incremental import bags
from freshness_assets.refresh.incremental.lookup import is_hashable
from freshness_assets.refresh.streams.cdc.applied import AppliedEvents
from freshness_assets.refresh.streams.cdc.versions import rows_of, rows_of_lone


def first_load(empty: AppliedEvents, events: Sql) -> tuple[AppliedEvents, Sql]:
    """The state after `events`, and the table's rows."""
    store, layout = empty.store, empty.layout
    # Keys that only share a hash are sorted too, which does no harm.
    hashed = bags.row_hash([column for column in store.key if is_hashable(column.type)])
    counts = "SELECT {} AS repeated, count(*) AS events FROM ({}) GROUP BY 1 HAVING count(*) > 1"
    repeated = store.work.keep(sql(counts, hashed, events))

    if repeated is None:
        after = empty.replaced(None, empty.live(events))
        return after, rows_of_lone(bags.or_empty(after.store.rows(), store.columns), layout)
    most = "SELECT 2 * sum(events) > (SELECT count(*) FROM ({})) FROM ({})"
    if store.work.fetch(sql(most, events, repeated)) == [(True,)]:
        after = empty.replaced(None, empty.deciding(events))
        return after, rows_of(bags.or_empty(after.store.rows(), store.columns), layout)

    def split(rows: Sql | None) -> tuple[Sql, Sql]:
        query, rows = "FROM ({}) {} JOIN ({}) ON {} = repeated", bags.or_empty(rows, store.columns)
        return (
            sql(query, rows, sql("ANTI"), repeated, hashed),
            sql(query, rows, sql("SEMI"), repeated, hashed),
        )

    lone, others = split(events)
    after = empty.replaced(None, union_all([empty.live(lone), empty.deciding(others)]))
    lone, others = split(after.store.rows())
    return after, union_all([rows_of_lone(lone, layout), rows_of(others, layout)])
