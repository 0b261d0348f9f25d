GIVEN a, b, x = array(3, 1, 3, 2), array(2, 5), 3 ; array(1, NULL, 2, NULL), array(NULL, 7), 1 ; array(), array(1), 9 ; NULL, array(1), 1 ; array(4), NULL, NULL ; array(NULL, 1), array(), 0 ; array(1, 2, 3), array(9, 8, 7, 6), -2
  size(a)
  array_size(a)
  cardinality(a)
  get(a, x)
  array_append(a, x)
  array_prepend(a, x)
  array_compact(a)
  array_contains(a, x)
  array_contains(a, 1.0)
  array_position(a, x)
  array_remove(a, x)
  array_distinct(a)
  array_union(a, b)
  array_intersect(a, b)
  array_except(a, b)
  arrays_overlap(a, b)
  array_join(a, '-')
  array_join(a, '-', '?')
  array_join(a, CAST(x AS STRING))
  array_max(a)
  array_min(a)
  array_repeat(b, x)
  arrays_zip(a, b)
  arrays_zip(a, array(1))
  flatten(array(a, b))
  slice(a, 2, 2)
  slice(a, -2, 5)
  slice(a, -4, 2)
  slice(a, 1, 0)
  sort_array(a)
  sort_array(a, false)
  array_sort(a)
  sort_array(array(a, b, array(NULL)))
  array_max(array(a, b))
  array_sort(array(struct(x, 1), struct(2 AS x, 1)))
  sort_array(shuffle(a))
  array(x, 1.5, NULL)
  transform(a, e -> e + x)
  transform(a, (e, i) -> i)
  transform(a, e -> transform(a, f -> e * f))
  transform(a, x -> x * 1.5)
  filter(a, e -> e > 1)
  filter(a, (e, i) -> i % 2 = 0)
  exists(a, e -> e > 2)
  forall(a, e -> e < 3)
  aggregate(a, 0, (s, e) -> s + e)
  aggregate(a, '', (s, e) -> concat(s, coalesce(e, 0)), s -> length(s))
  reduce(a, named_struct('n', 0, 's', 0D), (t, e) -> named_struct('n', t.n + 1, 's', t.s + e), t -> t.s * t.n)
  zip_with(a, b, (p, q) -> coalesce(p, 0) + q)
  array_sort(array_compact(a), (p, q) -> CASE WHEN p > q THEN -1 WHEN p < q THEN 1 ELSE 0 END)
GIVEN a, x = array(1, 2, 3), 1 ; array(1, 2, 3), 3 ; array(1, 2, 3), 5 ; array(1, 2, 3), 0 ; array(1, 2, 3), -1 ; array(1, 2, 3), -4 ; array(1, 2, 3), -6 ; NULL, 0 ; array(1), NULL
  a[x]
  element_at(a, x)
  try_element_at(a, x)
  array_insert(a, x, 9)
  slice(a, x, 2)
GIVEN a, b = 1, 4 ; 4, 1 ; 2, 2 ; NULL, 1
  sequence(a, b)
  sequence(a, b, 2)
  sequence(a, 3L, -1)
GIVEN
  array()
  array('1', 2)
  array(DATE'2024-01-01', TIMESTAMP'2024-01-01 10:00:00')
  sequence(DATE'2024-01-31', DATE'2024-05-01', INTERVAL 1 MONTH)
  sequence(DATE'2024-03-02', DATE'2024-02-28')
  sequence(DATE'2024-01-01', DATE'2024-01-20', INTERVAL 1 WEEK)
  sequence(DATE'2024-01-01', DATE'2024-01-01', INTERVAL 1 YEAR)
  sequence(TIMESTAMP'2024-01-01 10:00:00', TIMESTAMP'2024-01-01 11:10:00', INTERVAL 30 MINUTES)
  array(named_struct('a', 1), named_struct('a', 2)).a
  array_distinct(array(double('NaN'), double('NaN'), 1D))
  sort_array(array('b', 'B', 'é', ''))
  struct(1, 'a' AS b, unused)
  named_struct('a', 1, 'b', array(2)).B[0]
  named_struct('a', 1)['a']
  (1, 'a') = (1, 'a')
  struct(1 AS a) = struct(1 AS b)
  (unused, 2) IN ((0, 2), (3, 4))
ZONE America/New_York
GIVEN
  sequence(TIMESTAMP'2024-03-09 12:00:00', TIMESTAMP'2024-03-11 12:00:00', INTERVAL 1 DAY)
  sequence(TIMESTAMP'2024-03-10 00:00:00', TIMESTAMP'2024-03-10 04:00:00', INTERVAL 1 HOUR)
ZONE UTC
GIVEN m, k = map('a', 1, 'b', NULL), 'a' ; map('c', 3), 'z' ; map(), NULL ; NULL, 'a'
  m[k]
  m.a
  element_at(m, k)
  try_element_at(m, 'c')
  size(m)
  map_keys(m)
  map_values(m)
  map_entries(m)
  map_contains_key(m, k)
  map_concat(m, map('z', 1.5))
  map_from_entries(map_entries(m))
  map_from_arrays(map_keys(m), map_keys(m))
  map_filter(m, (key, v) -> v > 1)
  transform_keys(m, (key, v) -> upper(key))
  transform_values(m, (key, v) -> concat(key, v))
  map_zip_with(m, map('a', 5, 'y', 6), (key, p, q) -> coalesce(p, 0) + q)
