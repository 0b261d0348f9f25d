GIVEN s = 'abc' ; '' ; 'é a+b/*~😀' ; repeat('0123456789', 7) || 'xyz' ; '12345678' ; NULL
  array(md5(s), sha(s), sha1(s), sha2(s, 224), sha2(s, 256), sha2(s, 0), sha2(s, 384), sha2(s, 512), sha2(s, 1), md5(binary(s)))
  array(crc32(s), hash(s), xxhash64(s), hash(s, 1, s), xxhash64(s, 1, s), hash(binary(s)))
  array(base64(s), hex(s), url_encode(s), url_decode(url_encode(s)), decode(encode(s, 'utf-8'), 'UTF-8'), string(unbase64(base64(s))), to_char(binary(s), 'hex'), decode(encode(s, 'UTF-16'), 'UTF-16'))
  array(encode(s, 'UTF-16BE'), unhex(s), to_binary(s, 'utf-8'), try_to_binary(s), try_to_binary(s, 'base64'))
  encode(s, 'ISO-8859-1')
  array(is_valid_utf8(s), make_valid_utf8(s) = s, validate_utf8(s) = s, try_validate_utf8(s) = s)
GIVEN s = 'YWJj' ; 'YQ' ; 'YW Jj\nYQ==' ; 'a%20b+c' ; '%zz'
  try_url_decode(s)
  to_binary(s, 'base64')
GIVEN s = 'YQ' ; 'YW Jj\nYQ=='
  unbase64(s)
GIVEN n = 0 ; -1 ; 42 ; NULL
  array(hash(n), hash(bigint(n)), hash(tinyint(n)), hash(n > 0), hash(double(n)), hash(float(n)), hash(n * 1.25), hash(CAST(n * 100 AS DECIMAL(30,10))), hash(date_from_unix_date(n)), hash(timestamp(n)), hash(array(n, NULL, 2)), hash(struct(n, 'a')), hash(NULL), hash(-double(n)))
  array(xxhash64(n), xxhash64(bigint(n)), xxhash64(n > 0), xxhash64(double(n)), xxhash64(float(n)), xxhash64(n * 1.25), xxhash64(CAST(n * 128 AS DECIMAL(30,0))), xxhash64(date_from_unix_date(n)), xxhash64(timestamp(n)), xxhash64(array(string(n), 'b'), n), xxhash64(struct(n, 'a')))
GIVEN u = 'https://me:pw@Example.com:8080/a/b%20c?x=1&y=&xy=3#top' ; 'http://a.b' ; '/path?x=2' ; 'mailto:a@b.c' ; 'http://a_b.c/d' ; 'not a url' ; '' ; NULL
  array(try_parse_url(u, 'HOST'), try_parse_url(u, 'PATH'), try_parse_url(u, 'QUERY'), try_parse_url(u, 'REF'), try_parse_url(u, 'PROTOCOL'), try_parse_url(u, 'FILE'), try_parse_url(u, 'AUTHORITY'), try_parse_url(u, 'USERINFO'), try_parse_url(u, 'host'))
  array(parse_url(u, 'QUERY', 'x'), parse_url(u, 'QUERY', 'y'), parse_url(u, 'QUERY', 'z'))
