"""The other pages' examples run in a project that has the tables which they name."""

import json
import re
import runpy

import dagster as dg
import pytest

from tests.docs.pages import FIRST_STEPS, PAGES, blocks
from tests.sail_server import running_sail

ORDER = """1 AS order_id, 1 AS id, 7 AS customer_id, 'a' AS shop, DATE '2026-03-01' AS order_date,
    TIMESTAMP '2026-03-01 10:00:00' AS ordered_at, 2.50 AS amount,
    array(named_struct('sku', 'x', 'qty', 2, 'price', 1.25)) AS items"""
SOURCES = {
    **dict.fromkeys(("main.raw.orders", "orders", "web_orders", "archive"), ORDER),
    "customers": "7 AS customer_id, 'Ann' AS name",
    "customer_events": "7 AS id, 'INSERT' AS operation, 1 AS changed_at, 1 AS last_seen",
}
LAYERS = """
CREATE MATERIALIZED VIEW main.silver.orders_clean (
  CONSTRAINT has_id EXPECT (id IS NOT NULL) ON VIOLATION DROP ROW
) TBLPROPERTIES ('freshness.keep_dropped_rows' = 'true') AS FROM main.raw.orders;
CREATE MATERIALIZED VIEW main.gold.daily_revenue AS SELECT sum(amount) FROM main.raw.orders;
"""


def examples(language, mark=""):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, (found, text) in enumerate(blocks(page))
        if found == language and mark in text and page != FIRST_STEPS
    ]


def lay_out(project, example=""):
    for name, columns in SOURCES.items():
        if f"STREAMING TABLE {name};" not in example:
            project.sql(f"CREATE TABLE {name} AS SELECT {columns}")
    project.write("volumes/main/raw/orders/1.csv", "id,customer_id,amount\n1,7,2.50\n")
    project.write(
        "volumes/main/raw/books/1.xml",
        '<book id="1"><title>Emma</title><price currency="GBP">9.50</price></book>',
    )
    if "CREATE" not in example:
        project.write("layers.sql", LAYERS)
        project.refresh()


@pytest.mark.parametrize("text", examples("sql"))
def test_sql(project, text, monkeypatch):
    lay_out(project, text)
    if "read_kafka" in text:
        broker = pytest.importorskip("tests.kafka_broker").Broker()
        broker.send("clicks", "{}")
        text = re.sub(r"(?<=bootstrapServers => ')[^']*", broker.address, text)
    if "freshness.engine" in text:
        with running_sail() as url:
            monkeypatch.setenv("FRESHNESS_ENGINE_BIG", url)
            project.sql(text)
    else:
        project.sql(text)
    assert {done["outcome"] for done in project.refresh().values()} <= {"unchanged", "refreshed"}


@pytest.mark.parametrize("text", [*examples("yaml", "# freshness.yml"), *examples("yaml", "jobs:")])
def test_settings_and_bundles(project, text):
    project.write("src/layers.sql", LAYERS)
    project.write("jobs.yml" if "resources:" in text else "freshness.yml", text)
    assert project.run("check").status == 0


@pytest.mark.parametrize("text", examples("python", "freshness_assets.jobs"))
def test_python_definitions(project, text):
    lay_out(project)
    project.write("freshness.yml", "python: [defined.py]")
    project.write("defined.py", text)
    project.write("src/sync.py", "")
    defined = project.run("check", "--json").json
    assert (len(defined["datasets"]) + len(defined["jobs"]), defined["problems"]) == (3, [])
    project.refresh()


@pytest.mark.parametrize("text", examples("python", "import pipelines"))
def test_python_pipelines(project, text):
    project.sql(f"CREATE TABLE orders AS SELECT {ORDER}")
    project.write("databricks.yml", examples("yaml", "root_path")[0].values[0])
    project.write("src/transformations/shop.py", text)
    project.refresh()
    assert project.rows("revenue") == [("a", 2.5)]


@pytest.mark.parametrize("text", examples("python", "load_definitions"))
def test_python_programs(project, text):
    lay_out(project)
    located = re.sub(r'"(path/to/project|sql/)"', json.dumps(str(project.root)), text)
    definitions = runpy.run_path(str(project.write("program.py", located)))["defs"]
    dg.Definitions.validate_loadable(definitions)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
