"""pyspark-client's DataFrames with no server behind them: their plans become our syntax tree.

It reads the client's private plan classes, which is why the client's minor version is pinned.
"""
