"""Listing and reading landed files, as `read_files` does."""
