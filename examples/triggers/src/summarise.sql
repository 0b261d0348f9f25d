CREATE OR REFRESH MATERIALIZED VIEW cities
AS SELECT city, max(celsius) AS celsius, count(*) AS readings FROM readings GROUP BY city;
