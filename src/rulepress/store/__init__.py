"""Knowledge and learned rules in one SQLite file."""
