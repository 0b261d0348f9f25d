groups by a collated key:
  tables: {t: "name STRING, x INT"}
  given: INSERT INTO t VALUES ('ann', 1), ('ANN', 2), ('Bo', 3), (NULL, 4)
  view: >
    SELECT string(who) AS who, sum(x) AS total
    FROM (SELECT name COLLATE UTF8_LCASE AS who, x FROM t) GROUP BY who
  steps:
    - {sql: "INSERT INTO t VALUES ('bo', 10)", rows: [[ann, 3], [bo, 13], [null, 4]]}
    - {sql: DELETE FROM t WHERE x = 1, rows: [[ANN, 2], [bo, 13], [null, 4]]}

a join on a collated key:
  tables: {a: "name STRING", b: "name STRING, x INT"}
  given: INSERT INTO a VALUES ('José'), ('Al'); INSERT INTO b VALUES ('JOSE', 1)
  view: SELECT a.name, x FROM a LEFT JOIN b ON a.name COLLATE UNICODE_CI_AI = b.name
  steps:
    - {sql: "INSERT INTO b VALUES ('ál', 2)", rows: [[José, 1], [Al, 2]]}
    - {sql: DELETE FROM b WHERE x = 1, rows: [[José, null], [Al, 2]]}

a difference of collated strings:
  tables: {a: "name STRING", b: "name STRING"}
  given: INSERT INTO a VALUES ('x'), ('X'), ('y'); INSERT INTO b VALUES ('z')
  view: >
    SELECT string(name) AS name FROM (
      SELECT DISTINCT name COLLATE UTF8_LCASE AS name FROM a
      EXCEPT SELECT name COLLATE UTF8_LCASE FROM b)
  steps:
    - {sql: "INSERT INTO b VALUES ('Y')", rows: [[x]]}
    - {sql: "DELETE FROM b; DELETE FROM a WHERE name = 'x'", rows: [[X], [y]]}

groups by a time of day:
  tables: {t: "at STRING"}
  given: INSERT INTO t VALUES ('9:05'), ('09:40:01'), ('1:00 PM')
  view: >
    SELECT string(hour) AS hour, string(max(at)) AS latest
    FROM (SELECT time(at) AS at, time_trunc('HOUR', at) AS hour FROM t) GROUP BY hour
  steps:
    - sql: DELETE FROM t WHERE at = '09:40:01'; INSERT INTO t VALUES ('13:30')
      rows: [["09:00:00", "09:05:00"], ["13:00:00", "13:30:00"]]

groups by a map:
  tables: {t: "tags MAP<STRING, INT>, x INT"}
  given: INSERT INTO t VALUES (map('a', 1, 'b', 2), 1), (map('a', 3), 2)
  view: SELECT tags['a'] AS a, sum(x) AS total FROM t GROUP BY tags
  steps:
    - {sql: "INSERT INTO t VALUES (map('b', 2, 'a', 1), 10)", rows: [[1, 11], [3, 2]]}
    - {sql: DELETE FROM t WHERE x < 3, rows: [[1, 10]]}

a key that no grouping set holds:
  tables: {t: "a INT, b INT"}
  given: INSERT INTO t VALUES (1, 1), (2, 1)
  view: SELECT a, b, count(*) AS n FROM t GROUP BY a, b GROUPING SETS (b)
  steps:
    - {sql: "INSERT INTO t VALUES (3, 1)", rows: [[null, 1, 3]]}

a join of CHAR columns of two lengths:
  tables: {a: "code CHAR(3)", b: "code CHAR(5), x INT"}
  given: INSERT INTO a VALUES ('ab'), ('c'); INSERT INTO b VALUES ('ab', 1)
  view: SELECT a.code, x FROM a JOIN b ON a.code = b.code
  steps:
    - {sql: "INSERT INTO b VALUES ('c', 2)", rows: [["ab ", 1], ["c  ", 2]]}
    - {sql: "DELETE FROM a WHERE code = 'ab'", rows: [["c  ", 2]]}
