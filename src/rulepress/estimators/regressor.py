"""A regressor that is a set of patterns with values."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from rulepress._utils.parameters import validate_integer
from rulepress._utils.types import Array
from rulepress.data.table import Table
from rulepress.estimators.base import RuleEstimator
from rulepress.induction.learners.patterns import PatternLearner
from rulepress.induction.parameters import parse_effort
from rulepress.induction.problem import InductionProblem

MAX_BINS = 32


class PatternRegressor(RegressorMixin, RuleEstimator):  # type: ignore[misc]
    """Patterns with values, of which the most specific match predicts.

    Parameters
    ----------
    max_rules : int or None
        The maximum number of patterns.
    max_error : float or None
        The maximum error on any distinct training sample. Features are then not binned.
    variables : bool
        Allow equalities between features, such as `x == y`.
    bins : int
        The number of intervals of equal weight that thresholds divide a continuous feature into.
    effort : float or str
        The search budget: "low", "default", "high", or a multiple of the default.
    random_state : int, RandomState or None
        The seed of the search.
    constructed_features : bool
        Search for sums, products and other terms.

    Attributes
    ----------
    rules_ : RuleSet
        The fitted patterns.
    """

    def __init__(
        self,
        max_rules: int | None = None,
        max_error: float | None = None,
        variables: bool = True,
        bins: int = 4,
        effort: float | str = "default",
        random_state: Any = 0,
        *,
        constructed_features: bool = True,
    ) -> None:
        self.constructed_features = constructed_features
        self.max_rules, self.max_error, self.variables = max_rules, max_error, variables
        self.bins, self.effort, self.random_state = bins, effort, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the patterns from the samples `X`, an array or a data frame, and their targets `y`."""
        learner = PatternLearner(
            max_rules=self.max_rules,
            max_error=self.max_error,
            variables=self.variables,
            constructed_features=self.constructed_features,
            bin_count=validate_integer("bins", self.bins, 2, MAX_BINS),
            effort=parse_effort("effort", self.effort),
            seed=self._draw_seed(),
        )
        samples = self._encode_training_set(X, y, sample_weight)
        weights = np.bincount(samples.state_indices, samples.weights)
        sums = np.bincount(
            samples.state_indices, samples.weights * samples.targets.astype(np.float64)
        )
        table = Table(samples.states, values=sums / weights, weights=weights)
        self.rules_ = learner.fit(InductionProblem.from_table(table))
        return self

    def predict(self, X: Any) -> Array:
        """Return each sample's value."""
        context = self._bind_samples(X)
        return self.rules_.selector.values(context)
