import pytest

from freshness_assets.status.lineage import column_sources


@pytest.fixture
def shop(project):
    project.append("orders", [{"id": 1, "customer": 1, "amount": 2}])
    project.append("customers", [{"customer": 1, "country": "FR"}])
    project.write(
        "a.sql",
        """CREATE VIEW joined AS WITH o AS (TABLE orders)
        SELECT * FROM o JOIN customers USING (customer);
        CREATE MATERIALIZED VIEW totals AS SELECT country, sum(amount) total FROM joined GROUP BY 1;
        CREATE MATERIALIZED VIEW report (Place) AS SELECT upper(country) FROM totals""",
    )
    project.write("export.sql", "SELECT * FROM main.default.report")
    project.write(
        "jobs.yml",
        "resources: {jobs: {export:"
        " {tasks: [{task_key: t, sql_task: {file: {path: export.sql}}}]}}}",
    )
    return project


def short(project, name):
    found = project.run("lineage", name, "--json").json
    keys = ("upstream", "downstream", "jobs")
    return [[item.removeprefix("main.default.") for item in found[key]] for key in keys]


def test_tables(shop):
    assert short(shop, "totals") == [["customers", "joined", "orders"], ["report"], ["export"]]


def test_a_job_that_writes_a_table_is_upstream_of_it(shop):
    shop.write("export.sql", "INSERT INTO TABLE orders SELECT 2, customer, 1 FROM customers")
    found = shop.run("lineage", "orders", "--json").json
    assert (found["upstream_jobs"], found["jobs"]) == (["export"], [])
    assert short(shop, "customers")[2] == ["export"]
    assert "upstream\n└── job export\n" in shop.run("lineage", "orders").out


def test_columns(shop):
    assert short(shop, "main.default.orders.amount") == [[], ["joined.amount", "totals.total"], []]
    assert short(shop, "report.PLACE")[0] == [
        "customers.country",
        "joined.country",
        "totals.country",
    ]


def test_stored_sources_look_through_views(shop):
    graph = shop.graph()
    sources = column_sources(graph, graph.resolve("totals"))
    assert sources["total"] == [(graph.resolve("orders"), "amount")]


def test_tree_and_mermaid(shop):
    assert shop.run("lineage", "totals").out.endswith(
        "└── main.default.report\n    └── job export\n"
    )
    diagram = shop.run("lineage", "report", "--format", "mermaid").out
    assert (diagram.count(" --> "), diagram.count(" -.-> ")) == (4, 1)


@pytest.mark.parametrize(("name", "hint"), [("total", "totals"), ("totals.totl", '"total"')])
def test_a_misspelt_name(shop, name, hint):
    output = shop.run("lineage", name)
    assert (output.status, hint in output.err) == (2, True)
