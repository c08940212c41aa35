"""Sparse linear forms from data: a regression that allows for clipping, and a separating plane."""

import numpy as np

from rulepress._utils.types import Array

MAX_CONDITION_TERMS = 8
MAX_STEPS_WITHOUT_GAIN = 2
NEWTON_STEPS = 6
CLIPPING_ROUNDS = 5


def fit_stepwise(z: Array, y: Array, penalties: Array) -> Array:
    """Minimise the squared error plus each used term's penalty, by adding and removing terms."""
    augmented = np.column_stack([z, y])
    matrix = augmented.T @ augmented
    min_pivots, is_used = 1e-9 * matrix.diagonal()[:-1] + 1e-300, np.zeros(z.shape[1], np.bool_)
    for _ in range(4 * z.shape[1]):
        pivots = matrix.diagonal()[:-1]
        changes = matrix[:-1, -1] ** 2 / np.where(
            is_used | (pivots > min_pivots), np.abs(pivots), np.inf
        )
        gains = np.where(is_used, penalties - changes, changes - penalties)
        if gains[term := int(gains.argmax())] <= 0:
            break
        # The sweep operator. Afterwards the last column has the used terms' coefficients.
        pivot, column = matrix[term, term], matrix[term].copy()
        matrix -= np.outer(column, column / pivot)
        matrix[term] = matrix[:, term] = column / abs(pivot)
        matrix[term, term], is_used[term] = -1 / pivot, not is_used[term]
    return np.where(is_used, matrix[:-1, -1], 0)


def fit_clipped(z: Array, y: Array, low: float, high: float, penalties: Array) -> Array:
    """As `fit_stepwise`, but a prediction beyond a bound has no error where `y` is at that bound."""
    is_low, is_high = y <= low, y >= high
    is_inside = ~(is_low | is_high)
    is_active = is_inside | (is_inside.sum() < 4 * z.shape[1])
    best_cost, best = np.inf, np.zeros(z.shape[1])
    for _ in range(1 if is_inside.all() else CLIPPING_ROUNDS):
        weights = fit_stepwise(z[is_active], y[is_active], penalties)
        values = z @ weights
        cost = ((values.clip(low, high) - y) ** 2).sum() + penalties @ (weights != 0)
        best_cost, best = (cost, weights) if cost < best_cost else (best_cost, best)
        previous, is_active = is_active, ~(is_low & (values < low) | is_high & (values > high))
        if (previous == is_active).all():
            break
    return best


def find_threshold(values: Array, gains: Array) -> tuple[float, float, float]:
    """Return (gain, sign, threshold) such that `sign * (values - threshold) > 0` gains most."""
    order = np.argsort(values)
    ordered, below = values[order], gains[order].cumsum()
    is_split = ordered[1:] > ordered[:-1]
    if not is_split.any():
        return -np.inf, 1.0, 0.0
    scores = np.where(is_split, np.stack([below[-1] - below[:-1], below[:-1]]), -np.inf)
    side, index = np.unravel_index(scores.argmax(), scores.shape)
    return float(scores.max()), 1.0 - 2 * int(side), float(ordered[index : index + 2].mean())


def fit_condition(z: Array, gains: Array, penalties: Array) -> tuple[float, Array]:
    """Return the form whose positive states gain most, after its score: that gain minus penalties.

    Terms are added one at a time to a logistic regression, weighted by the gains' magnitudes.
    """
    z, gains = z[gains != 0], gains[gains != 0]
    is_usable = penalties < np.abs(gains).sum()
    best_score, best = -np.inf, np.zeros(z.shape[1])
    if len(z) < 2:
        return best_score, best

    def try_direction(direction: Array) -> bool:
        nonlocal best_score, best
        gain, sign, threshold = find_threshold(z @ direction, gains)
        score = gain - penalties @ (direction != 0)
        if is_better := score > best_score:
            best_score, best = score, sign * np.append(-threshold, direction[1:])
        return bool(is_better)

    for direction in np.eye(z.shape[1])[1:][is_usable[1:]]:
        try_direction(direction)
    deviations = np.append(1, np.maximum(z[:, 1:].std(axis=0), 1e-12))
    scaled = (z - np.append(0, z[:, 1:].mean(axis=0))) / deviations
    labels, masses = gains > 0, np.abs(gains) / np.abs(gains).sum()
    support, coefficients, failure_count = [0], np.zeros(1), 0
    for _ in range(min(MAX_CONDITION_TERMS, is_usable[1:].sum()) + 1):
        used = scaled[:, support]
        for _ in range(NEWTON_STEPS):
            probabilities = (1 + np.tanh(used @ coefficients / 2)) / 2
            errors, curvatures = (
                masses * (labels - probabilities),
                masses * probabilities * (1 - probabilities),
            )
            hessian = (used.T * curvatures) @ used + 1e-6 * np.eye(len(support))
            step = np.linalg.solve(hessian, errors @ used - 1e-6 * coefficients)
            coefficients = coefficients + step / max(
                1, np.abs(step).max() / (2 + np.abs(coefficients).max())
            )
        if len(support) > 2:
            direction = np.zeros(z.shape[1])
            direction[support[1:]] = coefficients[1:] / deviations[support[1:]]
            failure_count = 0 if try_direction(direction) else failure_count + 1
        if failure_count == MAX_STEPS_WITHOUT_GAIN:
            break
        # The score test of each unused term.
        cross = (used.T * curvatures) @ scaled
        variances = curvatures @ scaled**2 - (cross * np.linalg.solve(hessian, cross)).sum(axis=0)
        statistics = (errors @ scaled) ** 2 / (np.abs(variances) + 1e-9) / penalties
        statistics[support] = -1
        support, coefficients = [*support, int(statistics.argmax())], np.append(coefficients, 0)
    return best_score, best
