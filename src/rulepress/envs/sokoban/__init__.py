"""Sokoban: level files, the compiled step and features, and the Gymnasium environment."""
