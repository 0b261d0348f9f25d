GIVEN a, b = 'a', 'A' ; 'a', 'Á' ; 'ab ', 'AB' ; 'Z', 'a' ; 'ö', 'z' ; 'ΟΔΟΣ', 'οδος' ; 'İ', 'i̇' ; 'I', 'ı' ; NULL, 'a'
  a COLLATE UTF8_LCASE = b
  a COLLATE UTF8_LCASE_RTRIM <=> b
  a COLLATE UTF8_LCASE < b
  a COLLATE UNICODE < b
  a COLLATE UNICODE_CI = b
  a COLLATE UNICODE_AI = upper(b)
  a COLLATE unicode_ai_ci IN (b, 'z')
  a COLLATE sv > b
  a COLLATE de > b
  a COLLATE tr_CI = b
  a COLLATE UTF8_LCASE = b COLLATE UNICODE
  a COLLATE UTF8_LCASE COLLATE UTF8_BINARY = b
  a COLLATE klingon = b
  typeof(a COLLATE en_ai_ci || 'x')
  typeof(collate(a, 'utf8_lcase'))
  substring(a COLLATE UTF8_LCASE, 1, 1) = 'A'
  string(a COLLATE UTF8_LCASE) = 'A'
  length(a COLLATE UNICODE)
  nullif(a COLLATE UTF8_LCASE, b) IS NULL
  string(least(a COLLATE UNICODE, b))
  CASE a COLLATE UTF8_LCASE WHEN 'AB ' THEN 1 ELSE 0 END
  named_struct('s', array(a COLLATE UTF8_LCASE)) = named_struct('s', array(b COLLATE UTF8_LCASE))
  a COLLATE UTF8_LCASE LIKE 'A%'
  contains(a COLLATE UTF8_LCASE, b)
  startswith(a COLLATE UTF8_LCASE, 'i')
  endswith(a COLLATE UTF8_LCASE, 'B ')
GIVEN x = CAST(array('b', 'A', 'a', NULL, 'C') AS ARRAY<STRING COLLATE UTF8_LCASE>) ; NULL
  string(array_distinct(x))
  array_contains(x, 'c')
  array_position(x, 'a')
  arrays_overlap(x, array('B' COLLATE UTF8_LCASE))
  string(array_except(x, array('B' COLLATE UTF8_LCASE)))
  string(array_intersect(x, array('c' COLLATE UTF8_LCASE)))
  string(array_union(x, array('c' COLLATE UTF8_LCASE, 'd')))
  string(sort_array(array_distinct(x)))
  string(array_max(x))
  string(filter(x, e -> e = 'a'))
-- Which spelling stands for a group is open, so these show it in lower case.
SELECT string(lower(k)) k, count(*) n FROM (SELECT s COLLATE UTF8_LCASE k FROM VALUES ('a'), ('A'), ('b'), (NULL) t(s)) GROUP BY k HAVING k <> 'B'
SELECT string(lower(s COLLATE UNICODE_CI)) k, count(*) n, grouping(s COLLATE UNICODE_CI) g FROM VALUES ('a'), ('A'), ('b') t(s) GROUP BY ROLLUP (s COLLATE UNICODE_CI)
SELECT s FROM VALUES ('a') t(s) GROUP BY s COLLATE UTF8_LCASE
SELECT count(DISTINCT k) d, size(collect_list(DISTINCT k)) c, length(listagg(DISTINCT k)) l FROM (SELECT s COLLATE UTF8_LCASE k FROM VALUES ('b'), ('B'), ('a'), ('C') t(s))
SELECT string(min(k)) m, max_by(s, k) x FROM (SELECT s, s COLLATE UTF8_LCASE k FROM VALUES ('b'), ('B'), ('a'), ('C') t(s))
SELECT count(*) n FROM (SELECT DISTINCT s COLLATE UTF8_LCASE, 1 FROM VALUES ('a'), ('A'), ('b') t(s))
WITH l AS (SELECT s COLLATE UTF8_LCASE k FROM VALUES ('a'), ('A'), ('a'), ('b'), (NULL) t(s)), r AS (SELECT s COLLATE UTF8_LCASE k FROM VALUES ('A'), ('A'), ('c'), (NULL) t(s))
  SELECT 1 n, string(lower(k)) k FROM (TABLE l UNION TABLE r)
  UNION ALL SELECT 2, string(lower(k)) FROM (TABLE l INTERSECT TABLE r)
  UNION ALL SELECT 3, string(lower(k)) FROM (TABLE l INTERSECT ALL TABLE r)
  UNION ALL SELECT 4, string(lower(k)) FROM (TABLE l EXCEPT TABLE r)
  UNION ALL SELECT 5, string(lower(k)) FROM (TABLE l EXCEPT ALL TABLE r)
SELECT a, b FROM VALUES ('a'), ('b') t(a) LEFT JOIN VALUES ('A'), ('a') u(b) ON a COLLATE UTF8_LCASE = b
SELECT * FROM (SELECT 'a' COLLATE UTF8_LCASE k) JOIN VALUES ('A') u(b) ON k = b
SELECT a FROM VALUES ('a'), ('b') t(a) WHERE a COLLATE UTF8_LCASE IN (SELECT upper('a') COLLATE UTF8_LCASE)
SELECT s, count(*) OVER (PARTITION BY s COLLATE UTF8_LCASE) n, rank() OVER (ORDER BY s COLLATE UTF8_LCASE) r FROM VALUES ('a'), ('A'), ('B') t(s)
SELECT s FROM VALUES ('b'), ('Z'), ('ä'), ('A') t(s) ORDER BY s COLLATE de
-- Maps are grouped whatever the order of their entries.
SELECT m['a'] a, count(*) n FROM VALUES (map('a', 1, 'b', 2)), (map('b', 2, 'a', 1)), (map('a', 3)), (NULL) t(m) GROUP BY m
SELECT s.m['a'] a, count(*) n FROM VALUES (named_struct('m', map('a', 1, 'b', 2))), (named_struct('m', map('b', 2, 'a', 1))) t(s) GROUP BY s
-- Which results keep a collation.
GIVEN k, j = 'a' COLLATE UTF8_LCASE, '{"a": "b"}' COLLATE UTF8_LCASE
  typeof(base64(k))
  typeof(hex(k))
  typeof(md5(k))
  typeof(sha1(k))
  typeof(sha2(k, 256))
  typeof(soundex(k))
  typeof(format_string('a' COLLATE UTF8_LCASE))
  typeof(format_string('%s', k))
  typeof(format_number(1, '#' COLLATE UTF8_LCASE))
  typeof(to_json(array(k)))
  typeof(to_csv(struct(k)))
  typeof(get_json_object(j, '$.a'))
  typeof(from_json(j, 'a STRING'))
  typeof(concat_ws(',', k, 'b'))
  typeof(left(k, 1))
  typeof(repeat(k, 2))
  typeof(reverse(k))
  typeof(lpad(k, 2, 'x'))
  typeof(lpad('x', 2, k))
  typeof(overlay(k, 'b', 1))
  typeof(elt(1, 'b', k))
  typeof(mask(k))
  typeof(array_join(array(k), ','))
  typeof(array_join(array('b'), k))
  typeof(upper(k))
  typeof(trim(k))
  typeof(concat(array(k), array(k)))
  typeof(coalesce(k, 'b'))
  typeof(max(k) OVER ())
