# `freshness test` runs this on the rows below, and touches no table.
unit_tests:
  - name: adds_up_each_day_and_country
    dataset: main.gold.daily_revenue
    given:
      - input: main.silver.orders_clean
        rows:  # A column that is left out is NULL.
          - {order_date: 2026-03-02, country: FR, amount: 10.00}
          - {order_date: 2026-03-02, country: FR, amount: 2.50}
          - {order_date: 2026-03-02, amount: 4.00}
    expect:
      rows:  # In any order.
        - {order_date: 2026-03-02, country: FR, orders: 2, revenue: 12.50}
        - {order_date: 2026-03-02, country: null, orders: 1, revenue: 4.00}
