a deleted maximum:
  tables: {orders: "shop STRING, amount INT"}
  given: INSERT INTO orders VALUES ('a', 5), ('a', 9), ('b', 1), (NULL, 2)
  view: SELECT shop, max(amount) AS top, count(*) AS n FROM orders GROUP BY shop
  steps:
    - sql: DELETE FROM orders WHERE amount = 9
      rows: [[a, 5, 1], [b, 1, 1], [null, 2, 1]]
      added: 1
      removed: 1
    - sql: DELETE FROM orders WHERE shop = 'b'; INSERT INTO orders VALUES (NULL, 7)
      rows: [[a, 5, 1], [null, 7, 2]]

a change that no group shows:
  tables: {orders: "shop STRING, amount INT"}
  given: INSERT INTO orders VALUES ('a', 5), ('a', 9)
  view: SELECT shop, max(amount) AS top FROM orders GROUP BY shop
  steps:
    - {sql: "INSERT INTO orders VALUES ('a', 7)", outcome: unchanged, added: 0, removed: 0}
    - {sql: DELETE FROM orders WHERE amount = 9, rows: [[a, 7]]}

a total of no rows:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (NULL)
  view: SELECT count(*) AS n, sum(x) AS total, avg(x) AS mean FROM t
  steps:
    - {sql: DELETE FROM t WHERE x = 1, rows: [[1, null, null]]}
    - {sql: DELETE FROM t, rows: [[0, null, null]]}
    - {sql: "INSERT INTO t VALUES (2), (3)", rows: [[2, 5, 2.5]]}

a maximum of everything is sought among all rows only when it is deleted:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (2), (3)
  view: SELECT max(x) AS top FROM t
  steps:
    - {sql: INSERT INTO t VALUES (4), rows: [[4]]}
    - {sql: DELETE FROM t WHERE x = 4, strategy: partial, rows: [[3]]}

a huge double leaves no trace:
  tables: {t: "k INT, x DOUBLE"}
  given: INSERT INTO t VALUES (1, 0.1), (1, 1e20), (2, 0.1), (2, 0.2)
  view: SELECT k, sum(x) AS total FROM t GROUP BY k
  steps:
    - {sql: DELETE FROM t WHERE x > 0.1, rows: [[1, 0.1], [2, 0.1]]}
    - {sql: "INSERT INTO t VALUES (1, double('NaN')), (2, double('inf'))"}
    - {sql: DELETE FROM t WHERE x > 1, rows: [[1, 0.1], [2, 0.1]]}

nor does it in a large group:
  tables: {t: "id BIGINT, x DOUBLE"}
  given: INSERT INTO t SELECT id, 0.25 FROM range(3000)
  view: SELECT sum(x) AS total FROM t
  steps:
    - {sql: DELETE FROM t WHERE id < 4, rows: [[749.0]]}
    - {sql: "INSERT INTO t VALUES (-1, 1e20)"}
    - {sql: DELETE FROM t WHERE id = -1, strategy: partial, rows: [[749.0]]}
    - {sql: "INSERT INTO t VALUES (-1, double('inf'))"}
    - {sql: DELETE FROM t WHERE id = -1, strategy: partial, rows: [[749.0]]}

sums beyond what a double holds:
  tables: {t: "k INT, n BIGINT, d DECIMAL(28, 4)"}
  given: INSERT INTO t VALUES (1, 1152921504606846976, 123456789012345678901234.5678)
  view: SELECT k, sum(n) AS n, sum(d) AS d, avg(d) AS mean FROM t GROUP BY k
  steps:
    - sql: INSERT INTO t VALUES (1, 1, 0.0001)
      rows:
        - [1, 1152921504606846977, "123456789012345678901234.5679", "61728394506172839450617.28395000"]

aggregates without partial states:
  tables: {t: "k INT, x INT"}
  given: INSERT INTO t VALUES (1, 1), (1, 1), (1, 4), (2, 2)
  view: >
    SELECT k, count(DISTINCT x) AS kinds, median(x) AS middle, sort_array(collect_list(x)) AS every
    FROM t GROUP BY k HAVING count(*) > 1
  steps:
    - sql: INSERT INTO t VALUES (2, 4)
      rows: [[1, 2, 1.0, [1, 1, 4]], [2, 2, 3.0, [2, 4]]]
    - {sql: DELETE FROM t WHERE x = 1, rows: [[2, 2, 3.0, [2, 4]]]}

a rollup tells a NULL key from a total:
  tables: {t: "k INT, x INT"}
  given: INSERT INTO t VALUES (1, 1), (NULL, 2)
  view: SELECT k, grouping(k) AS is_total, sum(x) AS x FROM t GROUP BY ROLLUP (k)
  steps:
    - {sql: "INSERT INTO t VALUES (NULL, 4)", rows: [[1, 0, 1], [null, 0, 6], [null, 1, 7]]}
    - {sql: DELETE FROM t, rows: []}

an interval is kept to the microsecond:
  tables: {t: "k INT, began TIMESTAMP, ended TIMESTAMP"}
  given: INSERT INTO t VALUES (1, '2026-01-01 00:00:00', '2026-01-03 00:00:00.000123')
  view: >
    SELECT CAST(span AS STRING) AS span, n
    FROM (SELECT ended - began AS span, count(*) AS n FROM t GROUP BY 1)
  steps:
    - {sql: INSERT INTO t SELECT * FROM t, count: 1}
