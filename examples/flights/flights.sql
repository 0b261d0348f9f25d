-- feed.py drops one CSV file a day into the volume. Nothing here has a schedule.

CREATE OR REFRESH STREAMING TABLE main.bronze.flights
  COMMENT 'Every flight that left New York in 2013, as the files give it.'
  TRIGGER ON UPDATE
AS SELECT *, _metadata.file_name AS source_file
FROM STREAM read_files(
  '/Volumes/main/landing/flights/',
  format => 'csv',
  nullValue => 'NA',
  schemaHints => 'dep_delay INT, arr_delay INT, distance INT'
);

CREATE OR REFRESH MATERIALIZED VIEW main.bronze.airlines
  COMMENT 'Airline names by carrier code.'
  TRIGGER ON UPDATE
AS SELECT carrier, name
FROM read_files('/Volumes/main/landing/airlines/', format => 'csv');

CREATE OR REFRESH MATERIALIZED VIEW main.silver.departures (
  CONSTRAINT known_airport EXPECT (origin IN ('EWR', 'JFK', 'LGA')) ON VIOLATION FAIL UPDATE,
  CONSTRAINT has_distance EXPECT (distance > 0) ON VIOLATION DROP ROW,
  CONSTRAINT took_off EXPECT (dep_delay IS NOT NULL)
)
  COMMENT 'Flights with a date and an airline name. A cancelled one has no delay.'
  TRIGGER ON UPDATE
AS SELECT
  make_date(f.year, f.month, f.day) AS flight_date,
  a.name AS airline,
  f.flight, f.origin, f.dest, f.distance, f.dep_delay, f.arr_delay
FROM main.bronze.flights AS f
LEFT JOIN main.bronze.airlines AS a ON a.carrier = f.carrier;

CREATE OR REFRESH MATERIALIZED VIEW main.gold.airport_delays
  COMMENT 'Flights and mean departure delay in minutes, by airport and for all three.'
  TRIGGER ON UPDATE
AS SELECT
  coalesce(origin, 'all') AS airport,
  count(*) AS flights,
  round(avg(dep_delay), 2) AS mean_delay
FROM main.silver.departures
GROUP BY ROLLUP (origin);

CREATE OR REFRESH MATERIALIZED VIEW main.gold.daily_delays
  COMMENT 'Flights, cancellations and the worst delay of each day.'
  TRIGGER ON UPDATE AT MOST EVERY INTERVAL 30 SECONDS
AS SELECT
  flight_date,
  count(*) AS flights,
  count_if(dep_delay IS NULL) AS cancelled,
  max(dep_delay) AS worst_delay
FROM main.silver.departures
GROUP BY flight_date;

CREATE OR REFRESH MATERIALIZED VIEW main.gold.airline_ranking
  COMMENT 'Airlines by the share of their flights that arrived within 15 minutes of the plan.'
  TBLPROPERTIES ('freshness.target_lag' = '2 minutes')
AS SELECT airline, on_time, rank() OVER (ORDER BY on_time DESC) AS place
FROM (
  SELECT airline, round(count_if(arr_delay <= 15) / count(*), 3) AS on_time
  FROM main.silver.departures
  GROUP BY airline
);
