"""Search for rule lists that preserve a table's return in its environment."""
