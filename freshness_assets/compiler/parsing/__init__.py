"""Databricks SQL to the syntax tree. sqlglot parses; this package feeds it and lowers its tree.

`tokens` and `cursor` read all SQL, the Lakeflow DDL included. `feed` hands a statement's tokens to
sqlglot's stock parser. `adapter` is the base of `queries`, `sources`, `expressions`, `calls` and
`dml`, which lower what the parser returns.
"""