GIVEN s = 'a:1,b:2' ; 'a,b:,c:1:2' ; '' ; NULL
  str_to_map(s)
  str_to_map(s, ';', '[:,]')
GIVEN
  map()
  map(1, 'a', 2L, NULL)[2]
  map(1, 'a')[1.0]
  map('a', 1, 'a', 2)
  map(NULL, 1)
  map_concat(map(1, 1), map(1, 2))
  map_from_arrays(array(1), array(1, 2))

SELECT explode(map('a', 1, 'b', NULL))
SELECT posexplode(map('a', 1)) AS (p, k, v)
SELECT i, explode_outer(a) FROM VALUES (1, array(5, NULL)), (2, array()), (3, NULL) AS t(i, a)
SELECT i, posexplode_outer(a) FROM VALUES (1, array(5)), (2, array()) AS t(i, a)
SELECT inline(array(named_struct('a', 1, 'b', 'x'), NULL))
SELECT i, inline_outer(a) FROM VALUES (1, array(struct(1, 2))), (2, NULL) AS t(i, a)
SELECT stack(2, 1, 'a', 2)
SELECT i, stack(2, 'x', x, 'y', y) AS (k, v) FROM VALUES (1, 2, 3) AS t(i, x, y)
SELECT explode(array(1, 2)) AS a, explode(array('x', 'y')) AS b
SELECT g, explode(sort_array(collect_list(x))) AS v FROM VALUES (1, 2), (1, 3) AS t(g, x) GROUP BY g
SELECT * FROM explode(array(1, 2))
SELECT * FROM posexplode(array('a')) AS t(p, v)
SELECT * FROM VALUES (1, array(1, 2)), (2, array()) AS t(i, a), LATERAL explode(a) AS e(v)
SELECT i, v FROM VALUES (1, array(1, 2)), (2, array()) AS t(i, a) LEFT JOIN LATERAL explode(a) AS e(v) ON true
SELECT i, v FROM VALUES (1, array(1, 2)), (2, array(1)) AS t(i, a) LEFT JOIN LATERAL explode(a) AS e(v) ON v > 1
SELECT e.*, f.col FROM VALUES (array(array(1), array(2, 3))) AS t(a) LATERAL VIEW posexplode(a) e LATERAL VIEW explode(e.col) f
SELECT k, v FROM VALUES (map('a', 1)) AS t(m) LATERAL VIEW explode(m) AS k, v WHERE v = 1
SELECT explode(array(1)) + 1 AS v
SELECT explode(1) AS v
SELECT array_contains(array('1', '2'), '1') AS a, array_position(array(1L), 1) AS b, array_contains(array(struct(1, 2)), struct(1, 2)) AS c, array_contains(array(array(1)), array(1)) AS d
SELECT element_at(array(1, 2), -1) AS a, element_at(map(1, 'a'), 2) AS b, size(NULL) AS c, array_min(array()) AS d, flatten(array(array())) AS e
SELECT transform(split('1,2', ','), x -> CAST(x AS INT) * 2) AS a, filter(array('1', 'x'), x -> try_cast(x AS INT) IS NOT NULL) AS b, aggregate(array(1.5, 2.5), 0D, (a, x) -> a + x) AS c
SELECT aggregate(array(1, 2), CAST(array() AS ARRAY<INT>), (a, x) -> array_prepend(a, x)) AS a, aggregate(array(1.5, 2.25), CAST(0 AS DECIMAL(10,2)), (a, x) -> CAST(a + x AS DECIMAL(10,2))) AS b
SELECT array_sort(array('bb', 'a', NULL, 'cc'), (l, r) -> coalesce(length(r), 0) - coalesce(length(l), 0)) AS a
SELECT transform(array(1, 2), x -> filter(array(1, 2, 3), y -> y > x)) AS a, transform(array(map('k', 1)), m -> transform_values(m, (k, v) -> v + size(m))) AS b
SELECT array_join(array(1.50, NULL), ',') AS a, array_join(array(DATE'2024-01-31'), '') AS b, array_repeat(NULL, 2) AS c, sequence(1Y, 3Y) AS d
SELECT IF(size(a) > 1, a[1], -1) AS v, CASE WHEN size(a) > 0 THEN element_at(a, 1) END AS w FROM VALUES (array()), (array(4, 5)) AS t(a)
SELECT a FROM VALUES (array(1)), (array(4, 5)) AS t(a) WHERE size(a) > 1 AND a[1] = 5
SELECT explode(sequence(1, n)) AS v, n FROM VALUES (2), (1) AS t(n) ORDER BY v DESC, n
SELECT explode(array(1, 1, 2)) AS v, v * 2 AS w
SELECT DISTINCT explode(array(1, 1, 2)) AS v
SELECT explode(array(named_struct('a', 1))) AS s
