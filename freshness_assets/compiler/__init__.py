"""Databricks SQL to a typed plan, and that plan to DuckDB SQL with the same answer."""
