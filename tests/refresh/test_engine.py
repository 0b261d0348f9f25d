"""Views with `freshness.engine`, on Sail's local cluster."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from examples.cluster.services import free_ports
from tests.sail_server import running_sail

ON_ENGINE = "TBLPROPERTIES ('freshness.engine' = 'big')"
NOON = datetime(2026, 3, 8, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def sail():
    with running_sail() as url:
        yield url


@pytest.fixture
def shop(project, sail):
    project.write("freshness.yml", f"time_zone: Asia/Tokyo\nengines: {{big: '{sail}'}}")
    rows = [(1, "a", "1.50"), (2, "a", "2.25"), (3, "b", "-4.00")]
    orders = [{"id": n, "shop": s, "amount": Decimal(a), "at": NOON} for n, s, a in rows]
    project.append("raw.orders", orders)
    return project


def written_by_engine(project, table):
    return {"/engine-" in uri for uri in project.delta(table).file_uris()}


def test_its_files_are_committed_and_feed_views_incrementally(shop):
    shop.write(
        "views.sql",
        f"""CREATE VIEW named (n, shop, amount, at) AS SELECT * FROM raw.orders;
        CREATE MATERIALIZED VIEW totals (CONSTRAINT positive EXPECT (total > 0)) {ON_ENGINE} AS
        WITH orders AS (SELECT named.* FROM named JOIN main.raw.orders ON orders.id = named.n)
        SELECT shop, sum(amount) AS total, count(*) AS `a b`, max(at) AS at, date(max(at)) AS day,
          array(named_struct('n', min(n))) AS nested, current_date() > DATE '2026-01-01' AS late
        FROM orders GROUP BY shop;
        CREATE MATERIALIZED VIEW best AS SELECT shop, total FROM totals WHERE `a b` > 1;""",
    )
    [count] = shop.refresh()["totals"]["expectations"]
    assert (count["passed"], count["failed"]) == (1, 1)
    assert shop.rows("totals")[0] == (
        *("a", Decimal("3.75"), 2, NOON, date(2026, 3, 8), [{"n": 1}], True),
    )
    assert written_by_engine(shop, "totals") == {True}
    assert shop.refresh()["totals"]["strategy"] == "none"

    shop.sql("INSERT INTO raw.orders VALUES (4, 'b', 1, NULL)")
    assert "Spark Connect" in shop.run("explain", "totals").out
    done = shop.refresh()
    assert (done["totals"]["strategy"], done["best"]["strategy"]) == ("full", "incremental")
    assert shop.rows("best") == [("a", Decimal("3.75")), ("b", Decimal("-3.00"))]
    shop.verify()


@pytest.mark.parametrize(
    ("clauses", "ids"),
    [
        ("(CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION DROP ROW)", [1, 2]),
        ("(CONSTRAINT never EXPECT (id > 9) ON VIOLATION DROP ROW)", []),
        ("PARTITIONED BY (shop)", [1, 2, 3]),
        ("(id INT, shop STRING, amount DOUBLE)", [1, 2, 3]),
    ],
)
def test_files_that_do_not_fit_are_written_again(shop, clauses, ids):
    query = "SELECT id, shop, amount FROM raw.orders"
    shop.write("v.sql", f"CREATE MATERIALIZED VIEW v {clauses} {ON_ENGINE} AS {query}")
    shop.refresh()
    assert shop.sql("SELECT id FROM v ORDER BY id") == [[n] for n in ids]
    assert list(shop.path("v").glob("engine-*")) == []
    shop.verify()


def test_a_failed_expectation_or_the_same_rows_leave_the_table_alone(shop):
    rule = "(CONSTRAINT small EXPECT (id < 9) ON VIOLATION FAIL UPDATE)"
    query = "SELECT id FROM raw.orders WHERE shop = 'a'"
    shop.write("v.sql", f"CREATE MATERIALIZED VIEW v {rule} {ON_ENGINE} AS {query}")
    shop.refresh()
    shop.sql("INSERT INTO raw.orders VALUES (4, 'b', 1, NULL)")
    assert shop.refresh()["v"]["outcome"] == "unchanged"
    shop.sql("INSERT INTO raw.orders VALUES (9, 'a', 1, NULL)")
    assert "fails expectation small" in shop.refresh(status=1)["v"]["reason"]
    assert shop.rows("v") == [(1,), (2,)]
    assert len(list(shop.path("v").glob("engine-*"))) == 1


def test_an_engine_that_is_down_or_unknown_is_named_without_its_token(shop, monkeypatch):
    shop.write("v.sql", f"CREATE MATERIALIZED VIEW v {ON_ENGINE} AS SELECT id FROM raw.orders")
    monkeypatch.setenv("FRESHNESS_ENGINE_BIG", f"sc://127.0.0.1:{free_ports(1)[0]}/;user_id=hush")
    reason = shop.refresh(status=1)["v"]["reason"]
    assert "The engine big failed" in reason and "hush" not in reason
    monkeypatch.setenv("FRESHNESS_ENGINE_BIG", "big:15002")
    assert "FRESHNESS_ENGINE_BIG" in shop.refresh(status=1)["v"]["reason"]


def test_check_names_what_cannot_be_sent(project):
    project.write("s.sql", f"CREATE STREAMING TABLE s {ON_ENGINE} AS SELECT * FROM STREAM(t)")
    output = project.run("check")
    assert output.status == 2
    assert "cannot send a streaming table" in output.out + output.err
