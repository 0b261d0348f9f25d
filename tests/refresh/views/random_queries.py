"""Random queries. Each gives the columns k, g and v, so that any can stand inside any other."""

import re

TABLES = ("a", "b", "c")

_CONDITIONS = [
    "v > 2",
    "k IS NOT NULL",
    "g <> 'x' OR k = 1",
    "k IN (1, 2, 3)",
    "coalesce(v, 0) % 2 = 0",
]
_ON = [
    "l.k = r.k",
    "l.k = r.k",
    "l.k <=> r.k",
    "l.k = r.k AND l.g = r.g",
    "l.k = r.v",
    "l.k + 1 = r.k",
    "l.k = r.k AND l.v < r.v",
    "l.v < r.v AND l.k > r.k",
    "(l.k = r.k OR l.v = r.v)",
]
_AGGREGATES = [
    "count(*)",
    "count(v)",
    "sum(v)",
    "min(v)",
    "max(v)",
    "max(v) - min(v) + count(*)",
    "sum(v) FILTER (WHERE k > 1)",
    "count_if(v > 3)",
    "CAST(avg(v) * 1000 AS BIGINT)",
    "CAST(avg(CAST(v AS DECIMAL(18, 2))) * 1000 AS BIGINT)",
    "CAST(sum(CAST(v AS DOUBLE) / 4) * 4 AS BIGINT)",
    "CAST(bool_or(v > 4) AS BIGINT)",
    "count(DISTINCT v)",
    "count(DISTINCT g) FILTER (WHERE v > 2) + count(DISTINCT v) + max(v)",
    "sum(DISTINCT v)",
    "CAST(median(v) * 2 AS BIGINT)",
    "CAST(size(collect_list(v)) AS BIGINT)",
]
_WINDOWS = [
    "CAST(rank() OVER (PARTITION BY k ORDER BY v) AS BIGINT)",
    "CAST(row_number() OVER (PARTITION BY g ORDER BY v, k) AS BIGINT)",
    "sum(v) OVER (PARTITION BY k, g)",
    "max(v) OVER (PARTITION BY k % 2 ORDER BY v)",
    "lag(v) OVER (PARTITION BY k ORDER BY v, g)",
    "count(*) OVER ()",
    "sum(v) OVER (PARTITION BY k) - min(v) OVER (PARTITION BY g)",
]
_SHAPES = [
    "SELECT * FROM <q> WHERE <condition>",
    "SELECT k % 3 AS k, g, v + 1 AS v FROM <q>",
    "SELECT k, upper(g) AS g, v FROM <q>",
    "SELECT k, g, explode(array(v, v, 1L)) AS v FROM <q>",
    "SELECT k, g, x AS v FROM <q> LATERAL VIEW OUTER explode(filter(array(v), e -> e > 2)) t AS x",
    "SELECT * FROM <q> UNION ALL SELECT * FROM <q>",
    "SELECT * FROM <q> UNION ALL SELECT 1, 'x', 3L",
    "SELECT * FROM <q> <set> SELECT * FROM <q>",
    "SELECT DISTINCT * FROM <q>",
    "SELECT l.k, r.g, l.v + r.v AS v FROM <q> l <join> <q> r ON <on>",
    "SELECT r.k, l.g, r.v FROM <q> l <join> <q> r ON <on>",
    "SELECT coalesce(l.k, r.k) AS k, l.g, r.v FROM <q> l FULL JOIN <q> r ON l.k = r.k",
    "SELECT l.k, m.g, r.v FROM <q> l, <q> r, <t> m WHERE l.k = m.k AND m.v = r.v",
    "SELECT l.* FROM <q> l LEFT <filtering> JOIN <q> r ON <on>",
    "SELECT * FROM <q> l WHERE <not> EXISTS (SELECT 1 FROM <q> r WHERE <on>)",
    "SELECT * FROM <q> WHERE <not> EXISTS (SELECT 1 FROM <q> WHERE v > 5)",
    "SELECT * FROM <q> WHERE k <not> IN (SELECT k FROM <q> WHERE <condition>)",
    "SELECT * FROM <q> WHERE (k, g) <not> IN (SELECT k, g FROM <q>)",
    "SELECT * FROM <q> l WHERE v <not> IN (SELECT v FROM <q> r WHERE r.k = l.k)",
    "SELECT k, CAST(v IN (SELECT v FROM <q> WHERE <condition>) AS STRING) AS g, v FROM <q>",
    "SELECT k, g, (SELECT <aggregate> FROM <q> r WHERE r.k = l.k) AS v FROM <q> l",
    "SELECT * FROM <q> WHERE v >= (SELECT <aggregate> FROM <q>)",
    "SELECT * FROM <q> l WHERE EXISTS"
    " (SELECT 1 FROM <t> r JOIN <t> m ON m.v = r.v WHERE r.k = l.k AND m.g = l.g)",
    "SELECT l.k, l.g, t.v FROM <q> l,"
    " LATERAL (SELECT v FROM <q> r WHERE r.k = l.k ORDER BY v LIMIT 2) t",
    "SELECT k, g, <aggregate> AS v FROM <q> GROUP BY k, g",
    "SELECT k, max(g) AS g, <aggregate> AS v FROM <q> GROUP BY k HAVING count(*) > 1",
    "SELECT k % 2 AS k, 'x' AS g, <aggregate> AS v FROM <q> GROUP BY k % 2",
    "SELECT min(k) AS k, 'y' AS g, <aggregate> AS v FROM <q>",
    "SELECT k, g, <aggregate> + grouping_id() AS v FROM <q> GROUP BY <sets>",
    "SELECT k, g, <window> AS v FROM <q>",
    "SELECT * FROM <q> QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC, g) = 1",
    "SELECT 1 AS k, g, v FROM <q> QUALIFY row_number() OVER (PARTITION BY k ORDER BY v, g) < 3",
    "SELECT * FROM <q> ORDER BY v DESC, k, g <limit>",
    "WITH t AS (SELECT * FROM <q>) SELECT l.k, r.g, r.v FROM t l <join> t r ON <on>",
]
_CHOICES = {
    "t": TABLES,
    "condition": _CONDITIONS,
    "on": _ON,
    "aggregate": _AGGREGATES,
    "window": _WINDOWS,
    "join": ["JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"],
    "filtering": ["SEMI", "ANTI"],
    "not": ["", "NOT"],
    "set": ["UNION", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"],
    "sets": ["ROLLUP (k, g)", "CUBE (k, g)", "GROUPING SETS ((k), (g), (k))"],
    "limit": ["LIMIT 1", "LIMIT 3", "LIMIT 2 OFFSET 2", "OFFSET 3"],
}
SHAPE_COUNT = len(_SHAPES)


def random_query(random, depth, shape=None):
    """`shape` picks the outermost operator, so that a run can be sure to have each."""

    def fill(match):
        if match[1] != "q":
            return random.choice(_CHOICES[match[1]])
        if depth > 1 and random.random() < 0.7:
            return f"({random_query(random, depth - 1)})"
        return random.choice(TABLES)

    template = random.choice(_SHAPES) if shape is None else _SHAPES[shape % SHAPE_COUNT]
    return re.sub(r"<([a-z]+)>", fill, template)
