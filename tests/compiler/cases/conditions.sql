GIVEN a, b = 1, 1 ; 1, 2 ; 2, 1 ; 1, NULL ; NULL, 2 ; NULL, NULL
  array(a = b, a == b, a != b, a <> b, a < b, a <= b, a > b, a >= b, a <=> b, equal_null(a, b))
  array(a IS NULL, a IS NOT NULL, isnull(b), isnotnull(b), a IS DISTINCT FROM b)
  array(a = 1 AND b = 1, a = 1 OR b = 1, NOT a = 1, !(a = 1), (a = 1) IS TRUE, (a = 1) IS NOT FALSE)
  array(a IN (1, 3), a IN (b, 3), a NOT IN (2, NULL), a IN ('1', 2.5), a IN (1.0, 2.5))
  array(a BETWEEN 1 AND b, a NOT BETWEEN 1.5 AND 2, a > 1.5, a = 1.0D, a = '1', a < 3000000000)
  array(array(a, b) < array(1, 2), array(a, b) = array(1, NULL), array(a) <= array(a, b), array(a, b) >= array(1))
  array(struct(a, b) < struct(1, 2), struct(a, b) = struct(1, 1), (a, b) IN ((1, 1), (2, 1)))
  CASE WHEN a = 1 THEN 1.5 WHEN b = 1 THEN 100 END
  CASE a WHEN 1 THEN 'one' WHEN b THEN 'same' ELSE 'other' END
  CASE WHEN a = 1 THEN '5' ELSE b END
  CASE WHEN a = 1 THEN NULL END
  if(a < b, a, 2.5D)
  coalesce(a, b, 0)
  coalesce(a, 1.25)
  coalesce(a, '7')
  coalesce(a, 1.5F)
  coalesce(NULL, NULL)
  nvl(a, 5L)
  ifnull(a, b)
  nvl2(a, b, 0.5)
  nullif(a, b)
  nullif(a, 1.0)
  nullifzero(a - 1)
  zeroifnull(a)
  zeroifnull(a * 1.5)
  greatest(a, b, 0.5)
  least(a, b)
  greatest(array(a), array(b))
  least(array(a), array(b))
  decode(a, 1, 'one', NULL, 'none', 'other')
  decode(a, 2, 20)
GIVEN x = 1D ; double('NaN') ; NULL
  isnan(x)
  nanvl(x, 5)
  nanvl(CAST(x AS FLOAT), 5F)
  nanvl(x, NULL)
  greatest(x, 2)
  least(x, 2)
GIVEN d, s = DATE'2024-01-31', '2024-01-31' ; DATE'2024-02-01', '2024-01-31 10:00:00' ; NULL, NULL
  array(d = s, d > '2024-01-31', d = TIMESTAMP'2024-01-31 00:00:00', d BETWEEN '2024-01-01' AND '2024-01-31', d IN ('2024-01-31'))
  coalesce(d, '1999-01-01')
  coalesce(d, TIMESTAMP'2024-01-31 10:00:00')
  coalesce(d, TIMESTAMP_NTZ'2024-01-31 10:00:00')
  greatest(d, DATE'2024-01-15')
GIVEN s = '1' ; '1.5' ; 'é'
  s = 1
  s = 1.0
  s > 'Z'
  s = true
  coalesce(s, 1 / 0)
  assert_true(s = '1')
  assert_true(s = '1', 'bad')
  if(s = '1', 1, raise_error(s))
GIVEN
  1 = true
  coalesce(1, DATE'2024-01-01')
  greatest(1, '2')
  map(1, 2) = map(1, 2)
  '1' + '2'
  'true' AND true
  if(1, 2, 3)
  0.1F = 0.1
  16777217 = 16777216F
  array(rand() BETWEEN 0 AND 1, random() < 1, randn() < 100, length(uuid()) = 36, uniform(3, 5) BETWEEN 3 AND 5, length(randstr(7)) = 7)
  array(current_date() = to_date(now()), curdate() = current_date, current_timestamp() = now(), localtimestamp() = CAST(now() AS TIMESTAMP_NTZ), unix_timestamp() = unix_seconds(now()))
  array(current_timezone(), current_schema(), current_database(), typeof(current_catalog()), typeof(current_user()), typeof(user()), typeof(session_user()))
