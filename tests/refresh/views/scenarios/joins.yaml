both sides change at once:
  tables: {orders: "id INT, customer INT", customers: "id INT, name STRING"}
  given: INSERT INTO orders VALUES (1, 1), (2, 2); INSERT INTO customers VALUES (1, 'a'), (2, 'b')
  view: SELECT o.id, name FROM orders o JOIN customers c ON c.id = o.customer
  steps:
    - sql: >
        UPDATE orders SET customer = 3 WHERE id = 1; INSERT INTO orders VALUES (3, 2);
        DELETE FROM customers WHERE id = 1; INSERT INTO customers VALUES (3, 'c'), (2, 'b')
      rows: [[1, c], [2, b], [2, b], [3, b], [3, b]]

a deleted row never meets an inserted one:
  tables: {a: "k INT, x INT", b: "k INT, y INT"}
  given: INSERT INTO a VALUES (1, 5), (1, 7); INSERT INTO b VALUES (1, 3)
  view: SELECT 8 DIV (x - y) AS q FROM a JOIN b ON a.k = b.k AND 8 DIV (x - y) <> 0
  steps:
    - sql: UPDATE a SET x = 3 WHERE x = 5; UPDATE b SET y = 5
      rows: [[-4], [4]]

nor in an outer join or a subquery:
  tables: {a: "k INT, x INT", b: "k INT, y INT"}
  given: INSERT INTO a VALUES (1, 5), (1, 7); INSERT INTO b VALUES (1, 3)
  view: >
    SELECT 8 DIV (x - y) AS q, 8 DIV (x - (SELECT max(y) FROM b WHERE b.k = a.k)) AS r
    FROM a FULL JOIN b ON a.k = b.k
  steps:
    - sql: UPDATE a SET x = 3 WHERE x = 5; UPDATE b SET y = 5
      rows: [[-4, -4], [4, 4]]

a bad row that came and went:
  tables: {t: "x STRING"}
  given: >
    ALTER TABLE t SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'true');
    INSERT INTO t VALUES ('1')
  view: SELECT CAST(x AS INT) AS x FROM t
  steps:
    - sql: INSERT INTO t VALUES ('oops'), ('2'); DELETE FROM t WHERE x = 'oops'
      rows: [[1], [2]]
    - {sql: "INSERT INTO t VALUES ('oops')", outcome: failed, reason: oops, rows: [[1], [2]]}
    - {sql: "UPDATE t SET x = '3' WHERE x = 'oops'", rows: [[1], [2], [3]]}

a first and a last partner:
  tables: {a: "k INT", b: "k INT, y INT"}
  given: INSERT INTO a VALUES (1), (1), (NULL)
  view: SELECT a.k, y FROM a LEFT JOIN b ON a.k = b.k
  steps:
    - sql: INSERT INTO b VALUES (1, 10), (NULL, 30)
      rows: [[1, 10], [1, 10], [null, null]]
    - {sql: "INSERT INTO b VALUES (1, 20)", added: 2, removed: 0}
    - {sql: DELETE FROM b WHERE k = 1, rows: [[1, null], [1, null], [null, null]]}

NOT IN with a NULL, and with nothing:
  tables: {a: "k INT", b: "k INT"}
  given: INSERT INTO a VALUES (1), (2), (NULL)
  view: SELECT k FROM a WHERE k NOT IN (SELECT k FROM b)
  steps:
    - {sql: INSERT INTO b VALUES (1), rows: [[2]]}
    - {sql: INSERT INTO b VALUES (NULL), strategy: partial, rows: []}
    - {sql: DELETE FROM b WHERE k IS NULL, strategy: partial, rows: [[2]]}
    - {sql: DELETE FROM b, rows: [[1], [2], [null]]}

a correlated average of doubles:
  tables: {t: "k INT, x DOUBLE"}
  given: INSERT INTO t VALUES (1, 1), (1, 3), (2, 5)
  view: SELECT k, x FROM t WHERE x > (SELECT avg(x) FROM t u WHERE u.k = t.k)
  steps:
    - {sql: "INSERT INTO t VALUES (1, 8), (2, 1)", rows: [[1, 8.0], [2, 5.0]]}

a recursive CTE is recomputed, and what is above it is patched:
  tables: {edges: "child INT, parent INT"}
  given: INSERT INTO edges VALUES (2, 1), (3, 2)
  view: >
    WITH RECURSIVE tree(id, level) AS (
      SELECT 1, 0 UNION ALL SELECT child, level + 1 FROM edges JOIN tree ON parent = id)
    SELECT level, count(*) AS n FROM tree GROUP BY level
  steps:
    - sql: INSERT INTO edges VALUES (4, 2)
      strategy: partial
      rows: [[0, 1], [1, 1], [2, 2]]
      added: 1
