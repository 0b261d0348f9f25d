-- A commit to main.raw.orders refreshes the silver view, and that refreshes the gold ones.

CREATE OR REPLACE MATERIALIZED VIEW main.silver.orders_clean (
  CONSTRAINT has_id EXPECT (order_id IS NOT NULL) ON VIOLATION DROP ROW,
  CONSTRAINT positive_amount EXPECT (amount > 0)
)
  COMMENT 'Orders that have an id.'
  TRIGGER ON UPDATE
AS SELECT order_id, customer_id, order_date, amount
FROM main.raw.orders;

CREATE OR REPLACE MATERIALIZED VIEW main.gold.daily_revenue
  COMMENT 'Revenue by day.'
  TRIGGER ON UPDATE
AS SELECT order_date, sum(amount) AS total_revenue, count(*) AS orders
FROM main.silver.orders_clean
GROUP BY order_date;

CREATE OR REPLACE MATERIALIZED VIEW main.gold.top_customers
  COMMENT 'The three customers who spent most.'
  TRIGGER ON UPDATE AT MOST EVERY INTERVAL 1 MINUTE
AS SELECT c.name, sum(o.amount) AS spent
FROM main.silver.orders_clean AS o
JOIN main.raw.customers AS c USING (customer_id)
GROUP BY c.name
ORDER BY spent DESC, c.name
LIMIT 3;
