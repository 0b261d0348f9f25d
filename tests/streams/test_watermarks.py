"""Event time in SQL: which rows are late, when a window is written, and what stays behind."""

import random
from collections import defaultdict
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from tests.streams.stored_state import state_rows

START = datetime(2026, 1, 1, tzinfo=UTC)
EVENTS = pa.schema([("k", pa.string()), ("at", pa.timestamp("us", "UTC")), ("v", pa.int64())])
SOURCE = "STREAM(events) WATERMARK at DELAY OF INTERVAL 10 MINUTES"
MINUTE = "CAST((unix_seconds({}) - unix_seconds(TIMESTAMP '2026-01-01')) / 60 AS INT)"


@pytest.fixture
def arrive(project):
    """Append events as (key, minute, value)."""

    def arrive(*events, table="events"):
        times = [None if m is None else START + timedelta(minutes=m) for _, m, _ in events]
        rows = [{"k": k, "at": at, "v": v} for (k, _, v), at in zip(events, times, strict=True)]
        project.append(table, pa.Table.from_pylist(rows, EVENTS))

    return arrive


def windowed(name, window, value):
    column = window.partition("(")[0]
    start, end = (MINUTE.format(f"{column}.{side}") for side in ("start", "end"))
    return (
        f"CREATE STREAMING TABLE {name} AS SELECT k, {start} AS opens, {end} AS ends, {value} AS v "
        f"FROM {SOURCE} GROUP BY k, {window};"
    )


class Model:
    """Spark's rules, one row at a time. `spans` gives the windows of a minute."""

    def __init__(self, spans, merges=False):
        self.spans, self.merges = spans, merges
        self.watermark, self.open, self.written = float("-inf"), defaultdict(list), []

    def take(self, events):
        for k, minute, v in events:
            for start, end in self.spans(minute):
                if end > self.watermark:
                    self._add(k, start, end, [v])
        self.watermark = max(self.watermark, *(minute - 10 for _, minute, _ in events))
        for group in [group for group in self.open if group[2] <= self.watermark]:
            self.written.append((*group, sum(self.open.pop(group))))

    def _add(self, k, start, end, values):
        for other in list(self.open) if self.merges else ():
            if other[0] == k and other[1] <= end and start <= other[2]:
                values += self.open.pop(other)
                start, end = min(start, other[1]), max(end, other[2])
        self.open[k, start, end] += values


def test_windows_are_written_once_as_spark_would_and_their_state_goes(project, define, arrive):
    listed = "aggregate(collect_list(v), 0L, (a, b) -> a + b)"
    define(
        windowed("tumbling", "window(at, '15 minutes')", "sum(v)")
        + windowed("sliding", "window(at, '20 minutes', '10 minutes')", listed)
        + windowed("sessions", "session_window(at, '3 minutes')", "sum(v)")
        + "CREATE STREAMING TABLE downstream AS SELECT * FROM STREAM(sessions)"
    )
    models = {
        "tumbling": Model(lambda m: [(m - m % 15, m - m % 15 + 15)]),
        "sliding": Model(lambda m: [(m - m % 10 - n, m - m % 10 - n + 20) for n in (0, 10)]),
        "sessions": Model(lambda m: [(m, m + 3)], merges=True),
    }
    chance, sizes = random.Random(1), defaultdict(list)
    for batch in range(6):
        minutes = [batch * 20 + chance.randint(-25, 20) for _ in range(20)]
        events = [(chance.choice("ab"), minute, chance.randint(1, 99)) for minute in minutes]
        arrive(*events, ("a", None, 1))
        reasons = project.refresh()
        for name, model in models.items():
            model.take(events)
            assert project.rows(name) == sorted(model.written), (batch, name)
            sizes[name].append(state_rows(project, name))
        assert sizes["tumbling"][-1] == len(models["tumbling"].open)
        for name in ("sliding", "sessions"):
            assert sizes[name][-1] == sum(map(len, models[name].open.values()))
    assert "behind the watermark dropped" in reasons["sessions"]["reason"]
    assert project.rows("downstream") == project.rows("sessions")

    project.run("rewind", "tumbling", "--to", "2")
    arrive(("a", 999, 1))
    project.refresh("tumbling")
    assert state_rows(project, "tumbling") == 1
    assert len({row[:3] for row in project.rows("tumbling")}) == len(project.rows("tumbling"))


