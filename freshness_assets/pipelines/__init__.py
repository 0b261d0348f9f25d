"""The interpreter that runs a pipeline's Python. `loading.python.interpreter` starts it."""
