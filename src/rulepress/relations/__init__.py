"""Relational states: literals, indexed joins, shortest routes and STRIPS operators."""
