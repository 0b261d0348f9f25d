"""Assets, checks, sensors and jobs for Dagster. No other package imports it."""
