"""AUTO CDC: a change feed applied as SCD type 1 or 2, whatever its order and batching."""
