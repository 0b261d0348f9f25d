CREATE TABLE main.raw.customers (customer_id INT, name STRING, country STRING);

INSERT INTO main.raw.customers VALUES
  (1, 'Corner Bakery', 'FR'),
  (2, 'Harbour Books', 'GB'),
  (3, 'Hilltop Garage', 'FR'),
  (4, 'Lakeside Cafe', 'US');
