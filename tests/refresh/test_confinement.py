"""A dataset's SQL cannot write files or load extensions."""

import pytest

from freshness_assets.refresh.connection import open_engine


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO '{out}'",
        "SELECT 1 AS n); COPY (SELECT 1) TO '{out}'; SELECT (1",
        "SELECT * FROM duckdb_query('COPY (SELECT 1) TO \\'{out}\\'')",
        "SELECT `duckdb_abs(1)); COPY (SELECT 1) TO '{out}'; --`(1)",
        "SELECT duckdb_st_point(1, 2)",
        "SELECT duckdb_current_setting('s3_region')",
    ],
)
def test_such_a_query_fails(project, query):
    out = project.root / "out.csv"
    project.write("v.sql", f"CREATE MATERIALIZED VIEW v AS {query.format(out=out)}")
    project.refresh(status=2)
    assert not out.exists() and not project.path("v").exists()


def test_the_engine_fetches_and_loads_no_extension(project):
    listing = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%known_extensions'"
    with open_engine(project.graph().settings) as connection:
        assert connection.execute(listing).fetchall() == [("false",), ("false",)]
