"""DuckDB itself: safe SQL text, its names for Spark's types, and connections."""
