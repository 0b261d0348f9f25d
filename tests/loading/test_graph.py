from datetime import timedelta

import pytest

from freshness_assets.loading.discovery import definition_stamp
from freshness_assets.problems import DefinitionError

TWO_PIPELINES = """
resources:
  pipelines:
    east: {name: east, catalog: main, schema: %s, libraries: [{file: {path: east.sql}}],
           configuration: {source: raw.east}}
    west: {name: west, catalog: main, schema: %s, libraries: [{file: {path: west.sql}}]}
"""


def parents(graph):
    return {str(name): list(map(str, graph.parents(name))) for name in graph.order}


def broken(graph):
    return {name.table: problem.message for name, problem in graph.broken.items()}


def test_data_folders_and_environments_are_not_searched(project):
    project.write("deep/er/A.SQL", "CREATE MATERIALIZED VIEW a AS SELECT 1")
    project.write("env/pyvenv.cfg", "")
    for folder in (".hidden", "env", "warehouse", "volumes"):
        project.write(f"{folder}/x.sql", "nonsense")
    graph = project.graph()
    assert (parents(graph), graph.problems) == ({"main.default.a": []}, ())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(project, encoding, line_end):
    text = "-- café\ncreate materialized view V\ncomment 'Crème' as select 1"
    project.write("a.sql", text.replace("\n", line_end).encode(encoding))
    graph = project.graph()
    (view,) = graph.datasets.values()
    assert (view.comment, view.query.origin.line) == ("Crème", 3)
    assert len(graph.problems) == (encoding == "cp1252")


def test_another_script_in_a_legacy_encoding_is_not_guessed(project):
    project.write("a.sql", "CREATE VIEW v AS SELECT 'Москва'".encode("cp1251"))
    graph = project.graph()
    assert not graph.datasets and "UTF-8" in graph.problems[0].message


def test_dbt_templates_are_passed_over_with_a_warning(project):
    project.write("dbt/dbt_project.yml", "name: shop")
    project.write("dbt/models/a.sql", "{{ config(materialized='view') }} SELECT 1")
    project.write("dbt/ours.sql", "CREATE VIEW v AS SELECT 1")
    graph = project.graph()
    assert (len(graph.datasets), [p.severity for p in graph.problems]) == (1, ["warning"])


def test_cycles_and_duplicates_fail_only_their_members(project):
    project.write(
        "a.sql",
        """CREATE MATERIALIZED VIEW a AS SELECT * FROM b; CREATE VIEW b AS SELECT * FROM a;
        CREATE MATERIALIZED VIEW own AS SELECT * FROM own;
        CREATE MATERIALIZED VIEW below AS SELECT * FROM a; CREATE VIEW twice AS SELECT 1;
        CREATE FUNCTION f() RETURN f(); CREATE VIEW caller AS SELECT f()""",
    )
    project.write("b.sql", "CREATE VIEW TWICE AS SELECT 2")
    graph = project.graph()
    assert parents(graph) == {"main.default.below": ["main.default.a"]}
    assert broken(graph).keys() == {"a", "b", "own", "twice", "caller"}
    assert "cycle" in broken(graph)["a"] and "a.sql:3" in broken(graph)["twice"]


def test_flows_and_alters_may_come_first_and_from_other_files(project):
    project.write(
        "a.sql",
        """ALTER STREAMING TABLE t ADD TRIGGER ON UPDATE AT MOST EVERY INTERVAL 1 HOUR;
        CREATE FLOW z AS INSERT INTO t BY NAME SELECT * FROM STREAM(one);
        CREATE FLOW y AS INSERT ONCE INTO t BY NAME SELECT * FROM two""",
    )
    project.write("b.sql", "CREATE STREAMING TABLE t")
    (table,) = project.graph().datasets.values()
    assert [flow.name for flow in table.flows] == ["y", "z"]
    assert table.trigger.at_most_every == timedelta(hours=1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("CREATE STREAMING TABLE t; CREATE FLOW f AS INSERT INTO t SELECT FROM", "Syntax"),
        ("CREATE LIVE TABLE t AS SELECT 1; CREATE FLOW f AS INSERT INTO t SELECT 1", "streaming"),
        ("CREATE STREAMING TABLE t AS SELECT * FROM s", "reads no stream"),
        ("CREATE LIVE TABLE t AS SELECT * FROM STREAM(s)", "cannot read a STREAM"),
        ("CREATE LIVE TABLE t SCHEDULE CRON '0 6 * * *' AS SELECT 1", "0 0 6 * * ?"),
        ("CREATE VIEW t AS SELECT 1; ALTER STREAMING TABLE t DROP SCHEDULE", "is a view"),
    ],
)
def test_what_breaks_a_dataset_beyond_its_own_syntax(project, text, words):
    project.write("a.sql", text)
    assert words in broken(project.graph())["t"]


