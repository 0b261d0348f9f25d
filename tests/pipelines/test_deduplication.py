"""`dropDuplicates` under a watermark: which rows pass, and that their keys do not pile up."""

import random
from datetime import UTC, datetime, timedelta

from freshness_assets.refresh.incremental import sizes
from freshness_assets.refresh.runner import refresh_datasets
from tests.streams.stored_state import state_rows

START = datetime(2026, 1, 1, tzinfo=UTC)


def test_keys_expire_with_the_watermark(project, code, monkeypatch):
    code("""
        def events():
            return spark.readStream.table("events").withWatermark("at", "10 minutes")
        dlt.table(lambda: events().dropDuplicates(["k", "at"]).select("n"), name="by_time")
        dlt.table(lambda: events().dropDuplicatesWithinWatermark(["k"]).select("n"), name="within")
        @dlt.table
        def counted():
            windows = events().distinct().withColumn("w", F.window("at", "1 minute")).groupBy("w")
            return windows.count().select("count")
    """)
    chance, watermark, graph = random.Random(2), float("-inf"), project.graph()
    held, passed = {"by_time": {}, "within": {}}, {"by_time": [], "within": []}
    minutes = []
    for batch in range(6):
        # A large store lets expired keys linger for a while, and they must match nothing.
        monkeypatch.setattr(sizes, "FEW_ROWS", 0 if batch < 5 else 1000)
        keys = chance.sample(range(12), 8)
        events = [(k, batch * 6 + chance.randint(-10, 2), batch * 100 + k) for k in keys]
        rows = [{"k": k, "at": START + timedelta(minutes=m), "n": n} for k, m, n in events]
        project.append("events", rows + rows[:2])
        assert all(result.succeeded for result in refresh_datasets(graph, graph.order))
        for k, minute, n in (event for event in events if event[1] > watermark):
            minutes.append(minute)
            for name, key, expiry in (("by_time", (k, minute), minute), ("within", k, minute + 10)):
                if held[name].get(key, watermark) <= watermark:
                    held[name][key] = expiry
                    passed[name].append((n,))
        watermark = max(watermark, *(minute - 10 for _, minute, _ in events))
    for name, expiries in held.items():
        assert project.rows(name) == sorted(passed[name])
        alive = sum(expiry > watermark for expiry in expiries.values())
        assert state_rows(project, name) == alive < len(passed[name])
    assert sum(n for (n,) in project.rows("counted")) == sum(m < watermark for m in minutes)


def test_an_edit_of_the_keys_or_their_removal_is_refused(project, code):
    project.append("events", [{"k": 1, "n": 1}])
    names = "computed", "removed", "filtered"
    table = 'dlt.table(lambda: spark.readStream.table("events"){}, name="{}")\n'
    once = '.dropDuplicates(["k"])'
    code("".join(table.format(once, name) for name in names))
    project.refresh()
    project.append("events", [{"k": 1, "n": 2}, {"k": 2, "n": 3}])
    edits = '.withColumn("k", F.col("k") + 1)' + once, "", '.where("n > 0")' + once
    code("".join(map(table.format, edits, names)))
    results = project.refresh(status=2)
    assert [results[name]["outcome"] for name in names] == ["failed", "failed", "refreshed"]
    assert project.rows("filtered") == [(1, 1), (2, 3)]
