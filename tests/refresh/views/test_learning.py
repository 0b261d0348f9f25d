"""The cost model goes by what a view's refreshes took, which these tests decide by the clock."""

from itertools import count
from types import SimpleNamespace

import pyarrow
import pytest

from freshness_assets.refresh.views import compute


@pytest.fixture
def refresh_taking(project, monkeypatch):
    project.write("view.sql", "CREATE MATERIALIZED VIEW v AS SELECT k, sum(x) FROM t GROUP BY k")
    project.append("t", pyarrow.table({"k": [1] * 200_000, "x": range(200_000)}))

    def refresh(seconds, rows):
        clock = count(0, seconds)
        monkeypatch.setattr(compute, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
        project.append("t", [{"k": 1, "x": 1}] * rows)
        return project.refresh()["v"]

    assert refresh(2, rows=1)["strategy"] == "full"
    return refresh


def test_a_patch_that_was_slower_is_not_chosen_again_for_as_large_a_change(refresh_taking):
    assert refresh_taking(9, rows=1000)["strategy"] == "incremental"
    again = refresh_taking(2, rows=1000)
    assert again["strategy"] == "full"
    assert (
        "a patch for 1,000 rows took 9.00 s, and a recompute takes about 2.02 s" in again["reason"]
    )
    assert refresh_taking(1, rows=10)["strategy"] == "incremental"
    assert "took 1.00 s" in refresh_taking(1, rows=10)["reason"]
    assert refresh_taking(2, rows=3000)["strategy"] == "full"


def test_the_reason_does_not_argue_against_the_choice(project):
    project.write("view.sql", "CREATE MATERIALIZED VIEW v AS SELECT sum(id) FROM t")
    project.sql("CREATE TABLE t AS SELECT * FROM range(8)")
    project.refresh()
    project.sql("UPDATE t SET id = 9 WHERE id = 1")
    done = project.refresh()["v"]
    assert done["strategy"] == "incremental"
    assert "either way takes moments" in done["reason"] and "recompute" not in done["reason"]


def test_explain_says_when_deletion_vectors_would_help(project):
    project.write("view.sql", "CREATE MATERIALIZED VIEW v AS SELECT * FROM t")
    project.sql("CREATE TABLE t AS SELECT * FROM range(6000)")
    project.refresh()
    assert "deletion_vectors" not in project.run("explain", "v").out
    project.sql("DELETE FROM t WHERE id = 1")
    project.refresh()
    assert "deletion_vectors: true" in project.run("explain", "v").out
    project.write("freshness.yml", "deletion_vectors: true")
    assert "advice" not in project.run("explain", "v", "--json").json


@pytest.mark.usefixtures("as_if_large")
@pytest.mark.parametrize(("seconds", "scans"), [(7, 1), (5, 8)])
def test_an_index_on_numbers_waits_until_scanning_has_cost_its_price(
    project, monkeypatch, seconds, scans
):
    def refresh(seconds):
        clock = count(0, seconds)
        monkeypatch.setattr(compute, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
        return project.refresh()["v"]["strategy"]

    project.append("names", pyarrow.table({"k": range(2000), "y": range(2000)}))
    project.append("t", [{"k": 1}])
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT y FROM t JOIN names USING (k)")
    assert refresh(10) == "full"
    for number in range(1, scans + 1):
        project.append("t", [{"k": number}])
        assert refresh(seconds) == "incremental"
        assert any(project.path("v").glob("_freshness/index/*")) == (number == scans)
    project.verify()
