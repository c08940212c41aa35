"""Verify rules against a table, and evaluate the return of policies."""
