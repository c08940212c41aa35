"""Learn a Table from experience."""
