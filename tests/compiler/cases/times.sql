GIVEN s = '9:05' ; '23:59:59.9999999' ; ' T1:2:3. ' ; '12:30 am' ; '1:02:03PM' ; '0:30 PM' ; '24:00' ; '1:60' ; '1:2:60' ; '9' ; '1:00:00Z' ; NULL
  try_cast(s AS TIME)
  string(try_cast(s AS TIME(2)))
  to_time(s)
  try_to_time(s, 'H:mm')
GIVEN a, b = TIME '00:00:00', TIME '23:59:59.999999' ; TIME '13:45:30.25', TIME '12:00' ; NULL, TIME '01:00'
  a < b
  a = '13:45:30.25'
  greatest(a, b)
  a - b
  a + INTERVAL 11 HOURS
  CAST(a AS TIME(0)) - INTERVAL 1 MINUTE
  CAST(a AS TIME(0)) + INTERVAL 0.5 SECONDS
  a + INTERVAL 1 MONTH
  a + NULL
  a - NULL
  CAST(b AS INT)
  CAST(b AS DECIMAL(7,2))
  CAST(b AS DOUBLE)
  hour(a) * 10000 + minute(a) * 100 + second(a)
  extract(SECOND FROM a)
  extract(DAY FROM a)
  time_trunc('minute', a)
  time_trunc('day', b)
  time_diff('SECOND', a, b)
  time(string(b))
  make_timestamp_ntz(DATE '2024-02-29', a)
  to_json(named_struct('t', a))
  from_json('{"t": "07:08"}', 't TIME')
  max(a) OVER (ORDER BY b)
GIVEN h, m, s = 1, 2, 3.5 ; 24, 0, 0 ; -1, 0, 0 ; 1, 60, 0 ; 1, 0, 60 ; NULL, 0, 0
  make_time(h, m, s)
GIVEN
  typeof(current_time(3))
  CAST(TIMESTAMP_NTZ '1969-12-31 22:30:01.5' AS TIME(0))
ZONE America/New_York
GIVEN d = DATE '2024-03-10' ; NULL
  make_timestamp(d)
  make_timestamp(d, TIME '02:30')
  try_make_timestamp_ltz(d, TIME '02:30', 'Asia/Tokyo')
-- Patterns.
GIVEN t = TIMESTAMP '1850-01-01 12:00:00' ; TIMESTAMP '2024-07-01 12:00:00'
  date_format(t, 'X XX XXX XXXX XXXXX x xxxx Z ZZZZ ZZZZZ O OOOO GG GGGG')
GIVEN s = '2024 02 060' ; '2024 03 060' ; '002024 02 060'
  try_to_timestamp(s, 'y MM DDD')
  try_to_timestamp(s, 'yyyyyy MM DDD')
GIVEN z = 'BST' ; 'IST' ; 'NPT' ; 'CEST' ; 'XYZ'
  try_to_timestamp('2024-07-01 ' || z, 'yyyy-MM-dd z')
