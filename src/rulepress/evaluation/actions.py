"""Check that rules choose an acceptable action in every state of a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.features import normalize_label
from rulepress.data.numbers import parse_number
from rulepress.data.table import Action, Table
from rulepress.evaluation.results import (
    DEFAULT_COUNTEREXAMPLE_COUNT,
    Counterexample,
    VerificationResult,
)
from rulepress.rules.matcher import group_rows_by_choice
from rulepress.rules.rule import Outcome, get_outcome_actions
from rulepress.rules.ruleset import RuleSet


class ActionComparison(NamedTuple):
    """The rules' outcome in each state that the table constrains. Arrays are parallel to `rows`."""

    rows: Array  # indices into the table
    acceptable: Array  # [state, action]
    outcomes: Sequence[Outcome]
    outcome_indices: Array  # -1 if undecided
    is_correct: Array
    regrets: Array  # 0 if correct, undecided or without action values; NaN for a missing entry


def compare_actions(
    rules: RuleSet, table: Table, tolerance: float, permissive: bool
) -> ActionComparison:
    """A set of actions is correct if all are acceptable; with `permissive`, it must also be complete."""
    acceptable = table.get_acceptable_actions(tolerance)
    rows = np.flatnonzero(acceptable.any(axis=1))
    require_checked_states(len(rows))
    acceptable = acceptable if len(rows) == len(acceptable) else acceptable[rows]
    choices, choice_indices = rules.selector.select_outcomes(
        rules.bind_states(table.states.take(rows))
    )
    action_indices = get_action_indices(rules.actions, table.actions)
    choice_columns = [[action_indices[a] for a in get_outcome_actions(c)] for c in choices]

    is_correct, regrets = np.zeros(len(rows), np.bool_), np.zeros(len(rows))
    for choice, states in group_rows_by_choice(choice_indices):
        columns = np.array(choice_columns[choice])
        if -1 in columns:
            regrets[states] = np.nan
            continue
        is_correct[states] = acceptable[np.ix_(states, columns)].all(axis=1)
        if permissive:
            is_correct[states] &= acceptable[states].sum(axis=1) == len(columns)
        if table.q is not None and len(wrong := states[~is_correct[states]]):
            values = table.q[rows[wrong]]
            regrets[wrong] = np.fmax.reduce(values, axis=1) - values[:, columns].min(axis=1)
    return ActionComparison(rows, acceptable, choices, choice_indices, is_correct, regrets)


def verify_actions(
    rules: RuleSet,
    table: Table,
    tolerance: float,
    permissive: bool,
    max_examples: int = DEFAULT_COUNTEREXAMPLE_COUNT,
) -> VerificationResult:
    rows, acceptable, choices, choice_indices, is_correct, regrets = compare_actions(
        rules, table, tolerance, permissive
    )
    failed = np.flatnonzero(~is_correct)
    undecided = int(np.count_nonzero(choice_indices < 0))
    examples = tuple(
        Counterexample(
            table.states.get_row(rows[index]),
            choices[choice_indices[index]] if choice_indices[index] >= 0 else None,
            tuple(table.actions[action] for action in np.flatnonzero(acceptable[index])),
        )
        for index in failed[:max_examples]
    )
    return VerificationResult(
        "action",
        len(rows),
        len(failed) - undecided,
        undecided,
        int(np.isnan(regrets[failed]).sum()),
        None if table.q is None else float(np.fmax.reduce(regrets[failed], initial=0)),
        counterexamples=examples,
    )


def require_checked_states(state_count: int) -> None:
    if not state_count:
        raise InputError(
            "every row of the table is zero or empty, so it has no state to verify the rules in"
        )


def get_action_indices(
    rule_actions: Sequence[Action], table_actions: Sequence[Action]
) -> dict[Action, int]:
    """Map each of the rules' actions to its index in the table, or -1. Numbers match by value."""
    by_text = {str(action): index for index, action in enumerate(table_actions)}

    def normalize_action(text: str) -> object:
        number = parse_number(text)
        return normalize_label(text) if number is None or number != number else number

    by_key = {normalize_action(text): index for text, index in by_text.items()}
    indices = {
        action: by_text.get(str(action), by_key.get(normalize_action(str(action)), -1))
        for action in rule_actions
    }
    if max(indices.values()) < 0:
        raise InputError(
            f"the rules' actions ({format_list(rule_actions)}) "
            f"are not the table's ({format_list(table_actions)}); "
            f"if only the names differ, give the table's with {format_parameter('action_names')}"
        )
    return indices
