-- Grammar and literals
SELECT 1 | 2 ^ 3 & 4 AS a, 1 << 2 + 1 AS b, -8 >>> 28 AS c, 2 + 7 % 4 AS d, 1 + 2 || 3 AS e, NOT 1 = 2 IS NULL AS f, - -1 AS g, 7 div 2 * 2 AS h
SELECT 1Y AS a, 1S AS b, 1L AS c, 1.5F AS d, 1e2 AS e, 1.50BD AS f, .5 AS g, 5. AS h, 0.05 AS i, -2147483648 AS j, 2147483648 AS k, 9223372036854775808 AS l, 0.0 AS m, 1e2BD AS n
SELECT 'a' 'b' AS a, 'it''s' AS b, r'\n' AS c, '\u00e9\101\q\%' AS d, X'1F' AS e, "q""q" AS f /* a /* nested */ comment */
SELECT 128Y
SELECT 1 AS `a b`, 2 `c``d`, 3 end, 4 AS from, 5 1st
SELECT * FROM VALUES 1, 2 AS t(a)
VALUES (1, 'a'), (2.5, NULL)
SELECT x LIKE ANY ('a%', 'z') AS a, x NOT LIKE ALL ('b%', 'z') AS b, x IS DISTINCT FROM NULL AS c, (x = 'ab') IS NOT TRUE AS d, x NOT BETWEEN 'a' AND 'b' AS e, CASE x WHEN 'ab' THEN 1 END AS f FROM VALUES ('ab'), (NULL) AS t(x)
SELECT DATE'2024-01-31' + INTERVAL 1 DAY 2 HOURS * 2 AS a, DATE'2024-01-31' + INTERVAL -'1-2' YEAR TO MONTH AS b, DATE'2024-01-31' + INTERVAL '2 days' AS c
SELECT /*+ BROADCAST(t) */ IDENTIFIER('t.' || 'x') FROM VALUES (1) AS t(x)
FROM VALUES (1), (2) AS t(x) SELECT x + 1 AS y WHERE x > 1
SELECT order, values, date, year, left, timestamp, interval FROM VALUES (1, 2, 3, 4, 5, 6, 7) AS t(order, values, date, year, left, timestamp, interval)

-- Default names
SELECT X, t.x, s.a, -x, x * 2.50, upper(y), CAST(x AS STRING), CAST(x + 1 AS STRING), y || 'z', x IS NULL, 'text', NULL, x > 1 AND x != 3, coalesce(y, 'n'), round(x) FROM VALUES (1, 'y', named_struct('a', 1)) AS t(x, y, s)
SELECT count(*), sum(x), count(DISTINCT x), max(x + 1), round(avg(x), 2), (SELECT 1), CASE WHEN min(x) > 1 THEN 'a' ELSE 'b' END FROM VALUES (1) AS t(x)

-- Names
SELECT a + 1 AS b, b * 2 AS c, c + b AS d FROM VALUES (1) AS t(a)
SELECT sum(x) AS s, s * 2 AS d, g AS k, concat(k, '!') AS e FROM VALUES ('a', 1), ('a', 2) AS t(g, x) GROUP BY g
SELECT r = again AS same FROM (SELECT rand() AS r, r AS again FROM range(3))
SELECT t.t.t AS a, t.t AS b FROM VALUES (named_struct('t', 1)) AS t(t)
SELECT x FROM VALUES (1) AS a(x), VALUES (2) AS b(x)
SELECT nope FROM VALUES (1) AS t(x)
SELECT * EXCEPT (b, s.p), s.* FROM VALUES (1, 2, named_struct('p', 3, 'q', 4)) AS t(a, b, s)
SELECT a.* EXCEPT (x), b.* FROM VALUES (1, 2) AS a(x, y), VALUES (3) AS b(x)
SELECT struct(*) AS s, array(t.*) AS a FROM VALUES (1, 2) AS t(x, y)
SELECT * EXCEPT (z) FROM VALUES (1, 2) AS t(x, y)
SELECT * FROM VALUES (1, 2) AS t(x)

