"""Utilities for all layers: exceptions, validation, limits, files, progress and parallelism."""
