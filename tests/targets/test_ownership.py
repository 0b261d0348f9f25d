"""Two targets that share a warehouse."""

import pytest

BUNDLE = """
variables: {most: {default: "1"}}
targets:
  dev: {mode: development, default: true}
  prod: {variables: {most: "3"}}
resources:
  jobs:
    j:
      tasks: [{task_key: t, sql_task: {file: {path: task.sql}}}]
"""
DATASETS = """CREATE MATERIALIZED VIEW v AS SELECT id FROM src WHERE id < ${most};
CREATE STREAMING TABLE s AS SELECT * FROM STREAM src;"""
PROD = ("--target", "prod")


@pytest.fixture
def built(project):
    project.write("databricks.yml", BUNDLE)
    project.write("freshness.yml", "parameters: {most: '${var.most}'}")
    project.write("d.sql", DATASETS)
    project.write("task.sql", "")
    assert project.run("sql", "CREATE TABLE src AS SELECT id FROM range(5)", *PROD).status == 0
    project.refresh(*PROD)
    return project


def files(project):
    found = (path for path in project.root.rglob("*") if ".freshness" not in path.parts)
    return {path: path.read_bytes() for path in found if path.is_file()}


def test_another_target_changes_nothing(built):
    before = files(built)
    for arguments in ((), ("--full",)):
        results = built.refresh(*arguments, status=1).values()
        assert all('belongs to the target "prod"' in result["reason"] for result in results)
    for statement in (
        *(
            "INSERT INTO src VALUES (9)",
            "DELETE FROM s",
            "UPDATE src SET id = 0",
            "TRUNCATE TABLE src",
        ),
        *("DROP TABLE src", "DROP TABLE s", "DROP MATERIALIZED VIEW v", "VACUUM v RETAIN 0 HOURS"),
        *("CREATE OR REPLACE TABLE src AS SELECT 1 AS id", "RESTORE src TO VERSION AS OF 0"),
        *("ALTER TABLE src ADD COLUMN n INT", "OPTIMIZE src ZORDER BY id"),
        "CREATE OR REPLACE MATERIALIZED VIEW v AS SELECT 1 AS id",
        "ALTER MATERIALIZED VIEW v ADD TRIGGER ON UPDATE",
    ):
        output = built.run("sql", statement)
        assert (output.status, "take-over" in output.err) == (1, True), statement
    assert files(built) == before
    assert built.sql("SELECT count(*) FROM v") == [[3]]


def test_a_table_is_handed_over_on_purpose_and_back(built):
    assert built.run("take-over", "v", "s").status == 0
    assert built.refresh()["s"]["outcome"] == "unchanged"
    assert built.rows("v") == [(0,)]
    built.refresh(*PROD, status=1)
    assert built.run("take-over", "--all", *PROD).status == 0
    built.refresh(*PROD)
    assert (len(built.rows("v")), len(built.rows("s"))) == (3, 5)


def test_a_table_from_before_the_targets_goes_to_the_first_that_refreshes_it(project):
    project.write("v.sql", "CREATE MATERIALIZED VIEW v AS SELECT 1 AS n")
    project.refresh()
    project.write("databricks.yml", "targets: {dev: {default: true}, prod: {}}")
    assert project.refresh(*PROD)["v"]["outcome"] == "unchanged"
    project.refresh(status=1)


def test_what_a_task_defines_is_its_targets_alone(built):
    built.write("task.sql", "CREATE OR REPLACE MATERIALIZED VIEW made AS SELECT 1 AS n")
    for _ in range(2):
        assert built.run("run", "j").status == 0
    assert "made" in built.refresh("made")
    assert "made" not in built.refresh(*PROD)
    built.write("shared.sql", shared := "CREATE VIEW shared AS SELECT 1 AS n")
    built.write("task.sql", "CREATE OR REPLACE VIEW shared AS SELECT 2 AS n")
    assert "every target reads" in built.run("run", "j").out
    assert (built.root / "shared.sql").read_text() == shared


@pytest.mark.parametrize(
    ("typo", "meant"),
    [
        ("varaibles: {}", "variables"),
        ("mode: prodution", "production"),
        ("resources: {jobs: {j: {timeout_second: 1}}}", "timeout_seconds"),
    ],
)
def test_check_finds_typos_in_a_target_that_is_not_selected(built, typo, meant):
    assert built.run("check").status == 0
    built.write("databricks.yml", BUNDLE.replace('variables: {most: "3"}', typo))
    output = built.run("check")
    assert (output.status, f'Did you mean "{meant}"' in output.out) == (2, True)
    assert 'Under the target "prod"' in output.out


def test_a_failure_under_one_target_is_none_under_another(built):
    built.run("sql", "INSERT INTO src VALUES (1)", *PROD)
    built.write("task.sql", "FROM nothing")
    built.refresh(status=1)
    assert built.run("run", "j").status == built.run("status", "--check").status == 1
    assert built.run("status", "--check", *PROD).status == 0
    assert built.run("run", "j", "--repair", *PROD).status == 2
    assert built.sql("SELECT count(*) FROM system.freshness.refreshes") == [[4]]
