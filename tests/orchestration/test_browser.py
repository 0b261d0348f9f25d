"""Dagster's UI in Chromium."""

import re
import shutil

import pytest

from tests.orchestration.deployment import order
from tests.servers import freshness_dev

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]

HOSTILE = "<img src=x onerror=document.title=1> **bold** [link](/elsewhere)"
VIEWS = f"""
CREATE MATERIALIZED VIEW silver.clean (
  CONSTRAINT positive EXPECT (amount > 0)
) COMMENT '{HOSTILE}'
AS SELECT id, shop AS `<b>shop</b>`, amount FROM raw.orders;

CREATE MATERIALIZED VIEW gold.revenue TRIGGER ON UPDATE AT MOST EVERY INTERVAL 90 SECONDS
AS SELECT sum(amount) AS total FROM silver.clean;
"""
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]


@pytest.fixture
def server(project):
    project.write("views.sql", VIEWS)
    project.write("jobs.yml", "resources: {jobs: {a: {tasks: 1}}}")
    project.append("raw.orders", [order(1)])
    with freshness_dev(project.root) as server:
        yield server


@pytest.fixture
def page(server, tmp_path):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Chromium is not on PATH."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(base_url=server.url, viewport={"width": 1500, "height": 1400})
        page.set_default_timeout(60_000)
        yield page
        page.screenshot(path=tmp_path / "last.png")
        browser.close()


def test_graph_materialize_check_lineage_and_hostile_names(project, server, page):
    server.wait_until(lambda: len(server.runs()) == 2, "the first builds")
    server.wait_for_runs()
    project.append("raw.orders", [order(2, amount=-1, shop=HOSTILE)])

    page.goto("/assets/main/silver/clean?view=lineage")
    for node in ("orders", "revenue", "Materialized"):
        page.get_by_text(node, exact=True).first.wait_for()
    page.locator("button", has_text="Materialize").first.click()
    server.wait_until(lambda: len(project.rows("silver.clean")) == 2, "the materialization", 60)
    server.wait_for_runs()

    page.locator("a#checks").click()
    page.get_by_text("1 of 2 rows fail.").wait_for()
    page.get_by_text("[Show Markdown]").first.click()
    page.get_by_role("cell", name=HOSTILE, exact=True).wait_for()
    page.keyboard.press("Escape")

    page.locator("a#overview").click()
    page.get_by_role("cell", name="main.raw.orders.shop", exact=True).wait_for()
    page.locator(".dagster-markdown p", has_text=HOSTILE).wait_for()
    page.locator(".dagster-markdown th", has_text="<b>shop</b>").wait_for()
    markup = ", ".join(f".dagster-markdown {tag}" for tag in ("img", "b", "strong", "a"))
    assert page.locator(markup).count() == 0

    page.goto("/assets/main/gold/revenue")
    page.get_by_text("on update, at most every 1 minute 30 seconds").first.wait_for()
    page.get_by_text("Changes wait until").first.wait_for()

    page.goto(re.search(r"Dagster is at (\S+)", server.log)[1])
    for text in ("Materialized view CREATE MATERIALIZED VIEW", "jobs.yml:1"):
        page.get_by_text(text).first.wait_for()
