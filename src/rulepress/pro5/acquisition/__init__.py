"""Acquire a program: learn an action model, evaluate options in it, compress, and practise."""
