import pytest

from freshness_assets.duck.connection import connect


@pytest.mark.parametrize(
    ("limit", "share"), [("500MB", 500e6), ("4GB", 3400e6), ("2.5GiB", 2282e6)]
)
def test_queries_leave_some_of_a_roomy_limit_to_the_rest_of_the_process(project, limit, share):
    project.write("freshness.yml", f"memory_limit: {limit}")
    with connect(project.graph().settings) as connection:
        query = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
        assert connection.execute(query).fetchone()[0] == pytest.approx(share, rel=0.05)
