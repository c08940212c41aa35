"""Kernels that match patterns, and improve one by hill climbing.

A condition is a row (position, other, code), as in a pattern. An item's *specificity* is the length
of the longest patterns that match it, and its prediction is the mean of their values. A new pattern
overrides the prediction of items of lower specificity, and joins the mean at equal specificity.
"""

from typing import NamedTuple

from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array


class Predictions(NamedTuple):
    """The items, and their predictions under the current patterns."""

    codes: Array
    values: Array
    weights: Array
    specificities: Array  # -1 where nothing matches
    totals: Array  # the sum of the deciding patterns' values
    counts: Array  # the number of deciding patterns
    # With a bound of 0 or more, a new pattern has `target_value`, and its gain is the number of
    # items that it moves within the bound, minus those that it moves beyond it.
    bound: float = -1.0
    target_value: float = 0.0


@compile_subroutine
def _evaluate_condition(codes: Array, conditions: Array, index: int, item: int) -> bool:
    other = conditions[index, 1]
    return codes[conditions[index, 0], item] == (
        conditions[index, 2] if other < 0 else codes[other, item]
    )


@compile_subroutine
def _count_misses(codes: Array, conditions: Array, index: int, change: int, misses: Array) -> None:
    column, code = codes[conditions[index, 0]], conditions[index, 2]
    if conditions[index, 1] < 0:
        for item in range(len(misses)):
            misses[item] += change * (column[item] != code)
    else:
        other = codes[conditions[index, 1]]
        for item in range(len(misses)):
            misses[item] += change * (column[item] != other[item])


@compile_kernel
def update_predictions(
    predictions: Predictions, rows: Array, conditions: Array, bounds: Array, values: Array
) -> None:
    """Recompute the predictions of the items `rows`.

    Pattern `p` is `conditions[bounds[p, 0]:bounds[p, 1]]`, and the longest come first.
    """
    for item in rows:
        specificity, total, count = -1, 0.0, 0
        for pattern in range(len(values)):
            index, stop = bounds[pattern, 0], bounds[pattern, 1]
            length = stop - index
            if length < specificity:
                break
            while index < stop and _evaluate_condition(predictions.codes, conditions, index, item):
                index += 1
            if index == stop:
                specificity, total, count = length, total + values[pattern], count + 1
        predictions.specificities[item], predictions.totals[item], predictions.counts[item] = (
            specificity,
            total,
            count,
        )


@compile_subroutine
def _compute_contribution(
    predictions: Predictions, item: int, specificity: int
) -> tuple[float, float, float]:
    """Return an item's terms of the three sums that determine a new pattern's value and gain."""
    if specificity < predictions.specificities[item]:
        return 0.0, 0.0, 0.0
    weight, value, count = (
        predictions.weights[item],
        predictions.values[item],
        predictions.counts[item],
    )
    coefficient, residual = 1.0, value
    if specificity == predictions.specificities[item]:
        coefficient = 1.0 / (count + 1)
        residual = value - predictions.totals[item] * coefficient
    before = value - predictions.totals[item] / count
    if predictions.bound >= 0:
        return (
            1.0,
            0.0,
            1.0 * (abs(before) > predictions.bound)
            - (abs(residual - coefficient * predictions.target_value) > predictions.bound),
        )
    return (
        weight * coefficient * coefficient,
        weight * coefficient * residual,
        weight * (before * before - residual * residual),
    )


@compile_subroutine
def _add_contribution(sums: Array, index: int, contribution: tuple[float, float, float]) -> None:
    sums[index, 0] += contribution[0]
    sums[index, 1] += contribution[1]
    sums[index, 2] += contribution[2]


@compile_subroutine
def _compute_gain(sums: Array, index: int) -> float:
    return sums[index, 2] + sums[index, 1] ** 2 / sums[index, 0] if sums[index, 0] > 0 else 0.0


@compile_kernel
def hill_climb(
    predictions: Predictions,
    conditions: Array,
    penalties: Array,
    chosen: Array,
    misses: Array,
    sums: Array,
) -> tuple[float, int]:
    """Add or drop the condition with the largest gain, until none has one. Updates `chosen`.

    Returns the decrease in squared error net of `penalties`, and the work done. `sums` has a row
    for each condition, and one more for the unchanged pattern.
    """
    count, specificity, work = len(conditions), int64(0), 0
    for item in range(len(misses)):
        misses[item] = 0
    for index in range(count):
        if chosen[index]:
            specificity += 1
            _count_misses(predictions.codes, conditions, index, int64(1), misses)
    gain = 0.0
    for _ in range(4 * count + 1):
        for index in range(count + 1):
            sums[index, 0] = sums[index, 1] = sums[index, 2] = 0.0
        for item in range(len(misses)):
            if misses[item] > 1:
                continue
            work += count
            if misses[item] == 1:
                index = 0
                while not chosen[index] or _evaluate_condition(
                    predictions.codes, conditions, index, item
                ):
                    index += 1
                _add_contribution(
                    sums, index, _compute_contribution(predictions, item, specificity - 1)
                )
                continue
            _add_contribution(sums, count, _compute_contribution(predictions, item, specificity))
            narrower, wider = (
                _compute_contribution(predictions, item, specificity + 1),
                _compute_contribution(predictions, item, specificity - 1),
            )
            for index in range(count):
                if chosen[index]:
                    _add_contribution(sums, index, wider)
                elif _evaluate_condition(predictions.codes, conditions, index, item):
                    _add_contribution(sums, index, narrower)
        work += len(misses) // 2
        gain, best = _compute_gain(sums, count), count
        best_gain = gain
        for index in range(count):
            net = _compute_gain(sums, index) + (
                penalties[index] if chosen[index] else -penalties[index]
            )
            if net > best_gain:
                best_gain, best = net, index
        if best == count:
            break
        change = -1 if chosen[best] else 1
        chosen[best], specificity = not chosen[best], specificity + change
        _count_misses(predictions.codes, conditions, best, change, misses)
    for index in range(count):
        gain -= penalties[index] * chosen[index]
    return gain, work
