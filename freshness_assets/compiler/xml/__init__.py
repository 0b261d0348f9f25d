"""XML as Spark reads it, for `read_files` and for the SQL functions."""
