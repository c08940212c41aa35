"""The list learner, configured for the searches on a ReturnObjective."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from rulepress._utils.types import Array
from rulepress.data.table import Table
from rulepress.distillation.return_search.binning import move_thresholds_to_edges
from rulepress.distillation.return_search.objective import ReturnObjective
from rulepress.expressions.nodes import Expression
from rulepress.induction.learners.lists import ListLearner
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list.space import DEFAULT_MAX_CONDITIONS, SizeLimits
from rulepress.rules.ruleset import RuleSet

type ProblemFactory = Callable[[Table], InductionProblem]


@dataclass(frozen=True)
class ListFitter:
    """Every list that it returns applies to raw observations, and has no exceptions."""

    objective: ReturnObjective
    learner: ListLearner
    create_problem: ProblemFactory
    extra_terms: tuple[Expression, ...] = ()

    @property
    def limits(self) -> SizeLimits:
        learner = self.learner
        return SizeLimits(
            learner.max_rules or inf,
            learner.max_symbols or inf,
            learner.max_conditions or DEFAULT_MAX_CONDITIONS,
        )

    def is_within_limits(self, rules: RuleSet) -> bool:
        return len(rules) <= self.limits.max_rules and rules.symbols <= self.limits.max_symbols

    def fit_table(self, table: Table, **overrides: Any) -> RuleSet:
        """`overrides` replace the learner's parameters."""
        problem = replace(self.create_problem(table), extra_terms=self.extra_terms)
        learner = replace(self.learner, exceptions=False, **overrides)
        return self.convert_bins(learner.fit(problem))

    def fit_exact(self, acceptable: Array, **overrides: Any) -> RuleSet:
        """Fit a list of any size that takes an `acceptable` action in each row that has one."""
        table = self.objective.build_allowed_table(acceptable)
        return self.fit_table(table, exact=True, max_rules=None, max_symbols=None, **overrides)

    def convert_bins(self, rules: RuleSet) -> RuleSet:
        bins = self.objective.evaluator.env.bins
        return move_thresholds_to_edges(rules, bins) if bins else rules
