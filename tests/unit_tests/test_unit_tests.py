import json
import socket
from datetime import date, datetime
from decimal import Decimal

import pytest

from freshness_assets import FreshnessError
from freshness_assets.testing import ProjectTests

VIEWS = """
CREATE MATERIALIZED VIEW paid (CONSTRAINT named EXPECT (shop IS NOT NULL) ON VIOLATION DROP ROW,
  CONSTRAINT sane EXPECT (amount < 100 OR amount IS NULL) ON VIOLATION FAIL UPDATE)
AS SELECT shop, amount FROM main.raw.orders WHERE status = 'paid';
CREATE MATERIALIZED VIEW totals AS SELECT shop, sum(amount) AS total FROM paid GROUP BY shop;
CREATE VIEW recent AS SELECT id FROM events WHERE day > current_date() - 2;
CREATE TEMPORARY VIEW changes AS SELECT * FROM STREAM(events);
CREATE STREAMING TABLE counts AS SELECT id, count(*) AS n FROM STREAM(events) GROUP BY id;
CREATE STREAMING TABLE history;
CREATE FLOW f AS AUTO CDC INTO history FROM STREAM(changes) KEYS (id) SEQUENCE BY seq
  COLUMNS id, name STORED AS SCD TYPE 2;
CREATE STREAMING TABLE landed AS SELECT id, upper(name) AS name
  FROM STREAM read_files('s3://lake/in/*.csv', format => 'csv');
"""
TOTALS = """unit_tests:
  - name: sums_by_shop
    dataset: totals
    given:
      - input: paid
        rows: [{shop: x, amount: 2}, {shop: x, amount: 3}, {shop: y}]
    expect:
      rows: [{shop: y, total: null}, {shop: x, total: 5}]
"""


@pytest.fixture
def tested(project):
    project.write("views.sql", VIEWS)

    def run(text, *arguments):
        project.write("tests/totals.yml", text)
        return project.run("test", *arguments)

    return run


@pytest.fixture
def checks(project):
    project.write("views.sql", VIEWS)
    return ProjectTests(project.root)


def test_it_passes_with_no_warehouse_and_writes_nothing(project, tested):
    assert tested(TOTALS).out.splitlines()[-1] == "1 passed"
    assert {path.name for path in project.root.iterdir()} == {"views.sql", "tests"}
    [case] = ProjectTests(project.root).from_yaml()
    case.run()


def test_a_failure_names_the_test_and_shows_the_rows(tested):
    output = tested(TOTALS.replace("total: 5}", "total: 6}, {shop: y}"))
    assert output.status == 1
    assert [line.strip() for line in output.out.splitlines()] == [
        "failed  sums_by_shop  (totals, tests/totals.yml:2)",
        "tests/totals.yml:7: The rows differ (- expected but missing, + not expected):",
        "- {shop: x, total: 6}",
        "- {shop: y, total: null}",
        "+ {shop: x, total: 5}",
        "1 failed",
    ]


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("given", "gvien", 4, 'Did you mean "given"?'),
        ("unit_tests", "unit_test", 1, 'Did you mean "unit_tests"?'),
        ("dataset: totals", "dataset: totls", 3, 'Did you mean "totals"?'),
        ("input: paid", "input: payd", 5, 'does not read "payd"'),
        ("amount: 2", "amont: 2", 6, 'Did you mean "amount"?'),
        ("amount: 2", "amount: two", 6, "cannot hold"),
        ("amount: 2", "amount: 2.005", 6, "decimal(10,2), which cannot hold 2.005"),
        ("total: 5", "totl: 5", 8, "is not a column of main.default.totals"),
        ("rows: [{shop: y,", "rws: [{shop: y,", 8, 'Did you mean "rows"?'),
        ("{shop: y}]", "{shop: y]", 6, "not valid YAML"),
        (TOTALS[TOTALS.index("    given") : TOTALS.index("    expect")], "", 2, "does not give"),
        (TOTALS[TOTALS.index("    expect") :], "", 2, 'has no "expect"'),
    ],
)
def test_errors_have_their_line(project, tested, old, new, line, message):
    project.sql("CREATE TABLE main.raw.orders (shop STRING, amount DECIMAL(10, 2), status STRING)")
    output = tested(TOTALS.replace(old, new, 1))
    said = output.out + output.err
    assert (output.status, f"tests/totals.yml:{line}: " in said, message in said) == (2, True, True)


