"""The screening kernel, against a split of every kind."""

import numpy as np
import pytest

from rulepress.induction.features.screening import SplitScreen
from rulepress.induction.features.targets import Target


def score_by_brute_force(values, signed_weights):
    labels, weights = np.sign(signed_weights), np.abs(signed_weights)

    def sum_squares(mask):
        mean = np.average(labels[mask], weights=weights[mask]) if mask.any() else 0
        return weights[mask] @ (labels[mask] - mean) ** 2

    def sum_errors(mask):
        return min(weights[mask & (labels > 0)].sum(), weights[mask & (labels < 0)].sum())

    splits = [compare(values, level) for level in values for compare in (np.less_equal, np.equal)]
    remaining = min(sum_squares(mask) + sum_squares(~mask) for mask in splits)
    errors = min(sum_errors(mask) + sum_errors(~mask) for mask in splits)
    return 1 - remaining / sum_squares(labels != 0), errors


@pytest.mark.parametrize("seed", range(8))
def test_scores_and_errors_are_those_of_the_best_split(seed):
    rng = np.random.default_rng(seed)
    targets = [
        Target(np.sort(rng.choice(60, 30, replace=False)), rng.normal(size=30)) for _ in "ab"
    ]
    values = rng.integers(-4, 5, (5, 60)).astype(float)
    values[0] = 3
    screen = SplitScreen(targets, 100)
    scores, errors = screen.score(values[:, screen.rows])
    for candidate, column in enumerate(values):
        for index, target in enumerate(targets):
            expected = score_by_brute_force(column[target.rows], target.signed_weights)
            assert (scores[candidate, index], errors[candidate, index]) == pytest.approx(expected)


@pytest.mark.parametrize("invalid", [np.nan, np.inf, -np.inf, 1e308])
def test_values_that_overflowed_are_scored_without_error(invalid):
    screen = SplitScreen([Target(np.arange(4), np.array([1.0, -1, 1, -1]))], 100)
    scores, _ = screen.score(np.array([[invalid, 1, 2, 3], [0, invalid, 2, 3]]))
    assert ((scores >= 0) & (scores < 1)).all()
