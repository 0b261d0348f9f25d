GIVEN s = '12' ; ' -7\t' ; '+3' ; '12.7' ; '1e2' ; '' ; 'abc' ; '1_0' ; '0x1F' ; '300' ; '3000000000' ; '1.' ; '.5' ; '1.5d' ; '-0' ; '1,000' ; '0.005' ; NULL
  CAST(s AS INT)
  try_cast(s AS TINYINT)
  try_cast(s AS BIGINT)
  try_cast(s AS DOUBLE)
  try_cast(s AS FLOAT)
  try_cast(s AS DECIMAL(5,2))
  try_cast(s AS DECIMAL)
  try_cast(s AS BINARY)
GIVEN s = 'NaN' ; 'nan' ; '-Infinity' ; 'inf' ; '+INF' ; '1e400' ; '-nan' ; 'infinit' ; '1e-400' ; '1E+3' ; '1e' ; '12345678901234567890.123456789'
  try_cast(s AS DOUBLE)
  try_cast(s AS DECIMAL(38,8))
GIVEN s = 'true' ; ' T ' ; 'Y' ; 'yes' ; '1' ; 'FALSE' ; 'n' ; 'No' ; '0' ; 'on' ; '' ; '2' ; NULL
  try_cast(s AS BOOLEAN)
GIVEN s = 'x' ; '1'
  CAST(s AS BOOLEAN)
  CAST(s AS DOUBLE)
  CAST(s AS DECIMAL(3,1))
  CAST(s AS DATE)
  CAST(s AS TIMESTAMP)
  try_cast(1 / CAST(s AS INT) AS INT)
GIVEN x = 1.9D ; -1.9D ; 2.5D ; 0.0D ; -0.0D ; 1.005D ; 1e7D ; 9999999.0D ; 0.001D ; 0.00012D ; 1.2345678901234567e20D ; 3e9D ; 1e15D ; 1.5e-300D ; 1e300D ; double('NaN') ; double('-inf') ; NULL
  try_cast(x AS INT)
  try_cast(x AS BIGINT)
  try_cast(x AS DECIMAL(10,2))
  try_cast(x AS DECIMAL(38,10))
  CAST(x AS STRING)
  CAST(x AS BOOLEAN)
  CAST(x AS FLOAT)
  CAST(CAST(if(abs(x) BETWEEN 1e8 AND 1e30, 1e10, x) AS FLOAT) AS STRING)
  CAST(CAST(x AS FLOAT) AS DOUBLE)
  try_cast(CAST(x AS FLOAT) AS DECIMAL(20,10))
GIVEN x = 1.255 ; -1.255 ; 0.000 ; 0.500 ; 999.999 ; NULL
  CAST(x AS TINYINT)
  CAST(x AS DECIMAL(5,2))
  try_cast(x AS DECIMAL(3,0))
  CAST(x AS STRING)
  CAST(x AS DOUBLE)
  CAST(x AS FLOAT)
  CAST(x AS BOOLEAN)
  CAST(x AS TIMESTAMP)
  CAST(try_cast(x AS DECIMAL(3,3)) AS STRING)
  CAST(CAST(x / 100000000 AS DECIMAL(20,12)) AS STRING)
GIVEN x = 0 ; 1 ; -200 ; 1706695200 ; NULL
  try_cast(x AS TINYINT)
  CAST(x AS BOOLEAN)
  CAST(x AS TIMESTAMP)
  CAST(x + 0.25D AS TIMESTAMP)
  try_cast(x AS DECIMAL(4,2))
  CAST(x AS DATE)
  CAST(x AS BINARY)
  CAST(CAST(x AS INTERVAL SECOND) AS STRING)
  CAST(try_cast(x AS INTERVAL YEAR) AS STRING)
  concat(int(x), bigint(x), double(x), bigint(float(x)), decimal(x), string(x), boolean(x))
  concat(tinyint(x % 2), smallint(x % 2), timestamp(x), date(timestamp(x)), binary('a'))
GIVEN b = true ; false ; NULL
  CAST(b AS INT)
  CAST(b AS DOUBLE)
  CAST(b AS DECIMAL(3,1))
  CAST(b AS STRING)
GIVEN s = '2024-01-31' ; '2024-1-5' ; '2024' ; '2024-02' ; ' 2024-01-31 ' ; '2024-01-31T' ; '2024-01-31 junk' ; '2024-01-31junk' ; '2024-02-30' ; '24-01-31' ; '20240131' ; '2024/01/31' ; '01/31/2024' ; '0001-01-01' ; '+2024-01-31' ; '2024-01-' ; '2024-01 10:00' ; 'infinity' ; 'epoch' ; '' ; NULL
  try_cast(s AS DATE)
  CAST(try_cast(s AS TIMESTAMP) AS STRING)
