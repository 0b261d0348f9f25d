today's date holds all day:
  tables: {t: "day DATE"}
  given: INSERT INTO t VALUES ('2000-01-01'), ('2999-01-01')
  view: SELECT day FROM t WHERE day > current_date()
  steps:
    - {sql: "INSERT INTO t VALUES ('2998-01-01')", count: 2}

a time stamp over an aggregate:
  tables: {t: "k INT, x INT"}
  given: INSERT INTO t VALUES (1, 1), (2, 2)
  view: SELECT k, max(x) AS x, current_timestamp() AS at FROM t GROUP BY k
  steps:
    - {sql: "INSERT INTO t VALUES (1, 5)", strategy: partial, reason: current time, added: 2}
    - {sql: "INSERT INTO t VALUES (1, 4)", strategy: partial, outcome: unchanged}
    - {sql: DELETE FROM t WHERE x = 5, strategy: partial, count: 2}

a time stamp on each row:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1)
  view: SELECT x, current_timestamp() AS at FROM t
  steps:
    - {sql: INSERT INTO t VALUES (2), strategy: full, reason: current time, added: 2, removed: 1}

a random sample:
  ties: true
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1)
  view: SELECT x FROM t WHERE rand() < 2
  steps:
    - {sql: INSERT INTO t VALUES (2), strategy: full, reason: not deterministic, count: 2}
