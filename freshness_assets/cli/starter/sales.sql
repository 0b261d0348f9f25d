-- Files in the volume flow to the gold table. With `freshness dev` running, drop another CSV
-- file beside orders.csv, or change a customer, and watch the tables follow.

CREATE OR REFRESH STREAMING TABLE main.bronze.orders
  COMMENT 'Every order that has landed, loaded once'
  TRIGGER ON UPDATE
AS SELECT order_id, customer_id, order_date, CAST(amount AS DECIMAL(10, 2)) AS amount
FROM STREAM read_files('/Volumes/main/raw/orders/', format => 'csv');

CREATE OR REPLACE MATERIALIZED VIEW main.silver.orders_clean (
  CONSTRAINT has_id EXPECT (order_id IS NOT NULL) ON VIOLATION DROP ROW,
  CONSTRAINT positive_amount EXPECT (amount > 0) ON VIOLATION DROP ROW
)
  COMMENT 'Valid orders, with the country of their customer'
  TBLPROPERTIES ('freshness.keep_dropped_rows' = 'true')
  TRIGGER ON UPDATE
AS SELECT orders.*, customers.country
FROM main.bronze.orders
LEFT JOIN main.raw.customers USING (customer_id);

CREATE OR REPLACE MATERIALIZED VIEW main.gold.daily_revenue
  COMMENT 'Revenue by day and country'
  TRIGGER ON UPDATE
AS SELECT order_date, country, count(*) AS orders, sum(amount) AS revenue
FROM main.silver.orders_clean
GROUP BY order_date, country;
