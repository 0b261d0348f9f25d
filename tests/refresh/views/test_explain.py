import pytest


@pytest.fixture
def explained(project):
    project.append("t", [{"k": 1, "x": 2}])

    def explain(query, *options):
        project.write("view.sql", f"CREATE MATERIALIZED VIEW v AS {query}")
        output = project.run("explain", "v", *options)
        assert output.status == 0, output.err
        return output

    return explain


def test_it_shows_the_plan_and_the_next_refresh(project, explained):
    query = "SELECT k, sum(x) AS x FROM t WHERE x > 0 GROUP BY k"
    assert explained(query).out.splitlines() == [
        "main.default.v: incremental (every operator has a change rule)",
        "Policy: AUTO",
        "Next refresh: full (first build)",
        "",
        "aggregate: merges the changed rows into stored partial states",
        "  filter: applied to the changed rows",
        "    main.default.t: its changes are read from its log",
    ]
    assert not project.path("v").exists()
    project.refresh()
    assert explained(query, "--json").json["next"]["strategy"] == "none"
    project.append("t", [{"k": 1, "x": 3}])
    coming = explained(query, "--json").json["next"]
    result = project.refresh()["v"]
    assert (coming["strategy"], coming["reason"]) == (result["strategy"], result["reason"])


@pytest.mark.parametrize(
    ("query", "strategy", "reason"),
    [
        ("SELECT rand() AS r FROM t", "full", "not deterministic"),
        ("SELECT * FROM t LIMIT 5", "full", "LIMIT without ORDER BY"),
        ("SELECT median(x) AS m FROM t", "partial", "aggregate without GROUP BY"),
        ("SELECT * FROM t WHERE x > (SELECT avg(x) FROM t)", "partial", "scalar subquery"),
        ("SELECT sum(x) + hour(now()) AS x FROM t", "partial", "current time"),
        ("SELECT rank() OVER (ORDER BY sum(x)) AS r FROM t GROUP BY k", "incremental", ""),
    ],
)
def test_it_says_what_stands_in_the_way(explained, query, strategy, reason):
    answer = explained(query, "--json").json
    assert answer["strategy"] == strategy
    assert reason in answer["reason"]


def test_a_view_over_one_that_is_not_built_yet(explained):
    answer = explained("SELECT k FROM u; CREATE MATERIALIZED VIEW u AS SELECT * FROM t", "--json")
    assert answer.json["strategy"] == "incremental"
    assert answer.json["next"]["reason"] == "main.default.u has to be built first"


def test_explain_create_creates_nothing(project):
    project.append("t", [{"k": 1, "x": 2}])
    [[text]] = project.sql("EXPLAIN CREATE MATERIALIZED VIEW v AS SELECT DISTINCT k FROM t")
    assert "can be incrementally refreshed" in text
    assert not project.path("v").exists() and not list(project.root.glob("*.sql"))


def test_a_source_has_nothing_to_explain(project, explained):
    explained("SELECT * FROM t")
    output = project.run("explain", "t")
    assert output.status == 2
    assert "is a source" in output.err
