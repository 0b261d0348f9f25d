GIVEN a, b = 7, 2 ; -7, 2 ; 7, -3 ; -7, -3 ; 0, 5 ; NULL, 0 ; 1, NULL
  a + b
  a - b
  a * b
  a / b
  a div b
  a % b
  mod(a, b)
  pmod(a, b)
  -a
  +a
  negative(a) + positive(b)
  a + 1L
  CAST(a AS TINYINT) * CAST(b AS SMALLINT)
  a + 1.5F
  1.5F * CAST(a AS FLOAT)
  CAST(a AS FLOAT) / 3F
  a * 1.5
  a / 3.0
  1.0 * a / b
  a % 2.5
  a % 2.5D
  pmod(a, 2.5)
  pmod(a * 1.5D, b)
  a div 0.3
  a + '2'
  '1.5' * CAST(a AS DOUBLE)
  '3' / b
  '3' + 1.5 + a
  a + NULL
  NULL / a
  abs(a)
  abs(a * 1.5)
  abs('-1.5')
  -'2'
GIVEN a, b = 2147483647, 1 ; -2147483648, -1 ; 1, 0
  a + b
  a * b
  -a
  abs(a)
  a / b
  a div b
  a % b
  pmod(a, b)
  CAST(a AS DOUBLE) % b
  a * 1.0 / b
  try_add(a, b)
  try_subtract(a, -b)
  try_multiply(a, b)
  try_divide(a, b)
  try_divide(a * 1.0, b)
  try_mod(a, b)
  CASE WHEN b <> 0 THEN a / b END
  a + 1 > a
  a / nullif(b, 0)
GIVEN a, b = 1.00, 8.0000 ; -2.00, 3.0000 ; 12345678.91, 0.0007 ; 0.01, -1280.0000 ; 99999999.99, 9999.9999 ; NULL, 1.0000
  a + b
  a - b
  a * b
  a / b
  a % b
  a div b
  a * 100
  a / 100
  100 / a
  a + 1
  a + CAST(1 AS INT)
  a * 100L
  a * 2Y
  a * -1
  a * 0.5D
  a * b * b
  a * b * a * b
  a / b / b
  a / b * 100
  CAST(a AS DECIMAL(18,2)) * CAST(a AS DECIMAL(18,2))
  CAST(a AS DECIMAL(18,2)) + CAST(b AS DECIMAL(18,10))
  CAST(a AS DECIMAL(38,18)) * CAST(b AS DECIMAL(38,18))
  CAST(a AS DECIMAL(38,18)) / CAST(b AS DECIMAL(38,18))
  CAST(a AS DECIMAL(38,18)) + CAST(b AS DECIMAL(38,18))
  CAST(a AS DECIMAL(38,10)) * CAST(b AS DECIMAL(38,10))
  CAST(a AS DECIMAL(38,2)) - CAST(b AS DECIMAL(38,20))
  CAST(a AS DECIMAL(38,2)) / CAST(b AS DECIMAL(38,4))
  CAST(a AS DECIMAL(38,2)) % CAST(b AS DECIMAL(38,20))
  CAST(a AS DECIMAL(38,0)) / CAST(b AS DECIMAL(38,30))
  CAST(a AS DECIMAL(38,18)) / 7
  CAST(a AS DECIMAL(38,18)) * 1.0825
  CAST(a AS DECIMAL(28,2)) / CAST(b AS DECIMAL(28,4)) * CAST(a AS DECIMAL(28,2))
GIVEN a, b = 99999999999999999999.999999999999999999, 0.333333333333333333 ; -12345678901234567890.123456789012345678, 98765432.109876543210987654 ; 1.000000500000000000, -1.000000000000000000 ; 1234567.123456789012345678, 99999999999999999999.999999999999999999
  a + b
  a - b
  try_multiply(a, b)
  try_divide(a, b)
  a % b
  CAST(a AS DOUBLE)
GIVEN a = 99999999999999999999999999999999999999 ; 1
  a + 1
  a * 10
  a + 0.5
  a / 0.1
  a > 0.5
  try_add(a, 1)
GIVEN a, b = 1e308D, 10D ; double('NaN'), 1D ; double('inf'), double('inf') ; -0.0D, 2D
  a * b
  a + b
  a / b
  a % b
  a = b
  a > b
  a = 0
GIVEN a, b = 6, 3 ; -8, 33 ; 2147483647, 1 ; 1, -1 ; NULL, 1
  a & b
  a | b
  a ^ b
  ~a
  a << b
  a >> b
  a >>> b
  shiftleft(CAST(a AS BIGINT), b)
  shiftright(CAST(a AS BIGINT), b)
  shiftrightunsigned(CAST(a AS BIGINT), b)
  shiftleft(1Y, b)
  bit_count(a)
  bit_count(a > 0)
  bit_get(a, 2)
  getbit(a, b)
  a & 1L
