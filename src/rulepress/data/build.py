"""Build a Table from columns whose roles are known."""

from collections.abc import Sequence

import numpy as np

from rulepress._utils.exceptions import InputError, format_list
from rulepress.data import encoding
from rulepress.data.actions import Action, encode_actions
from rulepress.data.columns import Column
from rulepress.data.table import Table


def build_wide_table(
    state: Sequence[Column],
    actions: tuple[Action, ...],
    values: Sequence[Column],
    minimize: bool = False,
) -> Table:
    """One row for each state, and one column of values for each action."""
    if len(set(actions)) < len(actions):
        duplicate = next(action for action in actions if actions.count(action) > 1)
        raise InputError(f"two columns hold the action {format_list([duplicate])}; rename one")
    states, q = encoding.encode_wide(state, values, minimize)
    return Table(
        states,
        actions,
        q=q,
        is_negated=minimize,
        has_ordered_actions=True,
        layout="Q-table, a column for each action",
    )


def build_sparse_table(
    state: Sequence[Column], action: Column, value: Column, minimize: bool = False
) -> Table:
    """One row for each state and action, with its value. `Table.to_dense` allocates `q`."""
    states, actions, entries = encoding.encode_long(state, action, value, minimize)
    return Table(
        states,
        actions,
        sparse_q=entries,
        is_negated=minimize,
        layout="Q-table, a row for each state and action",
    )


def build_long_table(state: Sequence[Column], action: Column, value: Column) -> Table:
    return build_sparse_table(state, action, value).to_dense()


def build_allowed_table(state: Sequence[Column], action: Column) -> Table:
    """One row for each action that a state allows."""
    actions, action_indices = encode_actions(action)
    states, rows = encoding.encode_states(state, [action_indices])
    allowed = encoding.allocate_entries(len(states), len(actions), np.bool_)
    allowed[rows, action_indices] = True
    return Table(states, actions, allowed=allowed, layout="allowed actions")


def build_value_table(state: Sequence[Column], value: Column) -> Table:
    """One value a row. A repeated state gets the mean, and its row count as its weight."""
    states, values, weights, notes = encoding.encode_values(state, value)
    return Table(states, values=values, weights=weights, layout="values", notes=notes)
