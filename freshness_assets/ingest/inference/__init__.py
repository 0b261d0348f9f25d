"""Inferring a file's header, column types and locale from its values."""
