GIVEN i, g, x, d, ts = 1, 'a', 10, DATE'2024-01-01', TIMESTAMP'2024-01-01 10:00:00' ; 2, 'a', NULL, DATE'2024-01-02', TIMESTAMP'2024-01-01 10:20:00' ; 3, 'a', 10, DATE'2024-01-09', TIMESTAMP'2024-01-01 11:00:00' ; 4, 'b', 5, NULL, NULL ; 5, NULL, 7, DATE'2024-02-01', TIMESTAMP'2024-01-02 10:00:00'
  row_number() OVER (PARTITION BY g ORDER BY i DESC)
  rank() OVER (ORDER BY x)
  dense_rank() OVER (ORDER BY x DESC)
  rank() OVER (ORDER BY x DESC NULLS FIRST)
  rank() OVER (ORDER BY struct(x, g))
  percent_rank() OVER (PARTITION BY g ORDER BY x)
  cume_dist() OVER (ORDER BY x)
  ntile(3) OVER (ORDER BY i)
  lag(x) OVER (ORDER BY i)
  lag(x, 2, -1) OVER (ORDER BY i)
  lag(x, -1) OVER (ORDER BY i)
  lag(x, 0) OVER (ORDER BY i)
  lag(x, 1, i) OVER (ORDER BY i)
  lag(x) IGNORE NULLS OVER (ORDER BY i)
  lead(x, 1, 0) IGNORE NULLS OVER (ORDER BY i)
  lead(d, 1, '9999-12-31') OVER (PARTITION BY g ORDER BY i)
  nth_value(x, 2) OVER (ORDER BY i)
  nth_value(x, 2) IGNORE NULLS OVER (ORDER BY i ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
  sum(x) OVER ()
  sum(x) OVER (PARTITION BY g)
  sum(i) OVER (ORDER BY x)
  sum(i) OVER (PARTITION BY 1)
  sum(x) OVER (ORDER BY i ROWS 1 PRECEDING)
  avg(x) OVER (ORDER BY i ROWS BETWEEN 2 PRECEDING AND 1 PRECEDING)
  count(*) OVER (ORDER BY i ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)
  sum(i) OVER (ORDER BY x RANGE BETWEEN 3 PRECEDING AND CURRENT ROW)
  sum(i) OVER (ORDER BY x DESC RANGE BETWEEN CURRENT ROW AND 2 FOLLOWING)
  sum(i) OVER (ORDER BY d RANGE BETWEEN 7 PRECEDING AND CURRENT ROW)
  sum(i) OVER (ORDER BY d RANGE BETWEEN INTERVAL 1 MONTH PRECEDING AND CURRENT ROW)
  sum(i) OVER (ORDER BY ts RANGE BETWEEN INTERVAL 40 MINUTES PRECEDING AND CURRENT ROW)
  sum(i) OVER (ORDER BY x / 4 RANGE BETWEEN 0.5 PRECEDING AND 0.5 FOLLOWING)
  x - lag(x) OVER (ORDER BY i) + sum(x) OVER ()
  last(x) OVER (ORDER BY i ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)

SELECT i, sum(i) OVER w AS s, row_number() OVER w AS n FROM VALUES (1), (2) AS t(i) WINDOW w AS (ORDER BY i DESC)
SELECT g, sum(x) AS s, sum(sum(x)) OVER () AS total, rank() OVER (ORDER BY sum(x) DESC) AS r FROM VALUES ('a', 1), ('a', 2), ('b', 9) AS t(g, x) GROUP BY g
SELECT g, count(*) OVER () AS n FROM VALUES ('a', 1), ('a', 2), ('b', 9) AS t(g, x) GROUP BY g HAVING count(*) > 1
SELECT g, x FROM VALUES ('a', 1), ('a', 2), ('b', 9) AS t(g, x) QUALIFY row_number() OVER (PARTITION BY g ORDER BY x DESC) = 1
SELECT g, x, rank() OVER (ORDER BY x) AS r FROM VALUES ('a', 1), ('a', 2), ('b', 9) AS t(g, x) QUALIFY r > 1 AND g = 'a'
SELECT g, sum(x) AS s FROM VALUES ('a', 1), ('a', 2), ('b', 9) AS t(g, x) GROUP BY g QUALIFY rank() OVER (ORDER BY g) = 1
SELECT explode(a) AS v, count(*) OVER () AS n FROM VALUES (array(1, 2)) AS t(a)
SELECT DISTINCT g, max(x) OVER (PARTITION BY g) AS m FROM VALUES ('a', 1), ('a', 2) AS t(g, x)
SELECT row_number() OVER () AS n FROM VALUES (1) AS t(x)
SELECT x FROM VALUES (1) AS t(x) WHERE row_number() OVER (ORDER BY x) = 1
SELECT w.start AS s, w.end AS e, n FROM (SELECT window AS w, count(*) AS n FROM VALUES (TIMESTAMP'1969-12-31 23:59:00'), (TIMESTAMP'2024-01-31 10:05:00'), (NULL) AS t(ts) GROUP BY window(ts, '10 minutes', '5 minutes'))
SELECT window(ts, '1 day', '1 day', '6 hours'), count(*) AS n FROM VALUES (TIMESTAMP'2024-01-31 05:00:00'), (TIMESTAMP'2024-01-31 06:00:00') AS t(ts) GROUP BY 1
SELECT g, window_time(window) AS w FROM (SELECT g, window FROM VALUES ('a', TIMESTAMP'2024-01-31 05:00:00') AS t(g, ts) GROUP BY g, window(ts, '1 week'))
SELECT window(ts, '1 month') FROM VALUES (TIMESTAMP'2024-01-31 05:00:00') AS t(ts)
SELECT g, session_window.start AS s, session_window.end AS e, count(*) AS n FROM VALUES ('a', TIMESTAMP'2024-01-01 10:00:00'), ('a', TIMESTAMP'2024-01-01 10:04:00'), ('a', TIMESTAMP'2024-01-01 10:09:00'), ('a', TIMESTAMP'2024-01-01 10:15:00'), ('b', TIMESTAMP'2024-01-01 10:12:00'), ('b', NULL) AS t(g, ts) GROUP BY g, session_window(ts, '5 minutes')
SELECT window.start AS s, sum(x) AS n FROM VALUES (DATE'2024-01-31', 1) AS t(d, x) GROUP BY window(d, '7 days') ORDER BY window.start
SELECT i, sum(i) FILTER (WHERE i > 1) OVER (ORDER BY i) AS s FROM VALUES (1), (2) AS t(i)
SELECT i, sum(lag(i) OVER (ORDER BY i)) OVER (ORDER BY i) AS s FROM VALUES (1), (2), (3) AS t(i)
SELECT i, lag(i) OVER (ORDER BY i) AS p, i - p AS d FROM VALUES (1), (3) AS t(i)
SELECT row_number() OVER (ORDER BY 1) AS a, row_number() OVER (ORDER BY (SELECT NULL)) AS b, rank() OVER (ORDER BY NULL) AS c FROM VALUES (1), (3) AS t(i)
SELECT row_number() OVER (ORDER BY x), sum(x) OVER (PARTITION BY x), sum(x) OVER (ORDER BY x) FROM VALUES (1) AS t(x)
-- The first row of each partition, which DuckDB finds without sorting.
SELECT k, v FROM VALUES (1, NULL), (1, 5), (1, 7), (2, NULL), (NULL, 3), (NULL, NULL) AS t(k, v) QUALIFY row_number() OVER (PARTITION BY k ORDER BY v DESC) = 1
SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v) AS n FROM VALUES (1, NULL), (1, 5), (2, 4), (2, 6) AS t(k, v)) WHERE 1 = n AND k > 0
SELECT k, string(v) AS v, a FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v DESC) AS n FROM VALUES (0D, double('NaN'), array(1)), (-0D, 1D, NULL), (1D, NULL, NULL), (1D, -1D, array(NULL)) AS t(k, v, a)) WHERE n = 1
SELECT * FROM (SELECT k, row_number() OVER (PARTITION BY k ORDER BY v DESC) AS n, sum(v) OVER (PARTITION BY k) AS s FROM VALUES (1, 5), (1, 7) AS t(k, v)) WHERE n = 1
WITH r AS (SELECT v, row_number() OVER (ORDER BY v DESC) AS n FROM VALUES (5), (7) AS t(v)) SELECT v FROM r WHERE n = 1 UNION ALL SELECT v + n FROM r
SELECT v FROM (SELECT v, row_number() OVER (ORDER BY v DESC) AS n FROM VALUES (5), (7) AS t(v) WHERE v > 9) WHERE n = 1
SELECT x, (SELECT max(v) FROM (SELECT v, row_number() OVER (ORDER BY v DESC) AS n FROM VALUES (5), (7) AS t(v)) WHERE n = 1 AND v > x) AS v FROM VALUES (6), (8) AS u(x)
