USE CATALOG IDENTIFIER(:catalog);
SELECT city, celsius FROM weather.cities ORDER BY celsius DESC LIMIT 1;
