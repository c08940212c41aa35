"""A classifier that is an ordered list of rules."""

from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from rulepress._utils.types import Array
from rulepress.api.extract import extract
from rulepress.data.actions import parse_action_labels
from rulepress.data.table import Table
from rulepress.estimators.base import RuleEstimator
from rulepress.rules.selectors.first import FirstMatchSelector


class RuleListClassifier(ClassifierMixin, RuleEstimator):  # type: ignore[misc]
    """A short decision list, whose size is chosen by validation. It has no exceptions.

    Parameters
    ----------
    max_rules : int or None
        The maximum number of rules.
    effort : float or str
        The search budget: "low", "default", "high", or a multiple of the default.
    random_state : int, RandomState or None
        The seed of the search.
    max_symbols : int or None
        The maximum number of symbols.
    constructed_features : bool
        Search for sums, products and other terms.
    exact : bool
        Give each distinct training sample its most frequent label, within the size limits. With
        fewer than 100 distinct samples, which are too few to validate, that is always done.

    Attributes
    ----------
    rules_ : RuleSet
        The fitted rules.
    classes_ : ndarray
        The sorted labels.
    """

    def __init__(
        self,
        max_rules: int | None = None,
        effort: float | str = "default",
        random_state: Any = 0,
        *,
        max_symbols: int | None = None,
        constructed_features: bool = True,
        exact: bool = False,
    ) -> None:
        self.max_rules, self.effort, self.random_state = max_rules, effort, random_state
        self.max_symbols, self.exact = max_symbols, exact
        self.constructed_features = constructed_features

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the rules from the samples `X`, an array or a data frame, and their labels `y`."""
        samples = self._encode_training_set(X, y, sample_weight)
        check_classification_targets(samples.all_targets)
        self.classes_ = np.unique(samples.all_targets)
        class_weights = np.zeros((len(samples.states), len(self.classes_)))
        class_indices = np.searchsorted(self.classes_, samples.targets)
        np.add.at(class_weights, (samples.state_indices, class_indices), samples.weights)
        actions = parse_action_labels([str(label) for label in self.classes_.tolist()])
        weights = class_weights.sum(axis=1)
        # With class frequencies as action values, the regret is the misclassification rate.
        table = Table(
            samples.states,
            actions,
            q=class_weights / weights[:, None],
            weights=weights,
            zeros_known=True,
        )
        self.rules_ = extract(
            table,
            max_rules=self.max_rules,
            max_symbols=self.max_symbols,
            exceptions=False,
            exact=self.exact,
            constructed_features=self.constructed_features,
            tolerance=0,
            effort=self.effort,
            seed=self._draw_seed(),
        )

        # A rule that ends in `action` has a branch for each class.
        selector = self._get_selector()
        self._branch_classes = np.array([max(b.outcome, 0) for b in selector.program.branches])
        totals = np.zeros((len(self._branch_classes), len(actions)))
        np.add.at(
            totals, selector.find_branches(self.rules_.bind_states(samples.states)), class_weights
        )
        # A branch's own class must have the highest probability, even in a tie.
        totals[range(len(totals)), self._branch_classes] = totals.max(axis=1) * (1 + 1e-9) + 1e-300
        self._probabilities = totals / totals.sum(axis=1, keepdims=True)
        return self

    def apply(self, X: Any) -> Array:
        """Return the index of the rule that decides each sample."""
        context = self._bind_samples(X)
        return self._get_selector().find_deciding_rules(context)

    def predict(self, X: Any) -> Array:
        """Return each sample's label."""
        branch_indices = self._find_branches(X)
        return self.classes_[self._branch_classes][branch_indices]

    def predict_proba(self, X: Any) -> Array:
        """Return the class frequencies among the training samples with the same rule and prediction."""
        branch_indices = self._find_branches(X)
        return self._probabilities[branch_indices]

    def _find_branches(self, X: Any) -> Array:
        context = self._bind_samples(X)
        return self._get_selector().find_branches(context)

    def _get_selector(self) -> FirstMatchSelector:
        return cast(FirstMatchSelector, self.rules_.selector)
