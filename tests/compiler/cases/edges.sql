-- An error is raised even where its value could only be NULL.
GIVEN
  coalesce(CAST('abc' AS INT), 0)
  CAST('abc' AS DATE) IS NULL
  coalesce(array(1)[3], 5)
-- A NULL beside a moment or an interval.
  DATE '2024-01-01' + NULL
  DATE '2024-01-01' - NULL
  NULL + TIMESTAMP_NTZ '2024-01-01'
  typeof(INTERVAL 2 YEARS - NULL)
  typeof(NULL - INTERVAL 2 HOURS)
  INTERVAL '200000000 00' DAY TO HOUR
  INTERVAL '1 day 2' DAY
-- What Spark does not convert.
  date_add(DATE '2024-01-01', 1.5)
  array_contains(array(1), '1')
  map_contains_key(map('1', 2), 1)
  sort_array(array(1), 'true')
  get(NULL, 0)
  rand('1') < 1
  randstr(-1)
  mask('a', 'XY')
  typeof(uniform(1, 2.5))
  typeof(uniform(1.5, 2F))
  mask('aB1-', digitChar => '#', otherChar => '*')
  mask(upperChar => 'U')
  mask('a', 'U', upperChar => 'V')
  regexp_replace('a', 'a', 'b', NULL)
  to_binary('a', NULL)
  try_to_binary('a', 'base32')
  elt(2, X'41', X'FF')
  elt(1, X'41', 'b')
  decode(encode('aé😀', 'utf-32'), 'utf-32')
  encode('a', 'utf-32')
  format_string('%4s|%-4s|%.2s', '😀', '😀', '😀a')
-- An expression where a lambda function is wanted.
GIVEN a, n = array(1, 2), 7 ; NULL, 1
  transform(a, n)
  filter(a, n > 1)
  zip_with(a, a, 'x')
  aggregate(a, 0, n)
  aggregate(a, named_struct('s', 0, 'n', 0), (r, x) -> (r.s + x, r.n + 1))
GIVEN s = 'QUJD' ; 'QUI=' ; 'QQ==' ; 'QQ' ; 'QQ=' ; 'QUJD=' ; 'Q' ; ' QU JD ' ; '' ; NULL
  try_to_binary(s, 'base64')
GIVEN s = '1 year 2 weeks 1.5 seconds' ; 'INTERVAL - 1 Days +3 hour' ; '.5 second 2 milliseconds' ; '1.5 hours' ; '1day' ; '- -1 day' ; '' ; NULL
  string(CAST(s AS INTERVAL))
GIVEN m = 80.654321 ; -1.5 ; NULL
  string(CAST(m AS INTERVAL HOUR TO MINUTE))
  string(CAST(m AS INTERVAL YEAR))
  string(CAST(m AS INTERVAL SECOND))
GIVEN d = 9223372036854775807D ; -9223372036854775808D ; 1e19 ; -1.5D ; NULL
  CAST(d AS BIGINT)
  ceil(d)
GIVEN m = 0.1234567 ; 0.1234560 ; NULL
  timestamp_seconds(m)
GIVEN x, low, n = 5, 0, 5L ; 5, NULL, 5L ; NULL, 0, 5L ; -1, 0, NULL ; 5, 0, 9223372036854775807L
  width_bucket(x, low, 10, n)
  width_bucket(make_dt_interval(x), make_dt_interval(low), INTERVAL 10 DAYS, n)
SELECT try_sum(m) s, try_avg(m) a FROM VALUES (90000000000000000000000000000000000000BD), (90000000000000000000000000000000000000BD) t(m)
SELECT try_sum(m) s, try_avg(m) a, try_sum(DISTINCT m) d FROM VALUES (1234567890123456789012345678.91), (-0.05), (-0.05), (NULL) t(m)
SELECT string(try_avg(i)) a FROM VALUES (INTERVAL 2147483647 MONTHS), (INTERVAL 5 MONTHS) t(i)
SELECT sum(t) s, avg(t) a FROM VALUES (TIMESTAMP '2024-01-01 00:00:00.5'), (TIMESTAMP '2024-01-02') t(t)
SELECT string(percentile_cont(0.25) WITHIN GROUP (ORDER BY i DESC)) c, string(percentile_disc(0.5) WITHIN GROUP (ORDER BY i)) d FROM VALUES (INTERVAL 1 DAY), (INTERVAL 3 DAYS) t(i)
SELECT listagg(b, X'00') WITHIN GROUP (ORDER BY b) l FROM VALUES (X'FF'), (X'01'), (NULL) t(b)
SELECT listagg(b, ',') l FROM VALUES (X'41') t(b)
SELECT listagg(DISTINCT a) WITHIN GROUP (ORDER BY b) l FROM VALUES ('a', 1) t(a, b)
-- JSON that is followed by text, repeats a key, or holds doubles that Java writes otherwise.
GIVEN j = '{"a": 1} and more' ; '{"a": 1}{"a": 2}' ; '{"a": 1, "a": 2}' ; '{"a": 1, "A": 2}' ; '{"a": [1e10, 0.00001, 1.50, "1e10", 12345678.5]}' ; '{"a": [{"b": 1, "b": 2}]}' ; '{"a": 1' ; NULL
  get_json_object(j, '$.a')
  from_json(j, 'a STRING')
  try_parse_json(j) IS NULL
SELECT json_tuple('{"a": 1, "a": 2, "b": 3, "b": null}', 'a', 'b')
SELECT json_tuple('{}', 1)
SELECT explode(NULL)
SELECT stack(2, 1, 'a')
GIVEN
  from_json('{"a": [NaN, -Infinity]}', 'a STRING')
  string(from_json('{"a": "1 day", "b": "3"}', 'a INTERVAL, b INTERVAL YEAR'))
  json_array_length(1)
  to_json(coalesce(try_parse_json('{'), 'none'))
  to_json(to_variant_object(named_struct('t', TIMESTAMP '2024-01-01 10:00:00.5', 'n', TIMESTAMP_NTZ '2024-01-01')))
  schema_of_json('{"a": 1.50, "b": [true]}', map('prefersDecimal', 'true'))
  schema_of_json('{"a": 1.50, "b": [true]}', map('primitivesAsString', 'true'))
  schema_of_csv('1,x,1.5,true,2024-01-01,2024-01-01 10:00:00,,5000000000,"a,b",10:00:00')
  schema_of_csv('1;2', map('sep', ';'))
