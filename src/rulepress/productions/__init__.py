"""Soar's production syntax, the embedded kernel, and the evaluation of users' elaborations."""
