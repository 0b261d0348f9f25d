"""What the next refresh would do. Nothing here writes to the warehouse or to the history."""
