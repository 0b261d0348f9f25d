"""Structured Streaming in a task: a stream is a streaming table inside its checkpoint."""
