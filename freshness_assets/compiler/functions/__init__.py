"""Databricks' built-in functions, one module to a family. Importing one registers it."""