-- Grouping
SELECT x + 1 AS k, (X + 1) * 2 AS d, count(*) AS n FROM VALUES (1), (1), (2) AS t(x) GROUP BY t.x + 1
SELECT x % 2 AS x, count(*) AS n FROM VALUES (1), (3) AS t(x) GROUP BY x
SELECT s.a, s.b.c FROM VALUES (named_struct('a', 1, 'b', named_struct('c', 2))) AS t(s) GROUP BY s.a, s.b
SELECT 'all' AS k, x, 5 AS five, count(*) AS n FROM VALUES (1), (1) AS t(x) GROUP BY 1, 2, 3
SELECT 'all' AS k, count(*) AS n FROM VALUES (1) AS t(x) WHERE x > 1 GROUP BY ALL
SELECT 'all' AS k, count(*) AS n FROM VALUES (1) AS t(x) WHERE x > 1 GROUP BY k
SELECT x, y + 1 AS z, x + sum(y) AS s FROM VALUES (1, 2), (1, 2) AS t(x, y) GROUP BY ALL
SELECT * FROM VALUES (1, 2), (1, 2) AS t(x, y) GROUP BY ALL
SELECT g, sum(x) AS x FROM VALUES ('a', 1), ('a', 2), ('b', 1) AS t(g, x) GROUP BY g HAVING x > 1 AND sum(x) < 9
SELECT -g AS g FROM VALUES (1), (2) AS t(g) GROUP BY g HAVING g > 1
SELECT g FROM VALUES ('a', 1), ('a', 2), ('b', 1) AS t(g, x) GROUP BY g HAVING max(x) > (SELECT 1)
SELECT 1 AS one FROM VALUES (1), (2) AS t(x) HAVING true
SELECT x, y FROM VALUES (1, 2) AS t(x, y) GROUP BY x
SELECT x FROM VALUES (1) AS t(x) GROUP BY 2
SELECT x FROM VALUES (1) AS t(x) WHERE sum(x) > 1
SELECT a, b, sum(x) AS s, count(a) AS n, grouping(a) AS ga, grouping_id() AS id, grouping_id(a, b) AS id2 FROM VALUES ('p', 1, 1), (NULL, 1, 2) AS t(a, b, x) GROUP BY ROLLUP(a, b)
SELECT a, b, c, count(*) AS n FROM VALUES (1, 2, 3) AS t(a, b, c) GROUP BY a, CUBE((b, c)), GROUPING SETS ((b), ())
SELECT upper(a) AS u, count(*) AS n FROM VALUES ('a'), ('A') AS t(a) GROUP BY GROUPING SETS ((upper(a)), (), ())
SELECT a, b, grouping_id() AS id FROM VALUES (1, 2) AS t(a, b) GROUP BY b, a GROUPING SETS ((a), (b))
SELECT a, count(*) AS n FROM VALUES (1) AS t(a) WHERE a > 1 GROUP BY a WITH ROLLUP
SELECT count(*) AS n FROM VALUES (0.0D), (-0.0D), (double('NaN')), (double('NaN')) AS t(x) GROUP BY x
SELECT transform(array(1), e -> e + g + sum(x)) AS a FROM VALUES (1, 2) AS t(g, x) GROUP BY g

