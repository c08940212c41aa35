"""Check the values that rules give against a table's."""

from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.data.numbers import to_python_number
from rulepress.data.table import Table
from rulepress.evaluation.actions import get_action_indices, require_checked_states, verify_actions
from rulepress.evaluation.results import (
    DEFAULT_COUNTEREXAMPLE_COUNT,
    Counterexample,
    VerificationResult,
)
from rulepress.rules.ruleset import RuleSet


def compute_error_bounds(
    expected: Array, tolerance: float, max_error: float | None = None
) -> Array:
    """Return the largest error at which each value is still correct."""
    magnitudes = np.abs(expected)
    return tolerance * magnitudes if max_error is None else max_error + 1e-12 * magnitudes


def verify_values(
    rules: RuleSet,
    table: Table,
    tolerance: float,
    max_error: float | None,
    max_examples: int = DEFAULT_COUNTEREXAMPLE_COUNT,
) -> VerificationResult:
    """In a value table, a state is wrong if its value differs by more than `max_error`, or by
    default the relative `tolerance`. In a Q-table it is wrong if its action is, unless `max_error`
    is given; then that alone is checked."""
    if bool(rules.actions) != bool(table.actions):
        has, lacks = ("rules", "table") if rules.actions else ("table", "rules")
        raise InputError(f"there are actions in the {has}, but none in the {lacks}")
    if table.allowed is not None:
        return verify_actions(rules, table, tolerance, permissive=False, max_examples=max_examples)
    states = table.states.take(table.visited)
    require_checked_states(len(states))
    predicted = rules.values(states)
    if table.q is not None:
        rule_actions = {
            index: action
            for action, index in get_action_indices(rules.actions, table.actions).items()
            if index >= 0
        }
        predicted = predicted[:, [rules.actions.index(action) for action in rule_actions.values()]]
        expected = table.q[table.visited][:, list(rule_actions)]
    else:
        assert table.values is not None
        predicted, expected = predicted[:, None], table.values[:, None]
    errors, present = np.nan_to_num(np.abs(predicted - expected)), ~np.isnan(expected)
    weights = present * (1 if table.weights is None else table.weights[table.visited, None])
    squared = float((weights * errors**2).sum() / max(weights.sum(), 1e-300))

    if table.q is not None and max_error is None:
        verification = verify_actions(
            rules, table, tolerance, permissive=False, max_examples=max_examples
        )
    else:
        wrong = np.flatnonzero(
            (errors > compute_error_bounds(expected, tolerance, max_error)).any(axis=1)
        )
        worst = wrong[np.argsort(-errors[wrong].max(axis=1), kind="stable")[:max_examples]]
        examples = []
        for row, column in zip(worst, errors[worst].argmax(axis=1), strict=True):
            state = states.get_row(row) | (
                {"action": list(rule_actions.values())[column]} if table.actions else {}
            )
            examples.append(
                Counterexample(
                    state,
                    to_python_number(predicted[row, column]),
                    (to_python_number(expected[row, column]),),
                )
            )
        verification = VerificationResult(
            "value", len(states), len(wrong), counterexamples=tuple(examples)
        )
    agreement = None
    if table.q is not None:
        agreement = (
            verification
            if max_error is None
            else verify_actions(
                rules, table, tolerance, permissive=False, max_examples=max_examples
            )
        ).agreement
    return replace(
        verification,
        mean_squared_error=squared,
        max_error=float(errors.max(initial=0)),
        action_agreement=agreement,
    )
