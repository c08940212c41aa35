"""Proofs about rules with Z3: the lowered program as SMT-LIB, and searches for states in it."""
