"""The Table and its features, and their encoding from columns, keys, arrays and dicts."""
