"""`freshness dev`: Dagster's services for one project, with warm workers."""