def test_windows_of_windows_a_computed_time_and_the_slower_of_two_streams(project, define, arrive):
    define(f"""
        CREATE STREAMING TABLE nested AS SELECT sum(n) AS n FROM (
          SELECT window(at, '10 minutes') AS w, count(*) AS n FROM {SOURCE} e
          WHERE e.k = 'a' GROUP BY 1
        ) GROUP BY window(w, '1 hour');
        CREATE STREAMING TABLE shifted AS SELECT count(*) AS n
        FROM STREAM events AS e WATERMARK timestampadd(HOUR, 1, at) AS later
          DELAY OF INTERVAL 0 SECONDS GROUP BY window(later, '1 hour');
        CREATE STREAMING TABLE both AS SELECT count(*) AS n FROM (
          SELECT * FROM {SOURCE} UNION ALL SELECT * FROM {SOURCE.replace("events", "slow")}
        ) GROUP BY window(at, '1 hour');
        CREATE STREAMING TABLE updated AS SELECT k, count(*) AS n FROM {SOURCE} GROUP BY k;
        CREATE MATERIALIZED VIEW whole AS
        SELECT count(*) AS n FROM events WATERMARK at DELAY OF INTERVAL 1 DAY 2 HOURS
    """)
    arrive(("a", 1, 1), ("a", 15, 1), ("b", 500, 1))
    arrive(("a", 2, 1), table="slow")
    project.refresh()
    assert [project.rows(name) for name in ("nested", "shifted", "both")] == [[], [(2,)], []]
    arrive(("a", 3, 1), ("a", 70, 1))
    arrive(("a", 70, 1), table="slow")
    project.refresh()
    assert [project.rows(n) for n in ("nested", "shifted", "both")] == [[(3,)], [(2,)], [(4,)]]
    assert (project.rows("updated"), project.rows("whole")) == ([("a", 4), ("b", 1)], [(5,)])


@pytest.mark.parametrize(
    ("old", "new"),
    [("15 minutes", "5 minutes"), ("sum(v)", "max(v)"), (SOURCE, "STREAM(events)")],
)
def test_open_windows_are_not_carried_over_to_another_grouping(
    project, define, arrive, refused, old, new
):
    query = windowed("t", "window(at, '15 minutes')", "sum(v)")
    define(query)
    arrive(("a", 1, 1))
    project.refresh()
    define(query.replace(old, new))
    assert "cannot carry its windows over" in refused()
    define(query.replace("10 MINUTES", "1 MINUTE").replace("GROUP BY", "WHERE v > 0 GROUP BY"))
    arrive(("a", 2, 2), ("a", 16, 4))
    project.refresh()
    assert project.rows("t") == [("a", 0, 15, 3)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"{SOURCE} a JOIN STREAM(events) b USING (k, at, v)", "two streams with a watermark"),
        ("STREAM(events) WATERMARK k DELAY OF INTERVAL 1 DAY", "needs a TIMESTAMP column"),
        ("STREAM(events) WATERMARK at DELAY OF INTERVAL -1 DAY", "not negative"),
        ("STREAM(events) WATERMARK timestamp(k) DELAY OF INTERVAL 1 DAY", "needs a name"),
        (
            "(SELECT max(at) AS at FROM STREAM(events)) WATERMARK at DELAY OF INTERVAL 1 DAY",
            "a watermark after a grouping",
        ),
    ],
)
def test_what_a_watermark_cannot_do_is_refused(define, arrive, refused, source, message):
    arrive(("a", 1, 1))
    define(f"CREATE STREAMING TABLE t AS SELECT * FROM {source}")
    assert message in refused()