def test_dbt_spellings_and_a_choice_of_tests(tested):
    text = TOTALS.replace("dataset", "model").replace("paid", "ref('paid')") + (
        "  - name: from_csv\n    dataset: totals\n    given:\n      - input: paid\n"
        "        format: csv\n        rows: |\n          shop,amount\n          x,1\n          x,\n"
        "    expect: {rows: [{total: 1}], columns: [total]}\n"
    )
    assert [test["outcome"] for test in tested(text, "totals", "--json").json["tests"]] == [
        "passed"
    ] * 2
    assert tested(text, "from_csv").out.endswith("1 passed\n")
    assert tested(text, "nothing").status == 2


def test_tests_and_bundles_are_told_apart(project, tested):
    job = "resources:\n  jobs:\n    unit_tests:\n      tasks:\n"
    job += "        - {task_key: a, sql_task: {file: {path: t.sql}}}"
    project.write("t.sql", "SELECT 1")
    project.write("tests/job.yml", job)
    project.write("databricks.yml", "bundle: {name: b}\ninclude: ['**/*.yml']")
    assert tested(TOTALS.replace("{shop: y}", "{shop: y, resources: 1}")).status == 0
    report = project.run("check", "--json").json
    assert report["jobs"] == [{"key": "unit_tests"}]
    assert not [problem for problem in report["problems"] if problem["file"].endswith(".yml")]


def test_expectations_and_datasets_in_between(checks):
    rows = [{"shop": "x", "amount": 2, "status": "paid"}, {"amount": 3, "status": "paid"}]
    checks.check("totals", given={"orders": rows}, expect=[{"shop": "x", "total": 2}])
    checks.check("paid", given={"orders": rows}, expect={"expectations": {"named": {"failed": 1}}})
    with pytest.raises(AssertionError, match="1 failed named, and 0 should have"):
        checks.check(
            "paid", given={"orders": rows}, expect={"expectations": {"named": {"failed": 0}}}
        )
    with pytest.raises(AssertionError, match="it succeeded"):
        checks.check("paid", given={"orders": rows}, expect={"error": "sane"})
    rows[0]["amount"] = 500
    checks.check("paid", given={"orders": rows}, expect={"error": "sane"})
    with pytest.raises(AssertionError, match="fails expectation sane"):
        checks.check("paid", given={"orders": rows}, expect=[])
    with pytest.raises(FreshnessError, match="State others"):
        checks.check("paid", given={"orders": [{"shop": "x"}]}, expect=[])


def test_a_fixed_clock(checks):
    events = [{"id": 1, "day": date(2020, 1, 1)}, {"id": 2, "day": date(2020, 1, 3)}]
    batches = [{"expect": [{"id": 1}, {"id": 2}]}, {"now": "2020-01-04", "expect": [{"id": 2}]}]
    checks.check("recent", given={"events": events}, now=datetime(2020, 1, 2), batches=batches)


def test_streams_over_batches(checks):
    first = {
        "given": {"events": [{"id": 1}, {"id": 2}]},
        "expect": [{"id": 1, "n": 1}, {"id": 2, "n": 1}],
    }
    batches = [first, {"given": {"events": [{"id": 1}]}}]
    checks.check("counts", batches=batches, expect=[{"id": 1, "n": 2}, {"id": 2, "n": 1}])
    with pytest.raises(AssertionError, match="After batch 2"):
        checks.check("counts", batches=batches, expect=first["expect"])


@pytest.mark.parametrize("source", ["events", "changes"])
def test_auto_cdc_with_a_late_event(checks, source):
    events = [{"id": 1, "name": "b", "seq": 5}, {"id": 1, "name": "a", "seq": 2}]
    checks.check(
        "history",
        batches=[{"given": {source: [event]}} for event in events],
        expect=[
            {"id": 1, "name": "a", "__START_AT": 2, "__END_AT": 5},
            {"id": 1, "name": "b", "__START_AT": 5},
        ],
    )


