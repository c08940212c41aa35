"""Compress noisy values into patterns: grow, refit and prune by squared error."""
