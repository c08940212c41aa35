"""Construct terms for a numeric target: the same enumeration, screened by linear regression."""

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import Feature, States
from rulepress.expressions.nodes import Expression, Name, Operation
from rulepress.induction.features.enumeration import (
    create_absolute_values,
    create_products,
    enumerate_terms,
)
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list.model import Term
from rulepress.induction.regret_list.sample import Sample
from rulepress.rules.states import build_symbol_table

MAX_MULTIPLIED_FEATURES = 20
MAX_COMPOSED_FEATURES = 8
MAX_COMPOSITIONS = 3
LAYER_COUNT = 2
SCREENED_ROWS = 1000
ROWS_PER_COMPOSITION = 100  # with fewer, one of thousands of compositions fits by chance
# The fraction of the residual that a term must explain.
MIN_SIMPLE_GAIN, MIN_COMPOSITION_GAIN = 0.02, 0.3


def construct_regressors(
    names: list[str], values: Array, targets: Array, max_count: int
) -> list[Expression]:
    """Return terms of `values`, [state, feature], that explain what a linear fit leaves.

    At most `max_count` are products and absolute values. Compositions such as `v * abs(v)` follow.
    """
    centered = values - values.mean(axis=0)
    variances = (centered**2).sum(axis=0)
    relevance = ((centered.T @ targets) ** 2).sum(axis=1) / np.maximum(variances, 1e-300)
    ranked = [i for i in np.argsort(-relevance, kind="stable").tolist() if variances[i]]
    if not ranked:
        return []
    sample = _create_sample(names, values)

    def get_features(count: int) -> list[Term]:
        return [sample.create_term(Name(names[index])) for index in sorted(ranked[:count])]

    features = get_features(MAX_MULTIPLIED_FEATURES)
    simple = create_absolute_values(sample, features) + create_products(sample, features)
    screen = RegressionScreen(values, targets)
    selected = _select_terms(sample, screen, simple, max_count, MIN_SIMPLE_GAIN)
    atoms = get_features(MAX_COMPOSED_FEATURES)
    atoms += create_absolute_values(sample, atoms)
    # Against the features alone, a composition outscores the products that approximate it.
    linear_screen = RegressionScreen(values[:SCREENED_ROWS], targets[:SCREENED_ROWS])
    candidates = enumerate_terms(sample, linear_screen, atoms, selected or atoms, LAYER_COUNT)
    candidates = [term for term in candidates if not _is_sum(term.expression)]
    # None of the factors of a triple product need have a gain.
    candidates += create_products(sample, get_features(MAX_COMPOSED_FEATURES), degree=3)
    count = min(MAX_COMPOSITIONS, len(values) // ROWS_PER_COMPOSITION)
    compositions = _select_terms(sample, screen, candidates, count, MIN_COMPOSITION_GAIN)
    # A product can matter inside one rule's region only, so all are kept if there is room.
    kept = simple if len(simple) <= max_count else selected
    return [term.expression for term in dict.fromkeys(kept + compositions)]


def construct_cubes(names: list[str], values: Array) -> list[Expression]:
    """Return the cube of each feature, for a search that selects terms by another objective."""
    sample = _create_sample(names, values)
    features = [sample.create_term(Name(name)) for name in names]
    cubes = [cube for feature in features for cube in create_products(sample, [feature], degree=3)]
    return [cube.expression for cube in cubes]


class RegressionScreen:
    """Scores a candidate by the fraction of each target's residual that it explains."""

    def __init__(self, regressors: Array, targets: Array) -> None:
        self.rows, self.target_count = np.arange(len(targets)), targets.shape[1]
        self.residuals, self._directions = targets, np.zeros((0, len(targets)))
        self._negligible_error = 1e-9 * (targets**2).sum(axis=0) + 1e-300
        for column in (np.ones(len(targets)), *regressors.T):
            self.add_regressor(column)

    def add_regressor(self, values: Array) -> None:
        direction = self._orthonormalize(values[None])
        self._directions = np.vstack([self._directions, direction])
        self.residuals = self.residuals - direction.T @ (direction @ self.residuals)

    def score(self, values: Array) -> tuple[Array, Array]:
        """`values` is [candidate, row]. Returns the explained fractions, and the remaining errors."""
        errors = (self.residuals**2).sum(axis=0) + self._negligible_error
        gains = (self._orthonormalize(values) @ self.residuals) ** 2
        return gains / errors, errors - gains

    def _orthonormalize(self, values: Array) -> Array:
        """A row that the regressors already span, or that overflows, becomes zero."""
        with np.errstate(all="ignore"):
            values = values - values.mean(axis=1, keepdims=True) * bool(len(self._directions))
            values = np.nan_to_num(values / np.linalg.norm(values, axis=1, keepdims=True))
        values = values - (values @ self._directions.T) @ self._directions
        norms = np.linalg.norm(values, axis=1, keepdims=True)
        return values / np.where(norms > 1e-4, norms, np.inf)


def _create_sample(names: list[str], values: Array) -> Sample:
    features = tuple(Feature(name, "float") for name in names)
    levels, codes = zip(*(np.unique(c, return_inverse=True) for c in values.T), strict=True)
    return Sample(
        InductionProblem(
            states=States(features, levels, codes),
            symbol_table=build_symbol_table(features, ()),
            acceptable=np.zeros((len(values), 0), np.bool_),
            weights=np.ones(len(values)),
            visited=np.ones(len(values), np.bool_),
        )
    )


def _select_terms(
    sample: Sample, screen: RegressionScreen, terms: list[Term], max_count: int, min_gain: float
) -> list[Term]:
    """Forward selection, which adds the selected terms to `screen`."""
    values, selected = np.array(list(map(sample.get_values, terms))), []
    for _ in range(min(max_count, len(terms))):
        fractions, errors = screen.score(values)
        best = int(errors.sum(axis=1).argmin())
        if fractions[best].max() <= min_gain:
            break
        selected.append(terms[best])
        screen.add_regressor(values[best])
    return selected


def _is_sum(expression: Expression) -> bool:
    return isinstance(expression, Operation) and expression.operator in ("+", "-", "negate")