-- Order
SELECT x FROM VALUES (2), (NULL), (1) AS t(x) ORDER BY x
SELECT x FROM VALUES (2), (NULL), (1) AS t(x) ORDER BY x DESC
SELECT -x AS x FROM VALUES (2), (1) AS t(x) ORDER BY x
SELECT -x AS x FROM VALUES (2), (1) AS t(x) ORDER BY x + 1
SELECT -x AS x FROM VALUES (2), (1) AS t(x) ORDER BY t.x
SELECT x FROM VALUES (1, 9), (2, 8) AS t(x, y) ORDER BY y
SELECT x, y FROM VALUES (1, 9), (1, 8), (0, 7) AS t(x, y) ORDER BY ALL DESC
SELECT g FROM VALUES ('a', 1), ('b', 5), ('a', 2) AS t(g, x) GROUP BY g ORDER BY sum(x) DESC
SELECT a, a + b AS k FROM VALUES (1, 9), (2, 1) AS t(a, b) GROUP BY a, a + b ORDER BY a + b
SELECT DISTINCT x % 2 AS p FROM VALUES (1), (2), (3) AS t(x) ORDER BY p DESC
SELECT DISTINCT t.x FROM VALUES (1), (2), (1) AS t(x) ORDER BY t.x DESC
SELECT DISTINCT x FROM VALUES (1, 2) AS t(x, y) ORDER BY y
SELECT s FROM VALUES (struct(1, NULL), 0), (struct(1, 2), 0), (NULL, 0) AS t(s, z) ORDER BY 1
SELECT * FROM (SELECT id FROM range(10) ORDER BY id DESC LIMIT 1 + 2 OFFSET 1) WHERE id < 8
SELECT id FROM range(3) DISTRIBUTE BY id SORT BY id LIMIT ALL
SELECT id FROM range(3) LIMIT -1
SELECT * FROM range(10, 0, -4)

-- Joins
SELECT * FROM VALUES ('l', 1), ('m', 2) AS l(a, k) JOIN VALUES ('r', 1L) AS r(b, K) USING (k)
SELECT *, l.k AS lk, r.k AS rk FROM VALUES ('l', 1), ('m', 2) AS l(a, k) FULL JOIN VALUES ('r', 1), ('s', 3) AS r(b, k) USING (k)
SELECT k, l.*, r.* FROM VALUES ('l', 1) AS l(a, k) RIGHT JOIN VALUES ('r', 1), ('s', 3) AS r(b, k) USING (k)
SELECT * FROM VALUES ('l', 1) AS l(a, k) NATURAL LEFT JOIN VALUES (2, 'r') AS r(k, b) JOIN VALUES (1) AS u(k) USING (k)
SELECT * FROM VALUES ('l', 1), ('m', NULL) AS l(a, k) ANTI JOIN VALUES (1), (NULL) AS r(k) USING (k)
SELECT * FROM VALUES (1), (2) AS l(x) LEFT JOIN VALUES (1, 5), (2, 6) AS r(y, z) ON x = y AND z > 5 AND x > 0 WHERE z IS NULL
SELECT * FROM VALUES (1), (2) AS l(x) LEFT JOIN VALUES (1), (2) AS r(y) ON x = y AND x > 1
SELECT * FROM VALUES (1), (2) AS l(x) LEFT ANTI JOIN VALUES (1), (2) AS r(y) ON x = y AND x > 1
SELECT * FROM VALUES (1), (2) AS l(x) FULL JOIN VALUES (1), (2) AS r(y) ON x < y WHERE x IS NOT NULL
SELECT * FROM VALUES (1), (NULL) AS l(x) JOIN VALUES ('1'), (NULL) AS r(y) ON x <=> y
SELECT * FROM VALUES (1), (2) AS a(x), VALUES (5), (6) AS b(y), VALUES (1, 6) AS c(p, q) WHERE x = p AND y = q
SELECT * FROM VALUES (1), (2) AS a(x), VALUES (1, 5), (2, 7) AS b(y, z) WHERE (x = y AND z = 5) OR (x = y AND z = 6)
SELECT * FROM VALUES (1) AS a(x) LEFT JOIN ((SELECT 1 AS y) AS b JOIN VALUES (2) AS c(z) ON y = z) ON x = y
SELECT * FROM VALUES (1), (2) AS a(x), VALUES (1) AS b(y) RIGHT JOIN VALUES (1), (3) AS c(z) ON y = z
SELECT * FROM VALUES (1), (2) AS l(x) LEFT JOIN VALUES (1), (2) AS r(y) ON x = y AND y IN (SELECT 2)
SELECT * FROM VALUES (1), (2) AS l(x), LATERAL (SELECT x + 1 AS y)
SELECT * FROM VALUES (1), (2) AS l(x) LEFT JOIN LATERAL (SELECT y FROM VALUES (1, 7), (1, 8) AS r(k, y) WHERE k = x ORDER BY y DESC LIMIT 1)
SELECT x FROM VALUES (0), (2) AS t(x) WHERE x <> 0 AND 10 / x > 1
SELECT x FROM VALUES ('a'), ('12') AS t(x) WHERE x RLIKE '^[0-9]+$' AND CAST(x AS INT) > 1
SELECT id FROM (SELECT id, 1 / id AS unused FROM range(2))

