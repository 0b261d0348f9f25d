"""DataFrames: each step of a chain becomes the operators that its SQL twin has."""
