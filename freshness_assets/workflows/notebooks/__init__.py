"""Notebooks and Python files, which run in a process of their own."""
