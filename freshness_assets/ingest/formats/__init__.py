"""One module to a file format. Each turns a landed file into something DuckDB can scan."""