-- Subqueries
SELECT x, (SELECT count(*) FROM VALUES (1) AS u(y) WHERE y = x) AS n, EXISTS (SELECT * FROM VALUES (1) AS u(y) WHERE y = x) AS e, x IN (SELECT y FROM VALUES (1L) AS u(y)) AS i FROM VALUES (1), (2) AS t(x)
SELECT (SELECT y FROM VALUES (1), (2) AS u(y)) AS v
SELECT (SELECT 1, 2) AS v
SELECT x FROM VALUES (1), (NULL) AS t(x) WHERE x NOT IN (SELECT y FROM VALUES (1) AS u(y) WHERE y > 1)
SELECT * FROM VALUES (1, 2), (1, NULL), (3, NULL), (3, 4) AS t(a, b) WHERE (a, b) NOT IN (SELECT 1, 2)
SELECT * FROM VALUES (1, 2), (1, NULL) AS t(a, b) WHERE (a, b) IN (SELECT * FROM VALUES (1, 2), (1, NULL))
SELECT x FROM VALUES (1), (2), (3) AS t(x) WHERE x = 3 OR NOT EXISTS (SELECT 1 FROM VALUES (2), (3) AS u(y) WHERE y = x)
SELECT g, (SELECT max(y) FROM VALUES (1, 5) AS u(k, y)) AS m, sum((SELECT 2)) AS s FROM VALUES (1), (1), (2) AS t(g) GROUP BY g
SELECT ((SELECT 1) + 1) AS a, ((SELECT 1) UNION (SELECT 1)) AS b

-- Set operations and CTEs
SELECT 1 AS a, NULL AS b UNION ALL SELECT 2.5, 'x' UNION ALL SELECT 3L, NULL
SELECT 1 AS a UNION ALL SELECT 1 UNION SELECT 2 INTERSECT SELECT 3
SELECT * FROM VALUES (1), (1), (NULL) AS t(x) INTERSECT ALL SELECT * FROM VALUES (1), (1), (1), (NULL)
SELECT * FROM VALUES (1), (1), (2), (NULL) AS t(x) MINUS SELECT NULL EXCEPT SELECT 2
(SELECT id FROM range(5) ORDER BY id DESC LIMIT 1) UNION ALL SELECT 7 ORDER BY id DESC
SELECT count(*) AS n FROM (SELECT 'a' AS s, 1 AS x UNION ALL SELECT 'b', 2)
SELECT 1 UNION SELECT 1, 2
SELECT 1 UNION SELECT DATE'2024-01-01'
WITH a(x) AS (SELECT 1), b AS (WITH a AS (SELECT x + 1 AS x FROM a) SELECT * FROM a) SELECT * FROM a, b AS c
WITH r AS (SELECT id, uuid() AS u FROM range(3)) SELECT count(*) AS n FROM r JOIN r AS s USING (u)
WITH a AS (SELECT 1 AS x), A AS (SELECT 2 AS x) TABLE a
WITH RECURSIVE r(n, p) AS (SELECT 1, 'a' UNION ALL SELECT n + 1, p || n FROM r WHERE n < 3) SELECT * FROM r
WITH RECURSIVE e AS (SELECT * FROM VALUES (1, NULL), (2, 1), (3, 2), (4, 1) AS t(id, boss)), r AS (SELECT id, 0 AS depth FROM e WHERE boss IS NULL UNION ALL SELECT e.id, depth + 1 FROM e JOIN r ON e.boss = r.id) SELECT * FROM r
WITH RECURSIVE r(n) MAX RECURSION LEVEL 3 AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) AS n FROM r

