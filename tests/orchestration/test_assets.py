import subprocess
import sys
from datetime import timedelta

import dagster as dg
import pytest

from freshness_assets import FreshnessProject, load_definitions
from freshness_assets.orchestration import markdown
from tests.orchestration.deployment import CASCADE, Deployment, key, order


@pytest.fixture
def orders(project):
    project.write("orders.sql", CASCADE)
    project.append("raw.orders", [order(1), order(2, 7), order(None)])


def parents(spec):
    return {dep.asset_key.path[-1] for dep in spec.deps}


def test_a_view_is_described_before_it_has_run(project, orders, deploy):
    dagster = deploy()
    clean, source = dagster.spec("silver.clean"), dagster.spec("raw.orders")
    assert clean.description.startswith("Orders with an id")
    assert "SELECT id, shop, amount FROM raw.orders" in clean.description
    assert (clean.group_name, clean.kinds) == ("silver", {"sql", "deltalake"})
    [link] = clean.metadata["dagster/code_references"].code_references
    assert (link.file_path, link.line_number) == (str(project.root / "orders.sql"), 2)
    assert parents(clean) == {"orders"}
    assert source.group_name == "raw"
    assert not dagster.definitions.resolve_asset_graph().get(source.key).is_executable
    for sensor in dagster.definitions.sensors:
        assert sensor.default_status == dg.DefaultSensorStatus.RUNNING


def test_the_code_version_follows_the_query_and_not_its_layout(project, orders, deploy):
    first = deploy().spec("gold.revenue").code_version
    project.write("orders.sql", CASCADE.replace(" GROUP BY", "\n  group by"))
    assert deploy().spec("gold.revenue").code_version == first
    project.write("orders.sql", CASCADE.replace("sum(", "max("))
    assert deploy().spec("gold.revenue").code_version != first


