"""Streaming tables: each file and each appended row is taken in exactly once."""
