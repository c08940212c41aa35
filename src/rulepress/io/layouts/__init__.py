"""Layouts: from raw tables and documents to a Table."""