def test_loading_opens_no_table_and_no_engine(project, orders):
    script = """
import sys
from freshness_assets import load_definitions
touched = []
sys.addaudithook(lambda _, args: args and "_delta_log" in str(args[:1]) and touched.append(args))
load_definitions(sys.argv[1]).get_repository_def().load_all_definitions()
print(touched, sorted({"deltalake", "duckdb", "polars"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, str(project.root)]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[] []\n"


def test_a_materialization_shows_rows_lineage_and_figures(project, orders, deploy):
    dagster = deploy()
    assert dagster.materialize("silver.clean", "gold.revenue").success
    project.append("raw.orders", [order(3, 1, "b")])
    assert dagster.materialize("silver.clean", "gold.revenue").success

    shown = dagster.metadata("gold.revenue")
    assert project.rows("gold.revenue") == [("a", 12), ("b", 1)]
    assert (shown["dagster/row_count"], shown["rows_added"], shown["rows_removed"]) == (2, 1, 0)
    assert shown["duration_seconds"] > 0 and shown["lag_seconds"] > 0
    columns = shown["dagster/column_schema"].columns
    assert [(c.name, c.type) for c in columns] == [("shop", "string"), ("total", "bigint")]
    assert "| a | 12 |" in shown["preview"]
    assert "| total | main.silver.clean.amount |" in shown["column_lineage"]
    deps = shown["dagster/column_lineage"].deps_by_column
    assert deps["total"] == [dg.TableColumnDep(key("silver.clean"), "amount")]


def test_the_data_version_changes_only_with_the_rows(project, orders, deploy):
    dagster = deploy()
    for rows in ([], [], [order(None)], [order(4)]):
        if rows:
            project.append("raw.orders", rows)
        dagster.materialize("silver.clean")
    versions = [m.tags["dagster/data_version"] for m in dagster.materializations("silver.clean")]
    assert versions[0] != versions[1] == versions[2] == versions[3]


def test_dagsters_materialize_function_runs_the_assets(project, orders):
    assert dg.materialize(load_definitions(project.root).assets).success
    assert project.rows("gold.revenue") == [("a", 12)]


def test_a_tag_asks_for_a_full_refresh(orders, deploy):
    dagster = deploy()
    dagster.materialize("silver.clean")
    dagster.materialize("silver.clean", tags={"freshness/full_refresh": "true"})
    assert dagster.metadata("silver.clean")["strategy"] == "full"


def test_rows_whose_files_are_gone_need_a_permission(project, deploy):
    project.write(
        "t.sql",
        "CREATE STREAMING TABLE main.raw.t TBLPROPERTIES ('freshness.settle_seconds' = '0')"
        " AS SELECT id FROM STREAM read_files('in')",
    )
    gone, _ = (project.write(f"in/{n}.csv", f"id\n{n}\n") for n in (1, 2))
    project.refresh()
    gone.unlink()
    dagster, tags = deploy(), {"freshness/full_refresh": "true"}
    assert not dagster.materialize("raw.t", tags=tags).success
    config = {"resources": {"freshness": {"config": {"allow_data_loss": True}}}}
    dagster.execute(dg.RunRequest(asset_selection=[key("raw.t")], run_config=config, tags=tags))
    assert project.rows("main.raw.t") == [(2,)]


def test_an_edit_that_breaks_a_reader_needs_a_tag(project, deploy):
    text = """CREATE MATERIALIZED VIEW raw.a AS SELECT {};
        CREATE MATERIALIZED VIEW raw.b AS SELECT x FROM raw.a"""
    project.write("v.sql", text.format("1 AS x"))
    project.refresh()
    project.write("v.sql", text.format("2 AS y"))
    dagster = deploy()
    assert not dagster.materialize("raw.a").success
    dagster.materialize("raw.a", tags={"freshness/allow_breaking": "true"})
    assert project.rows("main.raw.a") == [(2,)]


def test_an_expectation_is_a_check_with_counts_and_rows(orders, deploy):
    dagster = deploy()
    assert dagster.materialize("silver.clean").success
    check = dagster.check("silver.clean", "has_id")
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.WARN)
    assert (check.metadata["passed"].value, check.metadata["failed"].value) == (2, 1)
    assert "| *NULL* | a | 5 |" in check.metadata["failing_rows"].value


def test_checks_run_alone_and_refresh_nothing(project, orders, deploy):
    dagster = deploy()
    checks = {dg.AssetCheckKey(key("silver.clean"), "has_id")}
    job = dagster.job.get_subset(asset_selection=set(), asset_check_selection=checks)
    assert not job.execute_in_process(raise_on_error=False).success
    project.refresh()
    project.append("raw.orders", [order(None)])
    [check] = job.execute_in_process().get_asset_check_evaluations()
    assert check.metadata["failed"].value == 1
    assert project.delta("silver.clean").version() == 0


def test_a_failed_view_holds_back_only_what_reads_it(project, deploy):
    project.write(
        "views.sql",
        """
        CREATE MATERIALIZED VIEW strict (
          CONSTRAINT small EXPECT (amount < 6) ON VIOLATION FAIL UPDATE) AS SELECT * FROM orders;
        CREATE VIEW plain AS SELECT id FROM strict;
        CREATE MATERIALIZED VIEW a_reader AS SELECT * FROM plain;
        CREATE MATERIALIZED VIEW unrelated AS SELECT id FROM orders;
        CREATE MATERIALIZED VIEW typo AS SELECT FROM WHERE;
        """,
    )
    project.append("orders", [order(1), order(2, 7)])
    dagster = deploy()
    result = dagster.materialize("strict", "a_reader", "unrelated", "typo")

    failures = {e.step_key: e.step_failure_data.error for e in result.get_step_failure_events()}
    assert failures.keys() == {"main__default__strict", "main__default__typo"}
    assert "views.sql:7" in failures["main__default__typo"].message
    assert [e.asset_key for e in result.get_asset_materialization_events()] == [key("unrelated")]
    check = dagster.check("strict", "small")
    assert (check.passed, check.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert parents(dagster.spec("plain")) == {"strict"}
    assert "plain" in parents(dagster.spec("a_reader"))
    assert "views.sql:7" in dagster.spec("typo").description


def test_names_that_dagster_cannot_spell_still_run(project, deploy):
    project.write(
        "views.sql",
        """
        CREATE MATERIALIZED VIEW `größe`.`a-b` (
          CONSTRAINT `no id?` EXPECT (id > 0), CONSTRAINT `no id!` EXPECT (id > 1)
        ) AS SELECT id FROM orders;
        CREATE MATERIALIZED VIEW `größe`.a_b AS SELECT id FROM orders;
        CREATE MATERIALIZED VIEW `class`.`input` AS
          SELECT * FROM `größe`.`a-b` UNION ALL SELECT * FROM `größe`.a_b;
        """,
    )
    project.append("orders", [order(1)])
    result = deploy().job.execute_in_process()
    assert project.rows("class.input") == [(1,), (1,)]
    checks = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    assert checks == {"no_id_": True, "no_id__": False}


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("daily_revenue, by day (EUR).", "daily_revenue, by day (EUR)."),
        ("<img src=x> **b** _i_", r"\<img src=x> \*\*b\*\* \_i\_"),
        ("0 */5 * ? * 6#3", "0 */5 * ? * 6#3"),
        ("a > 0 & count(*) <= 2", "a > 0 & count(*) <= 2"),
        ("* a *b*\n> c", "\\* a \\*b\\*\n\\> c"),
        ("![x](y) a|b &amp;", r"!\[x\](y) a\|b \&amp;"),
        ("# one\n    - two\n1. three", "\\# one\n\\- two\n1\\. three"),
    ],
)
def test_markup_is_escaped(written, shown):
    assert markdown.text(written) == shown


def test_sql_cannot_close_its_code_block():
    assert markdown.code_block("a\n```\nb") == "    a\n    ```\n    b"


def test_max_age_is_a_freshness_policy_on_views_and_sources(project, deploy):
    project.write("freshness.yml", "max_age: {raw.orders: 2 hours}")
    project.write(
        "views.sql",
        "CREATE MATERIALIZED VIEW v TBLPROPERTIES ('freshness.max_age' = '10 minutes')"
        " AS SELECT * FROM raw.orders",
    )
    dagster = deploy()
    policy = dg.FreshnessPolicy.time_window
    assert dagster.spec("v").freshness_policy == policy(timedelta(minutes=10))
    assert dagster.spec("raw.orders").freshness_policy == policy(timedelta(hours=2))


def test_own_assets_go_upstream_and_downstream(project, deploy):
    project.write("orders.sql", CASCADE)

    @dg.asset(key=key("raw.orders"))
    def load_orders():
        project.append("raw.orders", [order(1)])

    @dg.asset(deps=[key("gold.revenue")])
    def report():
        return project.rows("gold.revenue")

    ours = load_definitions(project.root, exclude_sources=["raw.orders"])
    theirs = dg.Definitions([load_orders, report], executor=dg.multiprocess_executor)
    dagster = Deployment(dg.Definitions.merge(ours, theirs), deploy().instance, {})
    result = dagster.job.execute_in_process(instance=dagster.instance)
    assert result.output_for_node("report") == [("a", 5)]

    project.append("raw.orders", [order(2)])
    [request] = dagster.requests()
    assert request.run_config == {}
    assert len(dagster.materializations("raw.orders")) == 1


def test_the_hook_renames_assets_and_their_readers_follow(project, orders, deploy):
    def prefixed(spec, dataset):
        owners = ["team:data"] if dataset else []
        return spec.replace_attributes(key=["shop", spec.key.path[-1]], owners=owners)

    dagster = deploy(asset_spec=prefixed)
    assert dagster.settle() == [{"clean", "revenue"}]
    specs = {spec.key.path[-1]: spec for spec in dagster.definitions.resolve_all_asset_specs()}
    assert [dep.asset_key.path for dep in specs["revenue"].deps] == [["shop", "clean"]]
    assert (list(specs["revenue"].owners), list(specs["orders"].owners)) == (["team:data"], [])
    assert len(dagster.materializations(dg.AssetKey(["shop", "orders"]))) == 1


def test_a_component_is_loaded_from_yaml(project, orders):
    from dagster.components.testing import create_defs_folder_sandbox

    settings = {
        "type": "freshness_assets.FreshnessProject",
        "attributes": {"project": str(project.root), "name": "shop"},
    }
    with create_defs_folder_sandbox() as sandbox:
        path = sandbox.scaffold_component(FreshnessProject, defs_yaml_contents=settings)
        with sandbox.load_component_and_build_defs(path) as (_, definitions):
            assert key("gold.revenue") in definitions.resolve_all_asset_keys()
            assert [sensor.name for sensor in definitions.sensors] == ["shop_sources"]
