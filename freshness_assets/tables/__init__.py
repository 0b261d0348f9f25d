"""Pinned snapshots of tables, the changes between them, and guarded commits."""
