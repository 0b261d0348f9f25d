"""Running a job and its tasks, with or without Dagster."""
