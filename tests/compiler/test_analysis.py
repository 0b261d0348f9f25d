"""The shape of plans, and what analysis refuses. Answers are tested against Spark's elsewhere."""

import pytest

from freshness_assets.compiler import plan
from freshness_assets.compiler.analysis import analyze, unknown_functions
from freshness_assets.compiler.lineage import column_lineage
from freshness_assets.compiler.parser import parse_schema
from freshness_assets.compiler.plan import Volatility
from freshness_assets.compiler.references import describe_query
from freshness_assets.compiler.render import render
from freshness_assets.compiler.traversal import volatility_of, walk
from freshness_assets.definitions.names import TableName
from freshness_assets.definitions.queries import FileRead
from freshness_assets.duck.text import identifier, sql
from freshness_assets.problems import DefinitionError, SourceLocation

SCHEMAS = {
    "orders": "id INT, shop INT, amount DECIMAL(9,2), weight DOUBLE, tags MAP<STRING, INT>",
    "shops": "shop_id INT, city STRING, Name STRING",
    "files": "line STRING, _metadata STRUCT<file_name: STRING>",
}


class Catalog:
    time_zone = "UTC"

    def schema(self, source, origin):
        return parse_schema(SCHEMAS["files" if isinstance(source, FileRead) else source.table])

    def view(self, name):
        return None


def describe(text):
    def table(parts, _):
        return TableName.resolve(parts, "main", "default")

    return describe_query(text, SourceLocation("gold.sql"), table, lambda *_: None)


def planned(text):
    return analyze(describe(text), Catalog())


def nodes(text, kind):
    return [node for node in walk(planned(text)) if isinstance(node, kind)]


def rendered(node):
    return render(node, lambda scan: sql("FROM {}", identifier(scan.source.table)))


def test_scans_hold_only_the_columns_used():
    text = """WITH all AS (SELECT *, rank() OVER (ORDER BY weight) AS unused FROM orders)
              SELECT NAME FROM all JOIN shops ON shop = shop_id WHERE amount > 1"""
    scanned = [[column.name for column in scan.columns] for scan in nodes(text, plan.Scan)]
    assert scanned == [["shop", "amount"], ["shop_id", "Name"]]


def test_where_moves_into_joins_and_down_to_scans():
    text = """SELECT id FROM orders, shops
              WHERE (shop = shop_id AND city = 'a' AND id = 1 OR shop = shop_id AND id = 2)
                AND amount > 1"""
    (join,) = nodes(text, plan.Join)
    assert [bool(condition.equality) for condition in join.conditions] == [True, False]
    assert isinstance(join.left, plan.Filter) and isinstance(join.left.input, plan.Scan)


def test_a_random_condition_stays_above_the_join():
    (kept,) = nodes("SELECT id FROM orders, shops WHERE rand() * id < 1", plan.Filter)
    assert isinstance(kept.input, plan.Join)


@pytest.mark.parametrize(
    ("condition", "kinds"),
    [
        ("shop IN (SELECT shop_id FROM shops)", ["semi"]),
        ("NOT EXISTS (SELECT 1 FROM shops WHERE shop_id = shop)", ["anti"]),
        ("shop NOT IN (SELECT shop_id FROM shops)", []),
    ],
)
def test_subqueries_that_are_joins(condition, kinds):
    joins = nodes(f"SELECT id FROM orders WHERE {condition}", plan.Join)
    assert [join.kind for join in joins] == kinds


@pytest.mark.parametrize(
    ("value", "volatility"),
    [
        ("sum(amount)", Volatility.NONE),
        ("collect_set(id)", Volatility.NONE),
        ("rank() OVER (ORDER BY id)", Volatility.NONE),
        ("sum(amount) OVER (ORDER BY id)", Volatility.NONE),
        ("avg(weight)", Volatility.ROUNDING),
        ("first(id)", Volatility.ROW_ORDER),
        ("row_number() OVER (ORDER BY id)", Volatility.ROW_ORDER),
        ("sum(amount) OVER (ORDER BY id ROWS 1 PRECEDING)", Volatility.ROW_ORDER),
        ("transform(array(1), x -> current_date())", Volatility.DATE),
        ("(SELECT rand() FROM shops LIMIT 1)", Volatility.RANDOM),
    ],
)
def test_volatility(value, volatility):
    assert volatility_of(planned(f"SELECT {value} FROM orders")) == volatility


