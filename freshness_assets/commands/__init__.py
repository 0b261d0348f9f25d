"""Runs Databricks SQL statements, for `freshness sql`, `Project.sql` and SQL tasks."""
