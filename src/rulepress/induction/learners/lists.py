"""The `lists` method: an ordered decision list, and exceptions for the states that it gets wrong."""

from dataclasses import dataclass
from math import inf

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress.induction.learner import RuleLearner
from rulepress.induction.parameters import (
    declare_constructed_features,
    declare_count,
    declare_effort,
    declare_flag,
    declare_max_rules,
)
lazy from rulepress.induction.decision_list.learner import learn_list
lazy from rulepress.induction.features.construction import ConstructionOptions
lazy from rulepress.induction.list_errors import append_exceptions
lazy from rulepress.induction.list_fitting import fit_list
lazy from rulepress.induction.problem import InductionProblem
lazy from rulepress.induction.regret_list.space import DEFAULT_MAX_CONDITIONS, SizeLimits
lazy from rulepress.rules.ruleset import RuleSet


@dataclass(frozen=True, kw_only=True)
class ListLearner(RuleLearner):
    """Minimizes regret plus a penalty for each symbol, which validation chooses."""

    method = "lists"

    effort: float = declare_effort()
    max_rules: int | None = declare_max_rules()
    max_symbols: int | None = declare_count(None, "Give the best list with at most N symbols.")
    max_conditions: int | None = declare_count(
        None, "The maximum number of conditions in a rule.", limits.MAX_FEATURES
    )
    exceptions: bool = declare_flag(
        True, "Add an except line for each state that the list gets wrong."
    )
    exact: bool = declare_flag(False, "Make the list itself right in every state, noise included.")
    constructed_features: bool = declare_constructed_features(True)
    comparisons: bool = declare_flag(True, "Compare features of a like kind, as in x < y.")
    restarts: int = declare_count(2, "The number of parallel searches.", limits.MAX_JOBS)
    permissive: bool = declare_flag(False, "Keep each state's whole set of actions.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.permissive and self.max_symbols is not None:
            raise InputError(
                f"{format_parameter('max_symbols')} is for lists of single actions; with "
                f"{format_parameter('permissive')}, use {format_parameter('max_rules')}"
            )

    @property
    def is_exact(self) -> bool:
        """Whether the result has an acceptable action in every state."""
        is_bounded = self.max_rules is not None or self.max_symbols is not None
        return not is_bounded and (self.exceptions or self.exact or self.permissive)

    def fit(self, problem: InductionProblem) -> RuleSet:
        problem.require_actions()
        if self.permissive:
            return self._fit_exact(problem, inf, 1)
        if self.max_symbols and self.max_symbols <= (legal_size := problem.count_shared_symbols()):
            raise InputError(
                f"{format_parameter('max_symbols')} is {self.max_symbols}, but "
                f"{format_parameter('legal')} alone has {legal_size} symbols; "
                f"use at least {legal_size + 1}"
            )
        size_limits = SizeLimits(
            self.max_rules or inf,
            self.max_symbols or inf,
            self.max_conditions or DEFAULT_MAX_CONDITIONS,
        )
        options = ConstructionOptions(
            construct=self.constructed_features,
            comparisons=self.comparisons,
            limits=size_limits,
            effort=self.effort,
            seed=self.seed,
        )
        # An exception holds at one point, and a state of a grid stands for its whole cell.
        exact = self.exact or any(feature.cell_width for feature in problem.states.features)
        rules = fit_list(problem, options, self._fit_exact, exact=exact)
        return append_exceptions(rules, problem) if self.is_exact and not exact else rules

    def _fit_exact(
        self, problem: InductionProblem, exception_size: float, effort_share: float
    ) -> RuleSet:
        return learn_list(
            problem,
            permissive=self.permissive,
            restarts=self.restarts,
            max_rules=self.max_rules,
            max_conditions=self.max_conditions,
            comparisons=self.comparisons,
            exception_size=exception_size,
            define_conjunctions=self.constructed_features,
            effort=self.effort * effort_share,
            seed=self.seed,
        )
