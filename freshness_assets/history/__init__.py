"""The event log: what ran, when, what started it and how it ended."""
