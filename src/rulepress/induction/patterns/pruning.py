"""Prune insignificant conditions and unused patterns, round the values, and enforce `max_error`."""

import math

import numpy as np

from rulepress.induction.items import Pattern, ValuedPattern, round_value
from rulepress.induction.patterns.model import PatternModel
from rulepress.induction.patterns.proposals import Proposer
from rulepress.induction.patterns.search import PatternSearch


def prune_model(search: PatternSearch, work: float) -> list[ValuedPattern]:
    model, rounding_error, max_error = search.model, search.rounding_error, search.max_error
    model.refit(3)
    _specialize_default(model, rounding_error)
    for pattern in sorted(filter(None, model.entries), key=len):
        _drop_insignificant_conditions(model, pattern, rounding_error)
    model = PatternModel(model.items, _round_values(model, max_error), centered=False)
    if max_error is not None:
        _cover_violations(
            Proposer(model, search.rng, search.proposer.mapper), max_error, search.max_rules, work
        )
    for pattern in sorted(filter(None, model.entries), key=len, reverse=True):
        _drop_if_unused(model, pattern, rounding_error, max_error)

    items, errors = model.items, np.abs(model.compute_residuals())
    violations = np.flatnonzero(errors > (math.inf if max_error is None else max_error))
    violations = violations[
        np.argsort(-errors[violations], kind="stable")[: max(search.max_rules - len(model), 0)]
    ]
    model.predictions.specificities[violations] = (
        len(items.codes) + 1
    )  # each gets a pattern of its own
    kept = [
        ValuedPattern(p, entry.value, len(model.find_decided_items(p)))
        for p, entry in model.entries.items()
    ]
    exceptions = [
        ValuedPattern(items.get_full_pattern(item), float(items.values[item]), 1)
        for item in violations.tolist()
    ]
    return [valued for valued in kept if valued.item_count] + exceptions


def _cover_violations(proposer: Proposer, bound: float, max_rules: int, work: float) -> None:
    """Add patterns that bring several items within `bound`, in descending order of that count."""
    model = proposer.model
    for min_gain in (64, 16, 4, 2):
        violations = proposer.rng.permutation(
            np.flatnonzero(np.abs(model.compute_residuals()) > bound)
        )
        for seed in violations[:: min_gain // 2].tolist():
            if model.work > work or len(model) >= max_rules:
                return
            if abs(model.compute_residuals(slice(seed, seed + 1))[0]) <= bound:
                continue
            pattern = proposer.propose_patterns([seed], 0.01, bound=bound)[0]
            if pattern not in model.entries:
                rows = model.match_pattern(pattern)
                before = np.count_nonzero(np.abs(model.compute_residuals(rows)) > bound)
                model.add(pattern, float(model.items.values[seed]), rows)
                if (
                    before - np.count_nonzero(np.abs(model.compute_residuals(rows)) > bound)
                    < min_gain
                ):
                    model.remove(pattern)


def _specialize_default(model: PatternModel, rounding_error: float) -> None:
    """Add the join of the items that only the empty pattern matches, unless it raises the error."""
    rows = model.find_decided_items(())
    if len(rows) > 1:
        join, error = model.join_items(rows), model.compute_error()
        if join not in model.entries:
            model.add(join, model.entries[()].value)
            if model.compute_error() > error + rounding_error:
                model.remove(join)


def _drop_insignificant_conditions(
    model: PatternModel, pattern: Pattern, rounding_error: float
) -> None:
    """A few items may share a value by chance. Keep such a condition only if it lowers the error."""
    items, count = model.items, len(model.find_decided_items(pattern))
    if count <= 1:
        return
    for condition in sorted(pattern, key=lambda condition: -items.estimate_probability(*condition)):
        probability, generalized = (
            items.estimate_probability(*condition),
            tuple(c for c in pattern if c != condition),
        )
        is_significant = (
            probability ** (count - 1) * len(items.codes) * count < 1 or condition[1] >= 0
        )
        if probability == 1 or is_significant or generalized in model.entries:
            continue
        error = model.compute_error()
        entry, _, _ = model.remove(pattern)
        model.add(generalized, entry.value)
        if model.compute_error() <= error + rounding_error:
            pattern = generalized
        else:
            model.remove(generalized)
            model.add(pattern, entry.value, entry.rows)


def _round_values(model: PatternModel, max_error: float | None) -> dict[Pattern, float]:
    values = {}
    for pattern, value in model.get_values().items():
        rows = model.find_decided_items(pattern)
        item_values = model.items.values[rows]
        if len(item_values) and item_values.min() == item_values.max():
            values[pattern] = float(item_values[0])
            continue
        error = math.sqrt(model.compute_error(rows) / max(model.items.weights[rows].sum(), 1))
        values[pattern] = round_value(value, error if max_error is None else 0)
    return values


def _drop_if_unused(
    model: PatternModel, pattern: Pattern, rounding_error: float, max_error: float | None
) -> None:
    before = np.abs(model.compute_residuals(model.find_decided_items(pattern)))
    default_was_unused = model.predictions.specificities.min() > 0
    entry, rows, loss = model.remove(pattern)
    if max_error is None:
        is_needed = loss > rounding_error
    else:
        after = np.abs(model.compute_residuals(rows))
        is_needed = bool(np.count_nonzero(after > max_error) > np.count_nonzero(before > max_error))
    if is_needed or (default_was_unused and np.any(model.predictions.specificities[rows] == 0)):
        model.add(pattern, entry.value, entry.rows)
