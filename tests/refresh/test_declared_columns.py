from decimal import Decimal

import pytest


def build(project, columns, query, status=0, clauses=""):
    project.write("v.sql", f"CREATE MATERIALIZED VIEW v {columns} {clauses} AS {query}")
    return project.refresh(status=status)["v"]


def names(project):
    return [field.name for field in project.delta("v").schema().fields]


def test_bare_names_label_the_columns_in_order(project):
    build(project, "(a COMMENT 'First.', b)", "SELECT 1 AS b, 2 AS a")
    assert (names(project), project.rows("v")) == (["a", "b"], [(1, 2)])
    assert project.delta("v").schema().fields[0].metadata["comment"] == "First."


def test_a_schema_takes_columns_by_name_casts_them_and_generates_the_rest(project):
    columns = (
        "(twice BIGINT GENERATED ALWAYS AS (a * 2), a INT, b DECIMAL(5,2), c STRING DEFAULT 'x')"
    )
    build(project, columns, "SELECT 1.005 AS b, '21' AS a")
    assert names(project) == ["twice", "a", "b", "c"]
    assert project.rows("v") == [(42, 21, Decimal("1.01"), "x")]
    project.verify()


def test_partition_columns_are_matched_in_any_case(project):
    build(project, "", "SELECT 1 AS id, 'a' AS Shop", clauses="PARTITIONED BY (shop)")
    assert project.delta("v").metadata().partition_columns == ["Shop"]


@pytest.mark.parametrize(
    ("columns", "clauses", "query", "message"),
    [
        ("(a, b)", "", "SELECT 1", "lists 2 columns"),
        ("", "", "SELECT 1 AS a, 2 AS A", "two columns named"),
        ("(a INT, b INT)", "", "SELECT 1 AS b, 2 AS c", "stands where"),
        ("", "CLUSTER BY (shops)", "SELECT 1 AS shop", 'Did you mean "shop"'),
        ("(k BIGINT GENERATED ALWAYS AS IDENTITY, a INT)", "", "SELECT 1 AS a", "streaming table"),
    ],
)
def test_a_list_that_does_not_fit_is_refused(project, columns, clauses, query, message):
    reason = build(project, columns, query, 2, clauses)["reason"]
    assert reason.startswith("v.sql:1: ") and message in reason
    assert not (project.path("v") / "_delta_log").exists()


@pytest.mark.parametrize("kind", ["MATERIALIZED VIEW", "STREAMING TABLE"])
@pytest.mark.parametrize("name", ["AS big", ""])
def test_a_generated_column_that_the_query_gives_must_agree(project, kind, name):
    columns = "n INT, big BOOLEAN GENERATED ALWAYS AS (n > 5)"
    source = "STREAM t" if kind == "STREAMING TABLE" else "t"
    project.write("v.sql", f"CREATE {kind} v ({columns}) AS SELECT n, n > 6 {name} FROM {source}")
    project.sql("CREATE TABLE t AS FROM VALUES (1), (7), (NULL) v(n)")
    project.refresh()
    project.sql("INSERT INTO t VALUES (6)")
    assert 'generated column "big"' in project.refresh(status=1)["v"]["reason"]
    assert project.rows("v") == [(None, None), (1, False), (7, True)]
