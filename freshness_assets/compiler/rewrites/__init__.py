"""Changes to a plan that keep its rows, one to a module."""
