"""Materialized views: computing them whole, or patching them from their sources' changes."""
