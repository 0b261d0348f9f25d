"""The statements that create and change source tables."""
