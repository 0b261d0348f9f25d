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
    - {sql: "INSERT INTO t VALUES (1, 5)", added: 1, removed: 1}
    - {sql: "INSERT INTO t VALUES (1, 4)", outcome: unchanged}
    - {sql: DELETE FROM t WHERE x = 5, count: 2}

a time stamp on each row:
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1)
  view: SELECT x, current_timestamp() AS at FROM t
  steps:
    - {sql: INSERT INTO t VALUES (2), added: 1, removed: 0}
    - {sql: DELETE FROM t WHERE x = 1, added: 0, removed: 1}

a time stamp below a limit and a window:
  tables: {t: "k INT, x INT"}
  given: INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)
  view: >
    SELECT * FROM (SELECT *, now() AS at FROM t)
    QUALIFY row_number() OVER (PARTITION BY k ORDER BY x DESC) = 1 ORDER BY x LIMIT 2
  steps:
    - {sql: "INSERT INTO t VALUES (1, 5)", added: 1, removed: 1}
    - {sql: DELETE FROM t WHERE k = 2, added: 1, removed: 1}

a time stamp that an outer join may leave out:
  tables: {t: "k INT", u: "k INT"}
  given: INSERT INTO t VALUES (1), (2); INSERT INTO u VALUES (1)
  view: SELECT t.k, u.k AS other, at FROM t LEFT JOIN (SELECT k, now() AS at FROM u) u ON t.k = u.k
  steps:
    - {sql: INSERT INTO u VALUES (2), strategy: full, reason: current time}

a time stamp that alone tells whether a row has a partner:
  tables: {t: "k INT", u: "k INT"}
  given: INSERT INTO t VALUES (1), (2); INSERT INTO u VALUES (1)
  view: SELECT t.k, at FROM t LEFT JOIN (SELECT k, now() AS at FROM u) u ON t.k = u.k
  steps:
    - {sql: INSERT INTO u VALUES (2), strategy: full, outcome: refreshed}

a time stamp in a column that has stored times too:
  tables: {t: "k INT", u: "k INT, began TIMESTAMP"}
  given: INSERT INTO t VALUES (1); INSERT INTO u VALUES (2, '2020-01-01')
  view: SELECT k, now() AS at FROM t UNION ALL SELECT * FROM u
  steps:
    - {sql: "UPDATE u SET began = '2021-01-01'", strategy: full, outcome: refreshed}

a time stamp that a subquery reads:
  tables: {t: "k INT", u: "began TIMESTAMP"}
  given: INSERT INTO t VALUES (1); INSERT INTO u VALUES ('2020-01-01')
  view: >
    SELECT *, (SELECT count(*) FROM u WHERE began < s.at) AS n FROM (SELECT k, now() AS at FROM t) s
  steps:
    - {sql: "INSERT INTO u VALUES ('2021-01-01')", strategy: full, outcome: refreshed}

a time stamp that an expectation reads:
  header: (CONSTRAINT past EXPECT (day < at) ON VIOLATION DROP ROW)
  tables: {t: "day DATE"}
  given: INSERT INTO t VALUES ('2000-01-01')
  view: SELECT day, current_timestamp() AS at FROM t
  steps:
    - {sql: "INSERT INTO t VALUES ('2001-01-01')", strategy: full, reason: current time}

a random sample:
  ties: true
  tables: {t: "x INT"}
  given: INSERT INTO t VALUES (1)
  view: SELECT x FROM t WHERE rand() < 2
  steps:
    - {sql: INSERT INTO t VALUES (2), strategy: full, reason: not deterministic, count: 2}
