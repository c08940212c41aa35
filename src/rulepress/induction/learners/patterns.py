"""The `patterns` method: values by general patterns, overridden by more specific ones."""

from dataclasses import dataclass
from functools import partial

from rulepress._utils.parameters import validate_number
from rulepress.induction.learner import RuleLearner
from rulepress.induction.parameters import (
    declare_constructed_features,
    declare_effort,
    declare_max_rules,
    declare_parameter,
    declare_variables,
)
lazy from rulepress.induction.extra_terms import fit_with_constructed_terms
lazy from rulepress.induction.item_encoding import ItemEncoding
lazy from rulepress.induction.items import ValuedPattern
lazy from rulepress.induction.patterns.learner import learn_patterns
lazy from rulepress.induction.patterns.model import PatternModel
lazy from rulepress.induction.problem import InductionProblem
lazy from rulepress.rules.ruleset import RuleSet

DEFAULT_BIN_COUNT = 8


@dataclass(frozen=True, kw_only=True)
class PatternLearner(RuleLearner):
    """Minimizes the description length of the values, within `max_rules` and `max_error`."""

    method = "patterns"

    effort: float = declare_effort()
    max_rules: int | None = declare_max_rules()
    max_error: float | None = declare_parameter(
        None, float, "E", "The maximum error of any value.", partial(validate_number, minimum=0)
    )
    variables: bool = declare_variables()
    constructed_features: bool = declare_constructed_features(True)
    # The estimator's `bins`. None bins only if patterns over the exact values explain little.
    bin_count: int | None = None

    def fit(self, problem: InductionProblem) -> RuleSet:
        if not self.constructed_features:
            return self._fit_patterns(problem)
        return fit_with_constructed_terms(
            problem, self._fit_patterns, for_values=True, seed=self.seed, effort=self.effort
        )

    def _fit_patterns(self, problem: InductionProblem) -> RuleSet:
        may_bin = self.max_error is None  # a bound on the error needs every state separable
        encoding, patterns = self._learn(problem, self.bin_count if may_bin else None)
        is_continuous = any(
            not allows_equality and len(levels) > DEFAULT_BIN_COUNT
            for allows_equality, levels in zip(
                encoding.terms.allows_equality, encoding.terms.levels, strict=True
            )
        )
        if may_bin and self.bin_count is None and is_continuous:
            error = _compute_error(encoding, patterns)
            if error > _compute_error(encoding, []) / 2:
                binned = self._learn(problem, DEFAULT_BIN_COUNT)
                if _compute_error(*binned) < error:
                    encoding, patterns = binned
        return problem.create_rule_set(encoding.create_rules(patterns), "specific")

    def _learn(
        self, problem: InductionProblem, bin_count: int | None
    ) -> tuple[ItemEncoding, list[ValuedPattern]]:
        encoding = ItemEncoding(problem, variables=self.variables, bin_count=bin_count)
        return encoding, learn_patterns(
            encoding.items,
            max_rules=self.max_rules,
            max_error=self.max_error,
            effort=self.effort,
            seed=self.seed,
        )


def _compute_error(encoding: ItemEncoding, patterns: list[ValuedPattern]) -> float:
    model = PatternModel(encoding.items, {valued.pattern: valued.value for valued in patterns})
    model.refit()
    return model.compute_error()
