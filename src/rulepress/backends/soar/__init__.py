"""Export a RuleSet as productions for stock Soar."""