-- PIVOT and UNPIVOT
SELECT * FROM VALUES ('a', 1, 5), ('a', 2, 6), ('b', 1, 7), ('b', NULL, 8) AS t(g, q, x) PIVOT (sum(x) AS s, count(x) FOR q IN (1, '2' AS two, NULL))
SELECT * FROM VALUES ('a', 1, 'p', 'v') AS t(g, q, r, x) PIVOT (max(x) FOR (q, r) IN ((1, 'p'), (2, 'p') AS other))
SELECT * FROM VALUES (1, 5) AS t(q, x) PIVOT (coalesce(sum(x), 0) FOR q IN (1, 2))
SELECT * FROM VALUES (1, 'v') AS t(q, x) PIVOT (collect_list(x) AS l, count(*) AS n FOR q IN (1, 2))
SELECT * FROM VALUES ('a', 1, NULL), ('b', 2, 3.5) AS t(g, x, y) UNPIVOT (v FOR k IN (x, y AS why))
SELECT u.* FROM VALUES ('a', 1, 2, NULL, NULL) AS t(g, a, b, c, d) UNPIVOT INCLUDE NULLS ((p, q) FOR k IN ((a, b), (c, d) AS second)) AS u
SELECT * FROM (SELECT x, EXISTS (SELECT 1 FROM VALUES (1) AS u(y) WHERE y = x) AS e FROM VALUES (1), (2) AS t(x)) WHERE e
SELECT x FROM VALUES (1), (2), (3) AS t(x) WHERE x IN (SELECT max(y) FROM VALUES (1, 1), (2, 5) AS u(k, y) WHERE k = x) OR x > (SELECT avg(y) FROM VALUES (2), (3) AS v(y))
SELECT x FROM VALUES (1), (2) AS t(x) WHERE EXISTS (SELECT count(*) FROM VALUES (1) AS u(y) WHERE y = x)
SELECT g, count(*) AS n FROM VALUES (1), (1), (2) AS t(g) GROUP BY g HAVING g IN (SELECT 1) ORDER BY count(*), 1
SELECT DISTINCT g, count(*) AS n FROM VALUES (1), (1), (2) AS t(g) GROUP BY g ORDER BY n
SELECT CASE WHEN x > 1 THEN 'big' ELSE 'small' END AS size, count(*) AS n FROM VALUES (1), (2), (3) AS t(x) GROUP BY CASE WHEN x > 1 THEN 'big' ELSE 'small' END ORDER BY CASE WHEN size = 'big' THEN 1 ELSE 0 END
SELECT a || b || 'c' AS v FROM VALUES ('a', 'b') AS t(a, b) GROUP BY a || b
SELECT a, sum(x) AS s FROM VALUES ('a', 1), ('b', 2) AS t(a, x) GROUP BY ROLLUP(a) ORDER BY grouping(a) DESC, a
SELECT coalesce(a, 'all') AS a, sum(x) AS s FROM VALUES ('a', 1) AS t(a, x) GROUP BY CUBE(a)
SELECT x + 1 AS y FROM VALUES (1) AS t(x) WHERE y > 1
SELECT current_date = current_date() AS a, current_date AS b FROM VALUES (DATE'2020-01-01') AS t(current_date)
SELECT '1' AS a UNION ALL SELECT 2
SELECT named_struct('a', 1) AS s UNION ALL SELECT named_struct('A', 2.5)
SELECT count(*) AS n FROM VALUES (1), (2) AS t(x) JOIN VALUES (1), (2) AS u(y)
SELECT x FROM VALUES (1), (2) AS t(x) LIMIT 0
SELECT -x AS v, x - -1 AS w, +x AS p, -(x) * -2 AS q, ~x AS r, ! (x > 0) AS s FROM VALUES (1) AS t(x)
SELECT year(d), substr(s, 1, 2), trim(s), date_add(d, 1), nvl(s, 'x'), if(x > 0, 1, 2), x IN (1, 2), s LIKE 'a%', x BETWEEN 1 AND 2, array(x)[0], CAST(1 AS STRING), DATE'2024-01-31', 1.0D, true, x % 2, x div 2 FROM VALUES (DATE'2024-01-31', 'abc', 1) AS t(d, s, x)
