-- Grouping sets: keys that no set holds, and keys spelt in two ways.
SELECT a, b, sum(c) s, grouping_id() g FROM VALUES (1, 2, 3), (1, 5, 6) t(a, b, c) GROUP BY a, b GROUPING SETS (b, ())
SELECT a, count(*) n, grouping__id FROM VALUES (1), (2) t(a) GROUP BY a GROUPING SETS (())
SELECT a * b p, count(*) n FROM VALUES (1, 2), (2, 1), (3, 3) t(a, b) GROUP BY GROUPING SETS (a * b, b * a)
SELECT 1 + (b + a) s, b > a d FROM VALUES (1, 2), (2, 1) t(a, b) GROUP BY a + b + 1, a < b HAVING 1 + (a + b) > 0
SELECT b - a d FROM VALUES (1, 2) t(a, b) GROUP BY a - b
-- A column or an alias comes before the keyword ALL.
SELECT count(*) n FROM VALUES (1), (1), (2) t(all) GROUP BY all
SELECT a % 2 AS all, count(*) n FROM VALUES (1), (3), (2) t(a) GROUP BY all
SELECT a AS all, b FROM VALUES (1, 2) t(a, b) GROUP BY all
SELECT a + 1 FROM VALUES (1), (1) t(a) GROUP BY `(a + 1)`
SELECT * FROM VALUES (1, 2) t(a, b) GROUP BY 1, 2
-- Columns and aliases of one name.
SELECT sum(a) AS b, b FROM VALUES (1, 2) t(a, b)
SELECT s.x, x + 1 y FROM VALUES (named_struct('x', 4)) t(s)
SELECT 0 AS s, n FROM VALUES (named_struct('x', 2), 1), (named_struct('x', 1), 2) t(s, n) ORDER BY s.x
SELECT 0 AS s, n FROM VALUES (array(2), 1), (array(1), 2) t(s, n) ORDER BY s[0]
SELECT named_struct('x', n) AS s FROM VALUES ('a', 1), ('b', 2) t(s, n) GROUP BY s, n HAVING s.x > 1
SELECT b, 8 AS a, 9 AS a FROM VALUES (2, 'x'), (1, 'y') t(a, b) ORDER BY a
SELECT 'a', 'a' FROM VALUES (1) t(a) GROUP BY ALL ORDER BY a
SELECT a, count(*) n FROM VALUES (1), (1), (2) t(a) GROUP BY a HAVING count(*) - 1
-- ORDER BY reaches the groups only if nothing stands between.
SELECT a FROM VALUES (1, 9), (2, 3) t(a, b) GROUP BY a ORDER BY sum(b)
SELECT a, sum(b) s FROM VALUES (1, 9), (2, 3) t(a, b) GROUP BY a HAVING sum(b) > 0 ORDER BY min(b)
SELECT a FROM VALUES (1, 9), (2, 3) t(a, b) GROUP BY a HAVING sum(b) > 0 ORDER BY sum(b)
SELECT sum(b) s FROM VALUES (1, 9), (2, 3) t(a, b) GROUP BY a + 1 HAVING a + 1 > 0 ORDER BY a + 1
SELECT sum(b) s FROM VALUES (1, 9), (2, 3) t(a, b) GROUP BY a HAVING a > 0 ORDER BY a + 1
SELECT a FROM VALUES (1) t(a) GROUP BY ROLLUP (a, ())
SELECT a, rank() OVER (ORDER BY a) r FROM VALUES (1, 9) t(a, b) GROUP BY a ORDER BY sum(b)
SELECT a FROM VALUES (1) t(a) ORDER BY a IN (SELECT 1)
SELECT a FROM VALUES (1) t(a) ORDER BY (SELECT max(b) FROM VALUES (1) u(b) WHERE b = a)
-- Subqueries.
SELECT a FROM VALUES (1, 9), (2, 3) t(a, b) GROUP BY a HAVING EXISTS (SELECT 1 FROM VALUES (5) u(c) WHERE c < min(t.b))
SELECT a FROM VALUES (1, 9) t(a, b) GROUP BY a HAVING EXISTS (SELECT c FROM VALUES (5) u(c) GROUP BY c HAVING min(c + a) > 0)
SELECT (SELECT count(*) FROM VALUES (1) u(b) WHERE b = a GROUP BY a) n FROM VALUES (1) t(a)
SELECT a, a IN (SELECT * FROM VALUES (1), (NULL)) i, a NOT IN (SELECT * FROM VALUES (1), (NULL)) o, NOT (a IN (SELECT * FROM VALUES (1), (NULL)) OR a = 3) n FROM VALUES (1), (2), (NULL) t(a)
SELECT a, (SELECT x FROM VALUES (3), (1), (2) u(x) WHERE a < 2 ORDER BY x LIMIT 1) x FROM VALUES (1), (2) t(a)
SELECT a, (SELECT x FROM VALUES (3), (1), (2) u(x) WHERE x % 2 = a ORDER BY x DESC LIMIT 1) x FROM VALUES (0), (1), (2) t(a)
SELECT s.* FROM VALUES (1, 2) t(a, b), LATERAL (SELECT t.*, coalesce(t.*) c) s
WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT (SELECT max(n) FROM r)) SELECT * FROM r LIMIT 2
-- Joins.
SELECT * FROM VALUES (1, 2) t(a, b) JOIN VALUES (3, 4) u(a, c) ON b < c NATURAL JOIN VALUES (1, 5) v(a, d)
SELECT * FROM VALUES (1) t(a) JOIN LATERAL (SELECT a) s USING (a)
SELECT * FROM VALUES (1), (2) t(a), LATERAL (SELECT a + rand() r)
SELECT a, r < 1 small FROM (SELECT 1 a), LATERAL (SELECT rand() r)
SELECT * FROM VALUES (1) t(a) JOIN VALUES (1) u(b) ON rand() < 2
SELECT * FROM VALUES (1) t(a) JOIN VALUES (1) u(b) ON EXISTS (SELECT 1 FROM VALUES (1) v(c) WHERE c = a AND c = b)
SELECT sum(rand()) FROM VALUES (1) t(a)
-- Stars and tables.
SELECT 2 IN (*) found FROM VALUES (1, 2), (3, 4) t(a, b)
SELECT * EXCEPT (a, a) FROM VALUES (1, 2) t(a, b)
SELECT * EXCEPT (s, s.x) FROM VALUES (named_struct('x', 1, 'y', 2), 2) t(s, b)
SELECT * FROM range(0.5, 3.9D)
-- Frames.
GIVEN i, f, m = 1, 0F, 1.0 ; 2, 1.1F, 2.0 ; 3, 2.2F, 2.6 ; 4, 7F, 9.0
  count(*) OVER (ORDER BY f RANGE BETWEEN CURRENT ROW AND 1.1 FOLLOWING)
  count(*) OVER (ORDER BY f RANGE BETWEEN 'inf' PRECEDING AND CURRENT ROW)
  count(*) OVER (ORDER BY m RANGE BETWEEN 0.55 PRECEDING AND 0.95 FOLLOWING)
  count(*) OVER (ORDER BY i RANGE BETWEEN -1 PRECEDING AND 2 FOLLOWING)
  count(*) OVER (ORDER BY i RANGE BETWEEN 1 FOLLOWING AND CURRENT ROW)
  count(*) OVER (ORDER BY i RANGE BETWEEN 1 FOLLOWING AND 1 PRECEDING)
  count(*) OVER (ORDER BY i ROWS BETWEEN 1 FOLLOWING AND CURRENT ROW)
  count(*) OVER (ORDER BY i ROWS BETWEEN CURRENT ROW AND 1 PRECEDING)
  count(*) OVER (ORDER BY i ROWS BETWEEN 0 FOLLOWING AND 0 PRECEDING)
  count(*) OVER (ORDER BY i ROWS BETWEEN 1 PRECEDING AND 2 PRECEDING)
  count(*) OVER (ORDER BY i ROWS 3000000000 PRECEDING)
  count(*) OVER (ORDER BY make_dt_interval(i) RANGE INTERVAL 24 HOURS PRECEDING)
  count(*) OVER (ORDER BY DATE '2024-01-01' + i RANGE INTERVAL 24 HOURS PRECEDING)
  median(i) OVER (ORDER BY i)
  listagg(i) WITHIN GROUP (ORDER BY i) OVER (ORDER BY i)
SELECT DISTINCT percentile_disc(0.55) WITHIN GROUP (ORDER BY id) OVER () a, percentile_disc(0.07) WITHIN GROUP (ORDER BY id) OVER () b, percentile_disc(0.5) WITHIN GROUP (ORDER BY id) OVER () c FROM range(100)
