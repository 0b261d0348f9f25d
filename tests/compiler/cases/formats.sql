-- Numbers laid out as text, and read back.
GIVEN x = 0.125D ; 2.675D ; -0.004D ; 999999.995D ; 1e15D ; 0.1D ; -0D ; double('NaN') ; double('-Infinity') ; NULL
  array(format_number(x, 2), format_number(x, 18), format_number(x, '000.0#'), format_number(x, '.##'), format_number(x, '#,####.0 kg'), format_number(x, ''), format_number(float(x), 1), format_number(x, '#%'))
  array(printf('%.2f', x), printf('%+010.1f|%(,.0f|% f', x, x, x), printf('%.1e|%12.3E|%-9.1f|', x, x, x), printf('%s%n', x))
GIVEN n = 0L ; -1L ; 1234567L ; -9223372036854775808L ; NULL
  array(format_number(n, 1), format_number(n, '#'), printf('%x|%08X|%o|%(d|%,012d|% d', n, n, n, n, n, n), printf('%B %5b', n > 0, n))
GIVEN x = 0.00 ; 7.00 ; -7.50 ; 123.40 ; -4567.00 ; 0.05 ; NULL
  array(to_char(x, '999'), to_char(x, '999S'), to_char(x, '999PR'), to_char(x, 'S$9,999.99'), to_char(x, '$9999.99PR'), to_char(x, '.99'), to_char(x, '0,999.9'), to_char(x, '9,000.99mi'))
  array(to_char(x, '9999.'), to_char(x, '9999.S'), to_char(x, 'S999'), to_char(x, 'MI9,999'), to_char(double(x), '9990.00'), to_char(int(x), '00000'), to_char(string(x), '9999.999'))
  printf('%.1f|%s', double(x), x)
GIVEN s = '1,234' ; '01,234' ; ',234' ; '234' ; '5.' ; '.' ; '- 1' ; '+1' ; '1+' ; '$1' ; '-$1' ; '<$1>' ; '<1' ; '1 2' ; '1,' ; '1.2.3'
  try_to_number(s, '00,000')
  try_to_number(s, '99,000')
  try_to_number(s, '9,999.9')
  try_to_number(s, 'MI99')
  try_to_number(s, '99S')
  try_to_number(s, 'S$99')
  try_to_number(s, '$99PR')
GIVEN b = X'CAFE' ; X'61C262' ; X'' ; NULL
  array(to_char(b, 'hex'), to_char(b, 'base64'), hex(reverse(b)), make_valid_utf8(b))
SELECT sort_array(collect_union(a)) AS v FROM VALUES (array(2, 1)), (NULL), (array(2, NULL, 3)) AS t(a)
SELECT count(DISTINCT id) AS ids, min(id) AS first FROM (SELECT monotonically_increasing_id() AS id FROM range(5))
SELECT a, rank(a) OVER (ORDER BY a DESC) AS r FROM VALUES (1), (2), (2) AS t(a)
SELECT coalesce(raise_error('no'), 1) AS v
GIVEN s, d, n = 'a::b::c', '::', 2 ; 'a,b,,c', ',', -2 ; ',a', ',', 1 ; '', ',', -1 ; 'a', NULL, 1
  substring_index(s, d, n)
  array(split(s, d, n), split(s, left(d, 0), 10))
SELECT std(x) AS a, stddev_samp(x) AS b, var_samp(x) AS c, div(sum(x), 2) AS d FROM VALUES (1), (4), (NULL) AS t(x)
ZONE America/New_York
GIVEN ts = TIMESTAMP_NTZ'2024-03-10 02:30:00' ; TIMESTAMP_NTZ'1960-06-30 01:02:03.25'
  array(unix_seconds(ts), unix_millis(ts), unix_micros(ts))
SELECT first_value(x) AS a, variant_get(parse_json('{"a": [1, 2]}'), '$.a[1]', 'int') AS b FROM VALUES (1) AS t(x)
ZONE UTC
GIVEN p = 1234.5 ; -0.05 ; 0.0 ; NULL
  array(format_number(p, '$#,##0.00;($#,##0.00)'), format_number(p, '0.00;0.00'), format_number(p, '0.00;0-'))
