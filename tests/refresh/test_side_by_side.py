from threading import Barrier

import pytest

from freshness_assets.duck.connection import connect
from freshness_assets.refresh.side_by_side import side_by_side

DIAMOND = """
CREATE MATERIALIZED VIEW a AS SELECT 1 AS x;
CREATE MATERIALIZED VIEW b AS SELECT * FROM a;
CREATE MATERIALIZED VIEW c AS SELECT * FROM a;
CREATE MATERIALIZED VIEW d AS SELECT * FROM b JOIN c USING (x);
"""


def test_the_arms_of_a_diamond_run_together_and_are_reported_in_order(project):
    project.write("views.sql", DIAMOND)
    graph, together, done = project.graph(), Barrier(2, timeout=60), []

    def refresh(name):
        assert {parent.table for parent in graph.parents(name)} <= set(done)
        if name.table in "bc":
            together.wait()
        done.append(name.table)
        return name.table

    assert list(side_by_side(graph, graph.order, refresh)) == list("abcd")


def test_an_interrupt_stops_the_queries_of_every_thread(project):
    project.write("views.sql", DIAMOND)
    graph, together = project.graph(), Barrier(2, timeout=60)

    def refresh(name):
        together.wait()
        if name.table == "b":
            raise KeyboardInterrupt
        with connect(graph.settings) as connection:
            connection.execute("SELECT sum(hash(range)) FROM range(1000000000000)")

    with pytest.raises(KeyboardInterrupt):
        list(side_by_side(graph, graph.order[1:], refresh))
