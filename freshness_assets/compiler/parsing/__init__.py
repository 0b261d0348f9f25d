"""Databricks SQL to the syntax tree. sqlglot parses; this package feeds it and lowers its tree.

- `tokens` and `cursor` read all SQL, the Lakeflow DDL included.
- `before_operand` and `after_operand` fill the `feed` for sqlglot's stock parser, by the tables in
  `keywords`. `operands`, `literals` and `data_types` read what it is given as a single token.
- `adapter` runs the parser, and `queries`, `sources`, `pipes`, `expressions`, `calls` and `dml`
  lower what it returns.
"""
