ties in row_number leave no row behind:
  ties: true
  tables: {t: "k INT, at INT, payload BIGINT"}
  given: INSERT INTO t SELECT id % 3, 1, id FROM range(30)
  view: SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY k ORDER BY at DESC) = 1
  steps:
    - {sql: "INSERT INTO t SELECT id % 4, 1, -id FROM range(40)", count: 4}
    - {sql: "DELETE FROM t WHERE k < 2 OR payload > 0", count: 2}
    - {sql: "INSERT INTO t VALUES (2, 2, 7), (3, 2, 8)", rows: [[2, 2, 7], [3, 2, 8]]}

nor under an aggregate:
  ties: true
  tables: {t: "k INT, payload BIGINT"}
  given: INSERT INTO t SELECT id % 3, id FROM range(30)
  view: >
    SELECT count(*) AS n, sum(payload) AS total
    FROM (SELECT k, first(payload) AS payload FROM t GROUP BY k)
  steps:
    - {sql: "INSERT INTO t SELECT id % 4, -id FROM range(40)", count: 1}
    - {sql: "DELETE FROM t; INSERT INTO t VALUES (1, 5)", rows: [[1, 5]]}

the leading rows:
  tables: {t: "x BIGINT"}
  given: INSERT INTO t SELECT id FROM range(20)
  view: SELECT x FROM t ORDER BY x DESC LIMIT 2
  steps:
    - {sql: "INSERT INTO t VALUES (30), (-1)", rows: [[30], [19]]}
    - {sql: "DELETE FROM t WHERE x > 18; INSERT INTO t VALUES (3)", rows: [[18], [17]]}
    - {sql: DELETE FROM t WHERE x > 10, strategy: partial, rows: [[10], [9]]}

a window over everything:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (3)
  view: SELECT x, rank() OVER (ORDER BY x) AS place FROM t
  steps:
    - sql: INSERT INTO t VALUES (2)
      strategy: partial
      reason: window without PARTITION BY
      added: 2
      removed: 1

a limit over one row:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (3)
  view: SELECT sum(x) AS total FROM t LIMIT 100
  steps:
    - {sql: INSERT INTO t VALUES (2), rows: [[6]]}
    - {sql: DELETE FROM t, rows: [[null]]}

a limit of just the rows that joined and united totals have:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (3)
  view: >
    SELECT * FROM (SELECT n + m AS x FROM (SELECT count(*) n FROM t), (SELECT sum(x) m FROM t)
    UNION ALL SELECT 0) LIMIT 2
  steps:
    - {sql: INSERT INTO t VALUES (2), rows: [[9], [0]]}

a limit over a longer one still cuts:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (3), (5)
  view: SELECT x FROM (SELECT x FROM t ORDER BY x LIMIT 3) ORDER BY x DESC LIMIT 2
  steps:
    - {sql: INSERT INTO t VALUES (2), rows: [[3], [2]]}

a limit over a shorter one keeps its offset:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (3), (5)
  view: SELECT x FROM (SELECT x FROM t ORDER BY x LIMIT 3) ORDER BY x LIMIT 5 OFFSET 1
  steps:
    - {sql: INSERT INTO t VALUES (2), rows: [[2], [3]]}

a limit over totals that explode, roll up or fail to join still cuts:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1), (3)
  view: >
    (SELECT explode(array(sum(x), 0)) AS x FROM t ORDER BY x DESC LIMIT 1)
    UNION ALL (SELECT sum(x) AS s FROM t GROUP BY ROLLUP (x) ORDER BY s DESC LIMIT 1)
    UNION ALL (SELECT nvl(n, m) AS x FROM (SELECT count(*) n FROM t)
      FULL JOIN (SELECT sum(x) m FROM t) ON n = m ORDER BY x LIMIT 1)
  steps:
    - {sql: INSERT INTO t VALUES (2), rows: [[6], [6], [3]]}
