"""Incremental maintenance, shared by views and streams: change rules, their state, and costs."""
