"""Creates the example's two source tables. Run it once: `python examples/orders/seed.py`."""

from pathlib import Path

from freshness_assets import Project

HERE = Path(__file__).parent

SOURCES = """
CREATE TABLE IF NOT EXISTS main.raw.customers AS
SELECT * FROM VALUES (1, 'Corner Bakery'), (2, 'Harbour Books'), (3, 'Hill Cycles'), (4, 'Old Mill')
  AS customers(customer_id, name);

CREATE TABLE IF NOT EXISTS main.raw.orders AS
SELECT order_id, customer_id, DATE(order_date) AS order_date, amount::DECIMAL(10, 2) AS amount
FROM VALUES
  (1, 1, '2026-01-05', 120.00), (2, 2, '2026-01-05', 35.50), (3, 1, '2026-01-06', 64.25),
  (4, 3, '2026-01-06', 310.00), (5, 4, '2026-01-07', -12.00), (NULL, 2, '2026-01-07', 18.00)
  AS orders(order_id, customer_id, order_date, amount);
"""


def seed(folder: Path = HERE) -> None:
    if not (folder / "warehouse" / "main" / "raw" / "orders" / "_delta_log").exists():
        Project.load(folder).sql(SOURCES)


if __name__ == "__main__":
    seed()
