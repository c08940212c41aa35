"""PDDL: typed STRIPS with negative preconditions, equality, constants and action costs."""