def test_the_default_trigger_yields_to_a_schedule_and_to_a_target_lag(project):
    project.write("freshness.yml", "default_trigger: on_update\ndefault_at_most_every: 1 minute")
    project.write(
        "a.sql",
        """CREATE LIVE TABLE a AS SELECT 1; CREATE LIVE TABLE b SCHEDULE EVERY 1 DAY AS SELECT 1;
        CREATE LIVE TABLE c TBLPROPERTIES ('freshness.target_lag' = '5m') AS SELECT 1""",
    )
    a, b, c = (dataset.trigger for dataset in project.graph().datasets.values())
    assert (a.at_most_every, b.interval, c) == (timedelta(minutes=1), timedelta(days=1), None)


def test_a_temporary_view_shadows_a_table_of_its_name(project):
    project.write(
        "a.sql",
        """CREATE TEMPORARY VIEW t AS SELECT * FROM default.t JOIN extra USING (id);
        USE SCHEMA gold; CREATE LIVE TABLE a AS SELECT * FROM t;
        USE SCHEMA other; CREATE LIVE TABLE b AS SELECT * FROM LIVE.a, default.t""",
    )
    assert parents(project.graph()) == {
        "main.gold.a": ["main.default.extra", "main.default.t"],
        "main.other.b": ["main.default.t", "main.gold.a"],
    }


def test_each_pipeline_has_its_own_temporary_views_and_configuration(project):
    project.write("databricks.yml", TWO_PIPELINES % ("s", "s"))
    definitions = "CREATE LIVE VIEW v AS SELECT * FROM %s; CREATE LIVE TABLE %s AS SELECT * FROM v"
    project.write("east.sql", definitions % ("${source}", "a"))
    project.write("west.sql", definitions % ("raw.west", "b"))
    graph = project.graph()
    assert parents(graph) == {"main.s.a": ["main.raw.east"], "main.s.b": ["main.raw.west"]}
    assert [graph.datasets[name].pipeline for name in graph.order] == ["east", "west"]


def test_a_private_table_is_not_for_other_pipelines(project):
    project.write("databricks.yml", TWO_PIPELINES % ("e", "w"))
    project.write("east.sql", "CREATE PRIVATE LIVE TABLE p AS SELECT 1; CREATE VIEW a AS TABLE p")
    project.write("west.sql", "CREATE VIEW b AS SELECT * FROM e.p")
    assert list(broken(project.graph())) == ["b"]


def test_settings(project):
    project.write(
        "freshness.yml",
        "catalog: Prod\nmemory_limit: 2 g\ntime_zone: Europe/Paris\ntables: {Raw.Orders: ./o}\n"
        "max_age: {raw.orders: 2 hours}\nparameters: {rate: 1.10}\nvolumes: null",
    )
    settings = project.graph().settings
    assert (settings.catalog, settings.memory_limit, settings.volumes) == (
        "prod",
        "2GB",
        "./volumes",
    )
    assert (settings.tables, settings.parameters) == ({"prod.raw.orders": "./o"}, {"rate": "1.10"})
    assert list(settings.max_age.values()) == [timedelta(hours=2)]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("warehose: ./w", 'Did you mean "warehouse"'),
        ("time_zone: Europe/Pariss", "Europe/Paris"),
        ("default_trigger: on-update", "on_update"),
        ("memory_limit: 4", "4GB"),
        ("default_at_most_every: 5", "length of time"),
        ("catalog: ../x", "cannot name a folder"),
        ("python: views.py", "a list"),
        ("warehouse: s3://key:hunter2@bucket/x", "credentials"),
    ],
)
def test_wrong_settings_stop_everything(project, line, words):
    project.write("freshness.yml", f"schema: s\n{line}\n")
    with pytest.raises(DefinitionError, match=r"^freshness\.yml:2: ") as raised:
        project.graph()
    assert words in str(raised.value) and "hunter2" not in str(raised.value)


def test_the_stamp_follows_definitions_and_not_data(project):
    path = project.write("a.sql", "CREATE VIEW a AS SELECT 1")
    stamps = [definition_stamp(project.root)]
    project.write("volumes/c/s/v/new.json", "{}")
    project.write("landing/new.json", '{"id": 1}')
    assert definition_stamp(project.root) == stamps[0]
    path.write_text("CREATE VIEW a AS SELECT 12")
    stamps.append(definition_stamp(project.root))
    project.write("freshness.yml", "nonsense: [")
    stamps.append(definition_stamp(project.root))
    project.write("job.json", '{"tasks": []}')
    assert len({*stamps, definition_stamp(project.root)}) == 4
