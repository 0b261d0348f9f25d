CREATE OR REFRESH STREAMING TABLE readings
AS SELECT * FROM STREAM read_files(
  '${landing}', format => 'json', schema => 'city STRING, celsius INT, taken_at TIMESTAMP'
);
