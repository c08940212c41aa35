"""Rule sets: their text format, selectors, exceptions, and lowering to a DecisionProgram."""
