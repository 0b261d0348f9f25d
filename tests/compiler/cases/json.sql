GIVEN j = '{"a": 1, "s": "x\\ny", "o": {"k": [1, 2.50, null], "t": true}, "r": [{"v": 1}, {"v": "two"}, {}], "d": 12345678.5}' ; '{"A": 2, "a": null, "s": 5, "r": [{"v": "one"}], "a b": 1e2}' ; '[1, {"a": 2}]' ; "{'a': 7}" ; '{"a": 1' ; '' ; NULL ; '"text"' ; 'null'
  get_json_object(j, '$.a')
  get_json_object(j, '$.s')
  get_json_object(j, '$.d')
  get_json_object(j, '$.o')
  get_json_object(j, '$.o.k[1]')
  get_json_object(j, "$['a b']")
  get_json_object(j, '$[1].a')
  get_json_object(j, '$.r[*].v')
  get_json_object(j, '$.o.k[*]')
  get_json_object(j, 'a')
  get_json_object(j, concat('$.o.', substr(j, 0, 0), 't'))
  json_array_length(j)
  json_object_keys(j)
  from_json(j, 'a INT, s STRING')
  from_json(j, 'struct<o: struct<k: array<double>, t: boolean>, d: decimal(12,2)>')
  from_json(j, 'o STRING, r ARRAY<STRUCT<v: INT>>')
  from_json(j, 'map<string, string>')['a']
  from_json(j, 'array<string>')
  from_json(j, 'array<struct<a: bigint>>')
  to_json(try_parse_json(j))
  try_variant_get(try_parse_json(j), '$.s', 'int')
  try_variant_get(try_parse_json(j), '$.o.k', 'array<string>')
  try_variant_get(try_parse_json(j), '$.o', 'struct<t: boolean, z: int>')
  is_variant_null(try_parse_json(j):a)
  try_parse_json(j):r[0].v::string
GIVEN j = '{"v": 1}' ; '{"v": 1.5}' ; '{"v": "1"}' ; '{"v": true}' ; '{"v": 99999999999}' ; '{"v": "NaN"}' ; '{"v": [1, "a"]}' ; '{"v": [1, null]}' ; '{"v": "2024-01-31"}' ; '{"v": "2024-01-31T10:00:00+02:00"}' ; '{"v": {"k": 1}}' ; '{"v": 0.123456789012345678}' ; '{"v": ""}'
  from_json(j, 'v INT').v
  from_json(j, 'v DOUBLE').v
  from_json(j, 'v BOOLEAN').v
  from_json(j, 'v DECIMAL(38,18)').v
  from_json(j, 'v DATE').v
  from_json(j, 'v TIMESTAMP').v
  from_json(j, 'v ARRAY<INT>').v
  from_json(j, 'v MAP<STRING, INT>').v
  from_json(j, 'v STRUCT<k: INT>').v
  try_variant_get(parse_json(j), '$.v', 'int')
  try_variant_get(parse_json(j), '$.v', 'double')
  try_variant_get(parse_json(j), '$.v', 'boolean')
  try_variant_get(parse_json(j), '$.v', 'decimal(10,1)')
  try_variant_get(parse_json(j), '$.v', 'date')
  try_cast(parse_json(j):v AS MAP<STRING, INT>)
GIVEN j = '{"v": 1}' ; '{"v": "a"}' ; '{"v": null}' ; 'oops'
  from_json(j, 'v INT', map('mode', 'FAILFAST'))
  parse_json(j):v::int
