"""Policies to distil: callables, Stable-Baselines3 models and ONNX files."""