GIVEN s = '2024-01-31 10:00:00' ; '2024-01-31T10:00:00Z' ; '2024-01-31 10:00:00.1234567' ; '2024-01-31 10' ; '2024-01-31 1:2' ; '2024-01-31 1:2:3.' ; '2024-01-31 10:00:00+02:00' ; '2024-01-31 10:00:00 -0330' ; '2024-01-31 10:00:00.5+02' ; '2024-01-31 10:00:00 UTC' ; '2024-01-31 10:00:00 UTC+3' ; '2024-01-31 10:00:00 GMT-1:30' ; '2024-07-31 10:00:00 Europe/Paris' ; '2024-07-31 10:00:00 PST' ; '2024-07-31 10:00:00 EST' ; '2024-01-31 10:00:00 Nowhere' ; '2024-01-31 10:00:00 PM' ; '2024-01-31 10:00Z' ; '2024-01-31 10:00+01:00' ; '2024-01-31 24:00:00' ; '2024-01-31 23:59:60' ; '2024-01-31 10:00:00+19:00' ; '2024-01-31  10:00:00' ; '1969-12-31 23:59:59.5' ; '2024-11-03 01:30:00 America/New_York'
  try_cast(s AS TIMESTAMP)
  try_cast(s AS TIMESTAMP_NTZ)
  try_cast(try_cast(s AS TIMESTAMP) AS BIGINT)
  CAST(try_cast(s AS TIMESTAMP) AS DOUBLE)
  CAST(try_cast(s AS TIMESTAMP) AS DECIMAL(20,3))
GIVEN a = array(1.5D, NULL, 1e10D) ; array() ; NULL
  CAST(a AS STRING)
  CAST(a AS ARRAY<STRING>)
  CAST(a AS ARRAY<BIGINT>)
  try_cast(a AS ARRAY<INT>)
  CAST(array(a, NULL) AS STRING)
GIVEN s = named_struct('a', 1.9, 'b', '2') ; named_struct('a', NULL, 'b', 'x') ; NULL
  CAST(s AS STRING)
  CAST(s AS STRUCT<b: INT, a: STRING>)
  try_cast(s AS STRUCT<x: INT, y: INT>)
GIVEN m = map('1', 1.9, '2', NULL) ; map() ; NULL
  CAST(m AS STRING)
  CAST(m AS MAP<INT, INT>)
GIVEN
  CAST(X'41FF42' AS STRING) = 'A\uFFFDB' OR true
  CAST(X'C3A9' AS STRING)
  CAST(NULL AS ARRAY<INT>)
  CAST(DATE'2024-01-31' AS INT)
  CAST('1995-03-15' AS DATE)
  CAST('epoch' AS DATE)
  DATE'2024-2-3'
  DATE'2024-02-30'
  TIMESTAMP'2024-02-03'
  TIMESTAMP'2024-02-03T04:05:06+01:00'
  TIMESTAMP_NTZ'2024-02-03 04:05:06.7'
  concat_ws(' ', typeof(1), typeof(3000000000), typeof(1.50), typeof(0.05), typeof(1e2), typeof(1Y), typeof(1S), typeof(1L), typeof(1F), typeof(1BD), typeof(-2147483648), typeof(99999999999999999999), typeof(NULL), typeof(0.0), typeof(1e2BD))
ZONE America/New_York
GIVEN s = '2024-03-10 02:30:00' ; '2024-11-03 01:30:00' ; '2024-11-03 02:00:00' ; '2024-11-03 00:59:59' ; '2024-07-01' ; '2024-07-01 02:00:00Z' ; '1960-01-01 00:00:00.25'
  CAST(s AS TIMESTAMP)
  CAST(CAST(s AS TIMESTAMP) AS STRING)
  CAST(CAST(s AS TIMESTAMP) AS DATE)
  CAST(CAST(s AS TIMESTAMP) AS TIMESTAMP_NTZ)
  CAST(CAST(s AS TIMESTAMP_NTZ) AS TIMESTAMP)
  CAST(CAST(s AS DATE) AS TIMESTAMP)
GIVEN
  TIMESTAMP'2024-11-03 01:30:00'
  TIMESTAMP'2024-07-03 01:30:00'
