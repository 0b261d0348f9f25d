"""TPC-DI as shannon-barrow/databricks-tpc-di publishes it, over small generated data."""
