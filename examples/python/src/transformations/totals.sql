CREATE MATERIALIZED VIEW totals COMMENT 'SQL reads what Python defines.'
AS SELECT station, sum(rides) AS rides, sum(cents) AS cents FROM takings GROUP BY station;
