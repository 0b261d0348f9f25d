"""Spark's own SQL tests, its "golden files", run against this engine."""
