"""What is fresh, what is stale and why: the facts behind sensors, `status` and `why`."""
