"""Kafka as a source: its options, its credentials, and reading ranges of offsets."""
