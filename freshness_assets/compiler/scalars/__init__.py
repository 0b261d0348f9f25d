"""What every function is made of: expressions, types and casts, and the registry of names."""