GIVEN
  from_json('{"d": "31/01/2024", "t": "31/01/2024 10:30"}', 'd DATE, t TIMESTAMP', map('dateFormat', 'dd/MM/yyyy', 'timestampFormat', 'dd/MM/yyyy HH:mm'))
  from_json('{"a": [1]}', schema_of_json('{"a": [2]}'))
  schema_of_json('[{"b": 1, "a b": [1.5, 2], "c": null}, {"b": "x", "d": {"e": true}}]')
  to_json(named_struct('d', DATE'2024-01-31', 't', TIMESTAMP'2024-01-31 10:00:00.5', 'n', TIMESTAMP_NTZ'2024-01-31 10:00:00', 'm', 1.50, 'f', 1e10, 'x', double('NaN'), 'b', X'0102', 's', 'é"\n/'))
  to_json(array(map('a', NULL, 'b', 1), NULL, map()))
  to_json(map(1, array(struct(NULL AS a, true AS b))))
  to_json(named_struct('a', CAST(NULL AS INT)), map('ignoreNullFields', 'false'))
  to_json(named_struct('d', DATE'2024-01-31'), map('dateFormat', 'dd/MM/yyyy'))
  to_json(CAST(NULL AS ARRAY<INT>))
  to_json(to_variant_object(named_struct('b', 1, 'a', array('x', NULL))))
  CAST(CAST(1.5 AS VARIANT) AS STRING)
  CAST(CAST(DATE'2024-01-31' AS VARIANT) AS DATE)
  CAST(parse_json('{"b": 1, "a": "x"}') AS STRING)
  to_csv(named_struct('a', 1, 'b', 'x,y', 'c', NULL, 'd', '', 'e', 'q"r', 'f', DATE'2024-01-31', 'g', ' pad ', 'h', 1.50))
  to_csv(named_struct('a', 1, 'b', 'x,y'), map('sep', ';'))
  from_csv('1|x', 'a INT, b STRING', map('delimiter', '|'))
GIVEN line = '1,x,2.5,true,2024-01-31' ; '1,"x,\\"y\\"",,TRUE' ; 'a, x ,b,1,c' ; ' 1,""' ; '1,x,2,false,2024-01-31,extra' ; '' ; NULL
  from_csv(line, 'a INT, b STRING, c DOUBLE, d BOOLEAN, e DATE')

SELECT json_tuple(j, 'a', 'o', k) FROM VALUES ('{"a": "x", "o": {"p": 1}, "n": 2}', 'n'), ('bad', 'n'), (NULL, NULL) AS t(j, k)
SELECT pos, key, to_json(value) AS v FROM variant_explode(parse_json('{"b": 1, "a": [2]}'))
SELECT pos, key, value::int AS v FROM VALUES ('[1, null]'), ('3') AS t(j), LATERAL variant_explode_outer(parse_json(j))
SELECT from_json('{"a": {"b": "x", "c": 1}, "d": 2}', 'a STRUCT<b: INT, c: INT>, d INT') AS a, from_json('{"a": 1,}', 'a INT') AS c
SELECT get_json_object('{"a": 1,}', '$.a') AS a, get_json_object(' {"a" : [ 1 , 2 ] } ', '$') AS b, get_json_object('{"a": ",}"}', '$.a') AS c, get_json_object('{"a": "é\\u00e9"}', '$.a') AS d, get_json_object('{"a": 123456789012345678901234}', '$.a') AS e
SELECT from_json('{"a": {"x": 1}}', 'a VARIANT').a:x::int AS a, from_json('{"t": 1706695200}', 't TIMESTAMP') AS b, from_json('{"n": 1}', 'N INT') AS c
SELECT parse_json('{"a": "2024-01-31 10:00:00"}'):a::timestamp AS a, parse_json('[1, 2]')::array<bigint> AS b, parse_json('1.9')::int AS c, parse_json('{"A": 1}'):a::int AS d, parse_json('12345678.5')::string AS e
ZONE UTC
GIVEN j = '{"id":1,"v":NaN}' ; '{"id":1,"v":-Infinity}' ; '{"id":1,"v":nan}' ; '{"id":1,"v":"a\tb\nc"}' ; '{"id":1,"v":"x, info: NaN"}' ; '{"id":1,"v":"1,234.5"}' ; '{"id":1,\n"v":100.0}' ; '{"id":1,"v":[1.00, "2.0", 1.05]}'
  array(get_json_object(j, '$.id'), string(get_json_object(j, '$.v') IS NULL), string(from_json(j, 'id INT').id))
  to_json(try_parse_json(j))
  from_json(j, 'v DECIMAL(10,2)').v
SELECT json_tuple('{"a":"x\ny","b":2}', 'a', 'b')
GIVEN p = CAST(0 AS DECIMAL(18,8)) ; 0.00000012 ; -0.00000001 ; 0.0000009 ; 0.000001 ; 12.5 ; NULL
  array(to_json(named_struct('p', p)), to_csv(named_struct('p', p)), format_string('%s', p), string(p))
GIVEN s = 'a\n' ; '\ta\t' ; 'a\u00a0' ; '#a' ; ' ' ; '1,"say ""hi""",x' ; '1,"a, \\"b\\"",x'
  array(to_csv(named_struct('s', s, 't', s)), from_csv(s, 'i INT, s STRING, t STRING').s)
