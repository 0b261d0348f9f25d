GIVEN s = 'Hello wORLD' ; '' ; ' a.b.c\t ' ; 'Straße ΟΔΟΣ é😀' ; NULL
  array(upper(s), ucase(s), lower(s), lcase(s), initcap(s), reverse(s), quote(s), soundex(s), mask(s), mask(s, NULL, 'q', 'd', '*'))
  array(length(s), len(s), char_length(s), character_length(s), octet_length(s), bit_length(s), ascii(s), length(binary(s)))
  array(trim(s), ltrim(s), rtrim(s), btrim(s), btrim(s, 'HD'), trim(BOTH ' aH' FROM s), trim(LEADING 'He' FROM s), trim(TRAILING 'DL' FROM s))
  array(concat(s, 1, 2.50), s || '!', concat(), concat_ws('-', s, NULL, array('x', NULL, s), 1), concat_ws(s, 'a', 'b'), concat_ws(','), concat_ws(',', array()))
  array(replace(s, 'l'), replace(s, '', 'x'), replace(s, '.', '--'), translate(s, 'lol.', '01'), overlay(s PLACING '_' FROM 3), overlay(s, 'xy', 2, 0))
  array(contains(s, 'é'), startswith(s, ''), endswith(s, 'D'), s LIKE 'H_l%', s NOT LIKE '%.%', s ILIKE '%world', like(s, s), ilike(s, '%É_'), s LIKE 'a!%' ESCAPE '!')
  array(instr(s, 'é'), instr(s, ''), locate('l', s), locate('l', s, 4), locate('l', s, 0), position('.' IN s), position('', s, 3), find_in_set(s, 'a,,Hello wORLD'), levenshtein(s, 'Strasse'), levenshtein(s, 'Hello', 5))
GIVEN s, n = 'a.bé.c', 2 ; 'a.bé.c', -2 ; 'a.bé.c', 0 ; 'a.bé.c', 9 ; 'a.bé.c', -9 ; '', 1 ; 'abc', NULL ; NULL, 1
  array(substring(s, n), substr(s, n, 4), substring(s FROM 2 FOR n), left(s, n), right(s, n), repeat(s, n), space(n), substring_index(s, '.', n))
  array(lpad(s, n), rpad(s, n, 'xy'), lpad(s, n, ''), lpad(n, 4, '0'), chr(n + 64), char(n * 100))
  array(substring(binary(s), n, 3), left(binary(s), n), lpad(binary(s), 9), concat(binary(s), X'00'))
  split_part(s, '.', n)
  elt(n, 'a', s)
  split(s, '\\.', n)
  array(concat(array(n), array(1.5)), reverse(array(n, 1)))
GIVEN s = '79927398713' ; '79927398710' ; '' ; 'Tymczak' ; 'Ashcraft' ; 'Pfister' ; 'a_b' ; NULL
  luhn_check(s)
  soundex(s)
  s LIKE 'a\\_b'
GIVEN s = 'a1b22c333' ; '' ; 'Ab  cd\n' ; 'x@y.com' ; 'é-aa,,' ; NULL
  array(s RLIKE '\\d{2}', s REGEXP '^\\w+$', regexp(s, 'd$'), regexp_like(s, '(?i)^A'), rlike(s, '(.)\\1'), s RLIKE '^(?=.*\\d)(?!x)', s RLIKE s, s RLIKE '\\p{Alpha}\\p{Digit}', s RLIKE '\\Qy.c\\E', s RLIKE '[a-z&&[^a-w]]', s RLIKE '\\u00e9')
  array(regexp_extract(s, '(\\d+)'), regexp_extract(s, '([a-z])(\\d)?', 2), regexp_extract(s, '\\w+', 0), regexp_extract(s, '(?<=@)(.+)'), regexp_extract(s, '(.+)$'), regexp_extract(s, '(?<n>\\d++)'), regexp_substr(s, '\\d+'))
  array(regexp_replace(s, '(\\d)(\\w)', '$2-$1'), regexp_replace(s, '\\s+', ' '), regexp_replace(s, '\\d*', '#'), regexp_replace(s, '[^\\w.]', '\\$'), regexp_replace(s, '\\d(?=\\d)', '*'), regexp_replace(s, '\\d', '', 4), regexp_replace(s, '^.|.$', '<$0>'), regexp_replace(s, '(?<l>[a-z])', '$1$1'), regexp_replace(s, 'a', '\\\\\\\\'), regexp_replace(s, '@', s))
  array(regexp_extract_all(s, '(\\d+)'), regexp_extract_all(s, '([a-z])(\\d)?', 2), regexp_extract_all(s, '\\d*', 0), regexp_extract_all(s, '(?<=\\d)[a-z]', 0))
  array(regexp_count(s, '\\d+'), regexp_count(s, 'a*'), regexp_instr(s, '\\d\\d'), regexp_instr(s, 'aa'))
  array(split(s, '\\d+'), split(s, ','), split(s, ''), split(s, '[0-9]', 2), split(s, '(?=[a-c])'), split(s, '\\s*'), split(s, '.'), split(s, '|'), split(s, '', 2))
  regexp_extract(s, '\\d+')
ZONE UTC
GIVEN s = 'São Paulo' ; 'Renée and José' ; 'MÜLLER müller' ; 'help: a-b.c|d' ; 'abcdef' ; 'a\r\n' ; '' ; NULL
  array(regexp_replace(s, '\\bS\\b', 'South'), regexp_extract(s, '\\b(\\w+)\\b$'), regexp_replace(s, '\\B', '-'))
  array(s RLIKE '\\bJosé\\b', s RLIKE '(?i)^müller', s RLIKE '(?iu)^müller', s RLIKE '(?i)^m[a-zü]l', s RLIKE '(?i)\\Qsão\\E P')
  array(regexp_replace(s, '[[:alpha:]]', '#'), regexp_replace(s, '[\\w-.]', '*'), regexp_replace(s, '[^\\d-a:]', '*'), regexp_replace(s, '$', '!'))
  array(split(s, '(?<=\\G..)'), split(s, '\\b'), regexp_extract_all(s, 'l*', 0))
GIVEN s = 'ßa ǆ' ; 'ﬁrst day' ; 'élan  İZMİR' ; '' ; NULL
  initcap(s)
