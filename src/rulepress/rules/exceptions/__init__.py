"""Exceptions: single states whose action overrides the rule list."""
