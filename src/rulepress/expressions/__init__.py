"""The expression language of conditions and definitions: parse, check, print and evaluate."""
