from benchmarks import tpch
from benchmarks.changing_tpch import Tpch, link
from freshness_assets.refresh.runner import refresh_datasets
from freshness_assets.refresh.verify import verify

DELETES = {
    "orders": "o_orderkey % 97 = 1",
    "lineitem": "l_orderkey % 97 = 1",
    "customer": "c_custkey % 50 = 1",
    "supplier": "s_suppkey = 7",
    "partsupp": "ps_partkey % 40 = 3",
}


def test_every_query_is_patched_through_inserts_and_deletes(project, tmp_path):
    data = Tpch(0.01, tmp_path / "data")
    link(data.base(), project.path("orders").parent)
    views = (
        f"CREATE MATERIALIZED VIEW {name} REFRESH POLICY INCREMENTAL AS {query};"
        for name, query in tpch.queries().items()
    )
    project.write("views.sql", "\n".join(views))
    graph = project.graph()
    assert [result.strategy for result in refresh_datasets(graph, graph.order)] == ["full"] * 22

    for table, condition in DELETES.items():
        project.delta(table).delete(condition)
    for table in ("orders", "lineitem"):
        project.append(table, data.new_rows(table, 150, batch=0))

    for name, result in zip(graph.order, refresh_datasets(graph, graph.order), strict=True):
        assert result.strategy in ("incremental", "partial"), (name, result.reason)
        assert verify(graph, name).matches, name
