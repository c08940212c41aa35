"""Write a RuleSet as a program in another language."""
