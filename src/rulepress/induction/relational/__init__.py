"""Compress valued relational items into patterns with variables."""
