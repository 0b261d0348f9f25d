"""Databricks statements to definitions. The queries inside them are left to `compiler`."""
