-- One query to a line, over the tables of test_odd_values.py.
SELECT * FROM a
SELECT d, count(*) n FROM a GROUP BY d
SELECT arr, st, count(*) n, max(ts) t FROM a GROUP BY ALL
SELECT DISTINCT d, b, st FROM a
SELECT k, min(d) lo, max(d) hi, min(b) b, max(st) s, min(arr) r FROM a GROUP BY k
SELECT k, sum(d) s, avg(m) m, stddev(m) sd, percentile(m, 0.3) p FROM a WHERE abs(d) < 100 OR isnan(d) GROUP BY k
SELECT x.id, x.mp, y.arr FROM a x JOIN b y ON x.d = y.d
SELECT x.id, y.mp FROM a x FULL JOIN b y ON x.ts = y.ts AND x.st = y.st
SELECT x.k, y.m FROM a x LEFT JOIN b y ON x.day = y.day AND y.f WHERE y.id IS NULL
SELECT window.start s, k, count(*) n FROM a GROUP BY window(ts, '1 hour', '30 minutes'), k
SELECT session_window.start s, session_window.end e, k, count(*) n FROM a GROUP BY session_window(ts, '5 minutes'), k
SELECT date(ts) x, date_trunc('hour', ts) h, sum(m) m FROM a GROUP BY ALL HAVING sum(m) > 0
SELECT * FROM (SELECT k, f, m FROM a) PIVOT (sum(m) FOR f IN (true t, false n))
SELECT id, w, v FROM (SELECT id, m, m * 2 AS m2 FROM a) UNPIVOT (v FOR w IN (m, m2))
SELECT id, key, value FROM a LATERAL VIEW OUTER explode(mp) AS key, value
SELECT id, try_parse_json(js) v, js:a p FROM a
SELECT k, sort_array(collect_list(id)) l, collect_set(day) s, listagg(DISTINCT string(id), ',') WITHIN GROUP (ORDER BY string(id)) t FROM a GROUP BY k
SELECT id, d, sum(m) OVER (PARTITION BY d ORDER BY ts RANGE BETWEEN INTERVAL 1 HOUR PRECEDING AND CURRENT ROW) r, dense_rank() OVER (PARTITION BY arr ORDER BY d) q FROM a
SELECT d, k FROM a EXCEPT ALL SELECT d, k FROM b
SELECT arr, st FROM a INTERSECT SELECT arr, st FROM b
SELECT d, k FROM a ORDER BY d DESC NULLS FIRST, k LIMIT 4
SELECT id FROM a WHERE d NOT IN (SELECT d FROM b WHERE f)
SELECT id, m FROM a WHERE m > (SELECT avg(m) FROM b WHERE b.k = a.k)
SELECT k, sum(m) / (SELECT sum(abs(m)) + 1 FROM a) share, rank() OVER (ORDER BY sum(m)) r FROM a GROUP BY k
SELECT lower(trim(k)) kk, count(DISTINCT id, day) n, approx_count_distinct(b) c, bit_xor(id) x, mode(id) o FROM a GROUP BY 1
SELECT x.id FROM a x JOIN b y ON x.id = y.m JOIN a z ON z.day = date(y.ts) - 277
SELECT x.id, y.id j FROM a x JOIN b y ON x.ts BETWEEN y.ts AND y.ts + INTERVAL 1 MINUTE
SELECT count(*) n, sum(m) s, max(k) k FROM a WHERE false OR id = 3
WITH RECURSIVE r(n) AS (SELECT id FROM a WHERE id < 3 UNION ALL SELECT n + 3 FROM r WHERE n < 7) SELECT n, count(*) c FROM r GROUP BY n
SELECT 1 one FROM a CROSS JOIN b WHERE a.id = 1
SELECT k, try_divide(sum(m), count_if(f)) r, bigint(max(ts) - min(ts)) span FROM a GROUP BY CUBE(k, f)
SELECT a.id, g.n FROM a JOIN (SELECT k, count(*) n FROM b GROUP BY k) g USING (k) QUALIFY rank() OVER (PARTITION BY a.id ORDER BY n DESC) = 1
SELECT k, max_by(mp, struct(id, ts, string(mp))) best FROM a GROUP BY k
SELECT k, ts FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY ts DESC) = 1
SELECT string(d) s, 1 / nullif(d, 0) i FROM a
