"""The Delta transaction log, read and written as the protocol describes it."""