def test_a_query_always_gets_the_same_sql():
    text = "SELECT shop, sum(amount) / (SELECT count(*) FROM shops) FROM orders GROUP BY ALL"
    assert rendered(planned(text)) == rendered(planned(text))


def test_an_aggregated_cte_is_computed_once():
    text = "WITH s AS (SELECT sum(weight) AS w FROM orders) SELECT * FROM s, s AS again"
    assert rendered(planned(text)).count('"orders"') == 1


def test_metadata_of_files_is_there_only_by_name():
    columns = planned("SELECT *, f._metadata.file_name FROM read_files('/in') AS f").columns
    assert [column.name for column in columns] == ["line", "file_name"]


def test_streams_are_marked_on_their_scans():
    text = "SELECT * FROM STREAM orders WITH (SKIPCHANGECOMMITS) JOIN shops ON shop = shop_id"
    marks = [(scan.streaming, scan.skip_change_commits) for scan in nodes(text, plan.Scan)]
    assert marks == [(True, True), (False, False)]


def test_a_window_is_ordered_by_a_random_column_and_not_by_the_call():
    [window] = nodes("SELECT rank() OVER (ORDER BY rand()) FROM orders", plan.Window)
    assert "random" not in window.functions[0].sql
    assert Volatility.RANDOM in volatility_of(window)


def test_lineage():
    root = planned(
        """SELECT upper(city), sum(amount * id), count(*) FROM orders JOIN shops ON shop = shop_id
           GROUP BY 1 UNION ALL SELECT name, 0, (SELECT max(id) FROM orders) FROM shops"""
    )
    found = [sorted(f"{s.table}.{name}" for s, name in column) for column in column_lineage(root)]
    assert found == [["shops.Name", "shops.city"], ["orders.amount", "orders.id"], ["orders.id"]]


def test_unknown_functions_are_found_without_schemas():
    problems = unknown_functions(describe("SELECT sum(x),\nai_query(x), explode(x) FROM nowhere"))
    assert [str(problem)[:50] for problem in problems] == [
        "gold.sql:2: The function ai_query is not supported"
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("SELECT\namont FROM orders", 'Did you mean "amount"'),
        ("SELECT\no.amont FROM orders o", 'Did you mean "o.amount"'),
        ("SELECT\nid FROM orders a, orders b", "Write a.id or b.id"),
        ("SELECT shop,\nid FROM orders GROUP BY shop", "neither in GROUP BY"),
        ("SELECT 1 FROM orders GROUP BY\nparse_json(shop)", "not possible to group by"),
        ("SELECT\ncollect_lst(id) FROM orders", 'Did you mean "collect_list"'),
        ("SELECT\nstrip_accents(city) FROM shops", "write duckdb_strip_accents"),
        ("SELECT\nai_classify(city) FROM shops", "CREATE FUNCTION adds your own"),
        ("SELECT\nabs(DISTINCT id) FROM orders", "takes no DISTINCT"),
        ("SELECT\nabs(id) OVER () FROM orders", "takes no OVER"),
        ("SELECT\nsum(id) IGNORE NULLS FROM orders", "does not take IGNORE NULLS"),
        ("SELECT\nsum(id) OVER w FROM orders", 'no window "w"'),
        ("SELECT id FROM orders WHERE\nid", "INT, not BOOLEAN"),
        ("SELECT (SELECT\nmax(id) FROM shops) FROM orders", "enclosing query"),
        ("SELECT id FROM orders UNION\nSELECT tags FROM orders", 'column "id" of UNION'),
        ("SELECT\nfrom_json('', 'a INT', map('x', 'y'))", "option x of from_json"),
        ("SELECT * FROM\ntable_changes('orders')", "Write table_changes"),
    ],
)
def test_refusals_say_where_and_what(text, message):
    with pytest.raises(DefinitionError, match=message) as raised:
        planned(text)
    assert str(raised.value).startswith("gold.sql:2: ")


def test_long_queries_are_planned_or_refused_with_a_message():
    assert len(nodes(" UNION ALL ".join(["SELECT id FROM orders"] * 500), plan.Scan)) == 500
    assert planned("SELECT id FROM orders WHERE " + " OR ".join(["id > 1"] * 1000)).columns
    with pytest.raises(DefinitionError, match="too many levels"):
        planned("SELECT " + " + ".join(["id"] * 3000) + " AS total FROM orders")
