import pytest

VIEW = "CREATE OR REFRESH LIVE TABLE v ({}) AS SELECT 1 AS a"
GIVEN = {"columns": "a INT COMMENT 'one'", "rules": "CONSTRAINT c EXPECT (a > 0)"}


@pytest.mark.parametrize(
    ("listed", "columns", "expectations", "unset"),
    [
        ("${columns} ${rules}", ["a"], ["c"], 0),
        ("a CONSTRAINT c EXPECT (a > 0), CONSTRAINT d EXPECT (a < 2)", ["a"], ["c", "d"], 0),
        ("${columns}\n${v.rules}", ["a"], [], 1),
        ("${v.columns} ${rules}", [], ["c"], 1),
        ("${v.columns} ${v.rules}", [], [], 2),
        ("a DECIMAL(9, 2), ${more}", ["a"], [], 1),
        ("a INT ${keys}", ["a"], [], 1),
    ],
)
def test_the_end_of_a_column_list_is_optional(parse, listed, columns, expectations, unset):
    parsed = parse(VIEW.format(listed), **GIVEN)
    [entry] = parsed.entries
    assert entry.problem is None
    assert [column.name for column in entry.content.columns] == columns
    assert [rule.name for rule in entry.content.expectations] == expectations
    assert [(p.severity, "is left out" in p.message) for p in parsed.problems] == unset * [
        ("warning", True)
    ]


@pytest.mark.parametrize(
    "text",
    [
        VIEW.format("a ${x}"),
        VIEW.format("a_${x}"),
        VIEW.format("a DECIMAL(9, ${x})"),
        VIEW.format("CONSTRAINT c EXPECT (a > 0 ${x})"),
        "CREATE MATERIALIZED VIEW v AS SELECT concat('a', ${x}) AS a",
        "CREATE MATERIALIZED VIEW v CLUSTER BY (a, ${x}) AS SELECT 1 AS a",
        "CREATE MATERIALIZED VIEW v AS SELECT 1 AS a ${x}",
    ],
)
def test_anywhere_else_it_is_an_error(parse, text):
    [entry] = parse(text).entries
    assert "${x} has no value" in entry.problem.message


def test_a_script_passes_over_an_unset_statement_and_unset_constraints(project):
    script = "-- optional\n${zone};\nCREATE TABLE t (a INT ${keys}); INSERT INTO t VALUES (1)"
    output = project.run("sql", "\n" + script)
    assert output.status == 0, output.err
    assert output.err.count("has no value, so it is left out") == 2
    assert project.rows("t") == [(1,)]
