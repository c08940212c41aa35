"""Distillation: teachers, imitation, and searches for rules that keep the return."""
