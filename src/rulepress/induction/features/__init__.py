"""Feature construction: propose terms, and keep those that shorten the description."""
