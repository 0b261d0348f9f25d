CREATE STREAMING TABLE bronze.sales
AS SELECT * FROM STREAM read_files('/Volumes/main/raw/sales', format => 'csv');

CREATE MATERIALIZED VIEW silver.by_shop
AS SELECT shop, count(*) AS sales, sum(cents) AS cents FROM bronze.sales GROUP BY shop;

CREATE MATERIALIZED VIEW silver.by_product
AS SELECT product, count(*) AS sales, avg(cents) AS mean FROM bronze.sales GROUP BY product;

CREATE MATERIALIZED VIEW silver.ranges
AS SELECT shop, count(DISTINCT product) AS products FROM bronze.sales GROUP BY shop;

CREATE MATERIALIZED VIEW silver.medians
AS SELECT product, median(cents) AS cents FROM bronze.sales GROUP BY product;

CREATE MATERIALIZED VIEW silver.latest
AS SELECT shop, id, cents FROM bronze.sales
QUALIFY row_number() OVER (PARTITION BY shop ORDER BY id DESC) = 1;

CREATE MATERIALIZED VIEW silver.largest
AS SELECT id, cents FROM bronze.sales ORDER BY cents DESC, id LIMIT 10;

CREATE MATERIALIZED VIEW silver.paid (
  CONSTRAINT not_free EXPECT (cents > 0) ON VIOLATION DROP ROW
) AS SELECT id, shop, cents FROM bronze.sales;

CREATE MATERIALIZED VIEW silver.bands
AS SELECT cents div 1000 AS band, count(*) AS sales FROM bronze.sales GROUP BY ALL;

CREATE MATERIALIZED VIEW gold.shops
AS SELECT * FROM silver.by_shop JOIN silver.ranges USING (shop);
