"""What `check` can say of the SQL that jobs' tasks run, by trying it on tables without rows."""
