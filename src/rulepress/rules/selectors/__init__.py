"""Selectors: the conflict resolution strategies that a `select` line names."""
