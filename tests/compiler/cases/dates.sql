GIVEN d, n = DATE'2024-01-31', 1 ; DATE'2021-01-03', -13 ; DATE'1969-12-31', 0 ; DATE'2024-02-29', 12 ; NULL, 1
  array(year(d), quarter(d), month(d), day(d), dayofmonth(d), dayofweek(d), weekday(d), weekofyear(d), dayofyear(d), hour(d), unix_date(d), year(string(d)))
  array(extract(YEAROFWEEK FROM d), extract(DOW FROM d), date_part('dow_iso', d), datepart('W', d), datediff(d, '2024-01-01'), date_diff(d, DATE'2000-01-01'))
  array(date_add(d, n), dateadd(d, n), date_sub(d, n), add_months(d, n), last_day(d), next_day(d, 'su'), next_day(d, 'Wednesday'), d + n, n + d, d - n, make_date(year(d), 2, 28), date_from_unix_date(n))
  array(trunc(d, 'yy'), trunc(d, 'MON'), trunc(d, 'quarter'), trunc(d, 'week'), trunc(d, 'day'), d + INTERVAL 1 MONTH, d - INTERVAL '1-1' YEAR TO MONTH, d + INTERVAL 2 WEEKS, d + n * INTERVAL 1 YEAR, d + make_interval(0, n, 0, 1))
  array(dayname(d), monthname(d), string(d - DATE'2024-01-01'), string(d + INTERVAL 1 HOUR), string(d) + INTERVAL 1 DAY, string(d + n * INTERVAL 1 DAY), to_char(d, 'yyyy/MM'))
  array(months_between(d, DATE'2023-11-30'), months_between(d, TIMESTAMP'2023-03-15 12:30:00', false))
  d - DATE'2024-01-01'
  dateadd(MONTH, n, d)
  make_date(2023, n, 29)
GIVEN n = 3 ; -100 ; NULL
  array(string(n * INTERVAL '1 02:03:04.5' DAY TO SECOND), string(INTERVAL 1 HOUR / n), string(INTERVAL 1 YEAR * n / 7), string(make_ym_interval(1, n)), string(make_dt_interval(0, n, 2, 3.5)), string(make_interval(1, n, 1, 1, n, 0, 1.5)), string(try_make_interval(n)), string(abs(n * INTERVAL 1 DAY) - INTERVAL 90 MINUTES), string(INTERVAL '1 day 2 hours'), string(-INTERVAL '10:30' HOUR TO MINUTE), string(CAST('1 02' AS INTERVAL DAY TO HOUR)))
  array(extract(DAY FROM n * INTERVAL 25 HOURS), extract(HOUR FROM n * INTERVAL 25 HOURS), extract(MONTH FROM make_ym_interval(0, n)), bigint(n * INTERVAL 1 MINUTE), n * INTERVAL 1 DAY div INTERVAL 7 HOURS, int(INTERVAL 5 DAYS), int(n * INTERVAL 1 DAY > INTERVAL 71 HOURS))
  array(make_timestamp(2024, 1, 2, 3, 4, 5.5 + n * 0), make_timestamp_ltz(2024, 7, 2, 3, 4, 60, 'CET'), try_make_timestamp(2024, n, 1, 0, 0, 0), try_make_timestamp_ltz(2024, 1, 1, n, 0, 0), timestamp_seconds(n * 1.5), timestamp_millis(n), timestamp_micros(n))
  array(make_timestamp_ntz(2024, 1, 2, 3, 4, 5), try_make_timestamp_ntz(2024, 1, n, 3, 4, 5))
GIVEN ts, z = TIMESTAMP'2024-03-10 02:30:00', 'America/New_York' ; TIMESTAMP'2024-11-03 01:30:00', 'America/New_York' ; TIMESTAMP'2024-07-01 00:00:00', '+05:30' ; TIMESTAMP'2024-07-01 00:00:00', 'GMT-8' ; TIMESTAMP'2024-07-01 00:00:00', 'PST' ; TIMESTAMP'2024-07-01 00:00:00', 'IST' ; TIMESTAMP'2024-07-01 00:00:00', 'Nowhere' ; NULL, 'UTC'
  array(from_utc_timestamp(ts, z), to_utc_timestamp(ts, z), from_utc_timestamp(ts, 'UTC+1'), to_utc_timestamp(ts, 'EST'))
  array(convert_timezone(z, 'Asia/Tokyo', ts), convert_timezone(z, ts))
ZONE America/New_York
GIVEN ts = TIMESTAMP'2024-03-09 02:30:15.123456' ; TIMESTAMP'2024-11-03 05:30:00Z' ; TIMESTAMP'2024-11-03 06:30:00Z' ; TIMESTAMP'2024-01-31 23:59:59' ; TIMESTAMP'1969-12-31 23:59:59.5Z' ; NULL
  array(year(ts), day(ts), hour(ts), minute(ts), second(ts), extract(HOUR FROM ts), unix_timestamp(ts), to_unix_timestamp(date(ts)), unix_seconds(ts), unix_millis(ts), unix_micros(ts))
  extract(SECOND FROM ts)
  array(date_trunc('YEAR', ts), date_trunc('week', ts), date_trunc('DD', ts), date_trunc('hour', ts), date_trunc('MINUTE', ts), date_trunc('millisecond', ts), date_trunc('junk', ts))
  array(ts + INTERVAL 1 DAY, ts + INTERVAL 24 HOURS, ts + INTERVAL 1 HOUR, ts - INTERVAL 30 MINUTES, ts + INTERVAL 1 MONTH, ts + make_interval(0, 0, 0, 0, 24), timestampadd(HOUR, 24, ts), timestampadd(DAY, 1, ts), timestampadd(QUARTER, -1, ts), date_add(SECOND, 90, ts))
  array(timestampdiff(HOUR, TIMESTAMP'2024-03-11 00:00:00', ts), timestampdiff(MONTH, TIMESTAMP'2024-02-09 03:00:00', ts), datediff(YEAR, ts, TIMESTAMP'2025-03-09 02:00:00'), timediff(WEEK, ts, DATE'2024-12-01'), timestampdiff(MONTH, ts, DATE'2024-03-01'))
  ts - TIMESTAMP'2024-03-11 00:00:00'
  months_between(ts, DATE'2024-01-15')
  array(date_format(ts, 'yyyy-MM-dd HH:mm:ss.SSSSSS'), date_format(ts, "yy M d H m s h a 'o''clock' %"), date_format(ts, 'EEE EEEE MMM MMMM LLL D DDD Q QQQ QQQQ G'), date_format(ts, 'S SS SSSSSSSSS k KK y F'), date_format(ts, 'X XX XXX x Z ZZZZZ VV'), from_unixtime(unix_timestamp(ts)), from_unixtime(0, 'dd/MM/yyyy'))
