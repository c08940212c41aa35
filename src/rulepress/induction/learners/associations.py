"""The `associations` method: association rules whose consequents are preferences."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from numbers import Integral

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress.induction.learner import RuleLearner
from rulepress.induction.parameters import (
    declare_choice,
    declare_constructed_features,
    declare_count,
    declare_flag,
    declare_parameter,
)
lazy from rulepress.induction.association.learner import learn_associations
lazy from rulepress.induction.association.preferences import Preferences
lazy from rulepress.induction.extra_terms import (
    fit_with_all_terms,
    fit_with_constructed_terms,
)
lazy from rulepress.induction.problem import InductionProblem
lazy from rulepress.rules.ruleset import RuleSet

PREFERENCE_KINDS = ("best", "worst", "better")
MAX_PAIRED_ACTIONS = 16  # with more actions, `better` is mined only on request


def _parse_support(name: str, value: object) -> int | float:
    """An integer is a count of states, and any other number is a fraction of them."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = int(value) if value.strip().isdigit() else float(value)
    if isinstance(value, Integral):
        return validate_integer(name, value)
    return validate_number(name, value, 0, 1)


def _parse_kinds(name: str, value: str | Sequence[str]) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    kinds = tuple(str(part).strip().lower() for part in parts)
    if not kinds or not set(kinds) <= set(PREFERENCE_KINDS):
        raise InputError(
            f"{format_parameter(name)} is {quote_value(','.join(kinds))}, "
            f"but must list some of {','.join(PREFERENCE_KINDS)}"
        )
    return kinds


@dataclass(frozen=True, kw_only=True)
class AssociationLearner(RuleLearner):
    """Mines rules for `best`, `worst` and `better` preferences, and selects among them."""

    method = "associations"

    min_support: int | float | None = declare_parameter(
        None, str, "S", "A fraction of the states, or a count (default: 0.005).", _parse_support
    )
    min_confidence: float = declare_parameter(
        0.8, float, "C", "The minimum p(Y|X).", partial(validate_number, minimum=0, maximum=1)
    )
    min_interest: float = declare_parameter(
        3e-5, float, "I", "The minimum p(X,Y) - p(X)p(Y).", partial(validate_number, minimum=-1)
    )
    max_conditions: int | None = declare_count(
        None, "The maximum number of conditions in a rule (default: 3)."
    )
    preferences: Sequence[str] | None = declare_parameter(
        None, str, "KINDS", "Some of best,worst,better.", _parse_kinds
    )
    comparisons: bool = declare_flag(False, "Also use thresholds, and comparisons such as x < y.")
    keep: str = declare_choice(("cover", "general", "all"), "Which mined rules to keep.")
    constructed_features: bool | None = declare_constructed_features(
        None, " (default: only for a cover)"
    )

    def fit(self, problem: InductionProblem) -> RuleSet:
        problem.require_actions()
        if self.keep == "cover" and self.constructed_features is not False:
            return fit_with_constructed_terms(
                problem, self._mine_rules, for_values=False, seed=self.seed
            )
        if not self.constructed_features:
            return self._mine_rules(problem)
        return fit_with_all_terms(problem, self._mine_rules, for_values=False, seed=self.seed)

    def _mine_rules(self, problem: InductionProblem) -> RuleSet:
        rules = learn_associations(
            Preferences(problem),
            kinds=self.preferences or self._get_default_kinds(problem),
            min_support=self.min_support,
            min_confidence=self.min_confidence,
            min_interest=self.min_interest,
            max_conditions=self.max_conditions,
            comparisons=self.comparisons,
            keep=self.keep,
        )
        if not rules:
            progress.warn(
                f"No rule passes the thresholds; lower {format_parameter('min_support')} "
                f"or {format_parameter('min_confidence')}."
            )
        return problem.create_rule_set(rules, "preference")

    def _get_default_kinds(self, problem: InductionProblem) -> tuple[str, ...]:
        if problem.q is None:
            return ("best",)
        return PREFERENCE_KINDS if len(problem.actions) <= MAX_PAIRED_ACTIONS else ("best", "worst")