def test_file_sources(checks):
    batches = [
        {"given": {"s3://lake/in/": [{"id": 1, "name": "a, b"}, {"id": 2}]}},
        {"given": [{"input": "s3://lake/in/", "files": {"x.csv": "id,name\n3,c\n", "x.txt": "4"}}]},
    ]
    rows = [{"id": 1, "name": "A, B"}, {"id": 2}, {"id": 3, "name": "C"}]
    checks.check("landed", batches=batches, expect=rows)


def test_every_type_comes_from_the_table_and_none_of_its_rows(project):
    project.sql(
        "CREATE TABLE t AS SELECT '0' AS s, 1.50 AS d, 0.5D AS x, now() AS at, array(1) AS a, "
        "map(1, true) AS m, named_struct('p', 1, 'q', current_date()) AS r, parse_json('1') AS v"
    )
    project.write(
        "v.sql", "CREATE MATERIALIZED VIEW v AS SELECT * EXCEPT (x), x + 0.2D AS x FROM t"
    )
    row = {"s": "007", "d": Decimal("2.5"), "at": datetime(2020, 1, 1, 9), "a": [1, None]}
    row |= {"m": {2: False}, "r": {"q": date(2020, 1, 1)}, "v": {"k": [1, "1"]}}
    checks = ProjectTests(project.root)
    checks.check("v", given={"t": [row | {"x": 0.1}, {}]}, expect=[{}, row | {"x": 0.3}])
    with pytest.raises(AssertionError, match='s: "7"'):
        checks.check("v", given={"t": [row]}, expect=[row | {"s": 7}])


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def test_a_topic_is_never_read(project, listener):
    address = "{}:{}".format(*listener.getsockname())
    project.write(
        "k.sql",
        "CREATE TEMPORARY VIEW raw AS"
        f" FROM STREAM read_kafka(bootstrapServers => '{address}', subscribe => 't');"
        "CREATE STREAMING TABLE said AS SELECT upper(string(value)) AS v FROM STREAM(raw)",
    )
    checks = ProjectTests(project.root)
    checks.check("said", given={"raw": [{"value": "a"}]}, expect=[{"v": "A"}])
    with pytest.raises(FreshnessError, match="reads Kafka"):
        checks.check("raw", expect=[])
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_a_file_in_flow_style(tested):
    test = {"name": "n", "dataset": "totals", "expect": {"rows": [{"shop": "1", "total": 2}]}}
    test["given"] = [{"input": "paid", "rows": [{"shop": "1", "amount": 2}]}]
    assert tested(json.dumps({"version": 2, "unit_tests": [test]})).out.endswith("1 passed\n")


def test_init_writes_one_that_passes(project):
    assert project.run("init").status == 0
    assert project.run("test").out.endswith("1 passed\n")


def test_types_come_from_the_task_that_creates_the_input(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT typeof(price) AS t, note FROM src")
    project.write("setup.sql", "CREATE TABLE IF NOT EXISTS src (price DECIMAL(5, 2), note STRING)")
    task = "{task_key: t, sql_task: {file: {path: setup.sql}}}"
    project.write("jobs.yml", f"resources: {{jobs: {{j: {{tasks: [{task}]}}}}}}")
    ProjectTests(project.root).check(
        "v", given={"src": [{"price": 2}]}, expect=[{"t": "decimal(5,2)"}]
    )
    assert not (project.root / "warehouse").exists()


def test_an_expected_char_is_padded_as_the_table_pads_it(project):
    project.sql("CREATE TABLE s (c CHAR(3))")
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS FROM s")
    case = "{name: a, dataset: v, given: [{input: s, rows: [{c: a}]}], expect: {rows: [{c: %s}]}}"
    for expected, status in (("a", 0), ("b", 1)):
        project.write("tests/v.yml", f"unit_tests: [{case % expected}]")
        assert project.run("test").status == status
