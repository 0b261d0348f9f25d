"""Frozen descriptions of a project, each with its file and line. Nothing here does I/O."""
