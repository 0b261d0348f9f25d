"""Resolves the names in a syntax tree as Spark does, and builds the plan."""
