"""Spark's query grammar, read into a tree that keeps everything as it was written.

sqlglot's tree is made for printing again, and loses what an answer depends on: function names
and arguments, the precedence of `|`, `^` and `||`, literals' types, `VALUES 1, 2 AS t(a)`.
"""
