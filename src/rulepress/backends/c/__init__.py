"""Export a RuleSet as one C99 file, with no allocations and no includes."""
