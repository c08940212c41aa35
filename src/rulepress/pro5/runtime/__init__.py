"""The machine that executes programs, its memories and primitives, and value learning."""
