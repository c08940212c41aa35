"""Rule induction: a RuleLearner fits a RuleSet to an InductionProblem."""
