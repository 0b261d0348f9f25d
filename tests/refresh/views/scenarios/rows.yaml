one of several equal rows:
  tables: {t: "id INT, x INT"}
  given: INSERT INTO t VALUES (1, 7), (2, 7), (3, 7), (4, NULL), (5, NULL)
  view: SELECT x FROM t
  steps:
    - {sql: "DELETE FROM t WHERE id IN (1, 4)", rows: [[7], [7], [null]], removed: 2}
    - {sql: UPDATE t SET id = id + 10, outcome: unchanged}

zero changes its sign:
  tables: {t: "id INT, x DOUBLE"}
  given: INSERT INTO t VALUES (1, 0), (2, 0), (3, double('NaN'))
  view: SELECT x, array(x) AS xs, CAST(x AS STRING) AS spelt FROM t
  steps:
    - {sql: "UPDATE t SET x = double('-0.0') WHERE id = 1", added: 1, removed: 1}
    - {sql: DELETE FROM t WHERE id > 1, count: 1}

nested values:
  tables: {t: "id INT, m MAP<STRING, INT>, s STRUCT<a: INT, b: ARRAY<STRING>>, bytes BINARY"}
  given: >
    INSERT INTO t VALUES
      (1, map('a', 1, 'b', NULL), named_struct('a', NULL, 'b', array('x', NULL)), X'00'),
      (2, map('b', NULL, 'a', 1), NULL, NULL),
      (3, map(), named_struct('a', NULL, 'b', NULL), X'')
  view: SELECT m, s, bytes FROM t
  steps:
    - {sql: DELETE FROM t WHERE id = 2, count: 2}
    - {sql: "UPDATE t SET m = map('a', 2), s = NULL", added: 2, removed: 2}

variants:
  tables: {t: "id INT, body STRING"}
  given: >
    INSERT INTO t VALUES (1, '{"b": 1.50, "a": [1, null]}'), (2, 'null'), (3, NULL)
  view: SELECT id, parse_json(body) AS body FROM t
  steps:
    - {sql: DELETE FROM t WHERE id <> 2, count: 1}
    - {sql: DELETE FROM t, count: 0}

a partitioned view:
  tables: {t: "day DATE, shop STRING, x INT"}
  given: INSERT INTO t VALUES ('2026-01-01', 'a/b', 1), ('2026-01-02', NULL, 2)
  header: PARTITIONED BY (day, shop)
  view: SELECT day, shop, sum(x) AS x FROM t GROUP BY ALL
  steps:
    - {sql: INSERT INTO t SELECT * FROM t, rows: [["2026-01-01", a/b, 2], ["2026-01-02", null, 4]]}

dates at the ends of the calendar:
  tables: {t: "day DATE, at TIMESTAMP, x INT"}
  given: INSERT INTO t VALUES ('9999-12-31', '0001-01-01 00:00:00', 1), ('2026-01-01', NULL, 1)
  view: SELECT day, at, sum(x) AS x FROM t GROUP BY ALL
  steps:
    - {sql: INSERT INTO t SELECT * FROM t, count: 2, removed: 2}

expectations count the whole result:
  tables: {t: "id INT, x INT"}
  given: INSERT INTO t VALUES (1, 5), (2, -1), (3, NULL), (4, 200)
  header: >
    (CONSTRAINT positive EXPECT (x > 0) ON VIOLATION DROP ROW,
     CONSTRAINT small EXPECT (x < 100),
     CONSTRAINT named EXPECT (id IS NOT NULL) ON VIOLATION FAIL UPDATE)
  view: SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY id ORDER BY x DESC) = 1
  steps:
    - sql: INSERT INTO t VALUES (5, 6)
      rows: [[1, 5], [4, 200], [5, 6]]
      expectations: {positive: [3, 2], small: [3, 2], named: [5, 0]}
    - sql: DELETE FROM t WHERE id = 3
      outcome: unchanged
      expectations: {positive: [3, 1], small: [3, 1], named: [4, 0]}
    - {sql: "INSERT INTO t VALUES (NULL, 1)", outcome: failed, reason: named, count: 3}
    - sql: UPDATE t SET id = 2 WHERE id IS NULL
      rows: [[1, 5], [2, 1], [4, 200], [5, 6]]
      expectations: {positive: [4, 0], small: [3, 1], named: [4, 0]}
