"""Infer the action and value columns, which every layout's evidence refers to."""

import re

import numpy as np

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import Column
from rulepress.data.keys import split_key
from rulepress.io import column_names as names
from rulepress.io.layouts.roles import SAMPLE_SIZE, ColumnRoles, has_fractions


def infer_roles(roles: ColumnRoles) -> None:
    if not roles.action_columns and roles.value is None:
        _ignore_summaries(roles)
    if not roles.action_columns and roles.layout not in ("wide", "chart", "grid", "values"):
        find_action = _find_named_action if roles.raw_table.has_header else _find_unnamed_action
        roles.action_columns = list(map(roles.claim_column, find_action(roles)))
    if roles.state is None and roles.value is None and roles.raw_table.has_header:
        _ignore_state_values(roles)


def find_marked_columns(roles: ColumnRoles) -> list[Column]:
    return [column for column in roles.unassigned if names.parse_marked_action(column.name)]


def find_value_column(roles: ColumnRoles) -> Column | None:
    """Return the column of action values in a table that has an action column."""
    if roles.value is not None:
        return roles.value
    columns = roles.raw_table.columns
    later = columns[columns.index(roles.action_columns[-1]) + 1 :]
    found = roles.find_columns(names.VALUE, names.COST_TO_GO)
    found = (
        [column for column in found if column in later]
        # Before the action, `q` may be a coordinate.
        or [c for c in found if not (c.is_integer and c.name.lower() == "q")]
        or [c for c in roles.find_columns(names.WEAK_VALUE) if c in later]
        or [c for c in roles.find_columns(names.COST) if c in later and c.is_numeric]
    )
    if len(found) > 1:
        raise InputError(
            f"choose one of the columns {format_list(column.name for column in found)} "
            f"with {format_parameter('value_column')}"
        )
    return found[0] if found else None


def holds_lists(column: Column) -> bool:
    """Whether the cells are printed lists, tuples, arrays or dicts."""
    first = column.labels[0].strip() if column.labels else ""
    return first.startswith("{") or len(split_key(first) or ()) > 1


def _find_named_action(roles: ColumnRoles) -> list[Column]:
    if len(found := roles.find_columns(names.ACTION)) == 2:
        index, label = sorted(found, key=lambda column: not column.is_numeric)
        if roles.is_determined(index, [label]) and roles.is_determined(label, [index]):
            roles.ignore_columns([index], f"follows from {label.name}")
    if action := roles.find_single(names.ACTION, "action_column"):
        return [action]
    has_reward = bool(
        roles.reward
        or roles.returns
        or roles.find_columns(names.REWARD, names.RETURN, names.COST, names.COST_TO_GO)
    )
    has_episodes = bool(roles.episode or roles.find_columns(names.EPISODE))
    components = [
        column
        for column in roles.unassigned
        if re.fullmatch(r"(actions?|act)(_.+|\d+)", names.normalize_name(column.name))
        and not names.matches_name(column.name, names.VALUE, names.MASK, names.LOG_METADATA)
    ]
    if len(components) > 1 and (
        has_reward or roles.layout == "continuous" or any(c.text_rows.all() for c in components)
    ):
        roles.notes.append(f"{format_list(c.name for c in components)} form the action")
        return components
    # In `s,a,r,s2` the reward follows the action.
    found = roles.find_columns(names.WEAK_ACTION)[-1:]
    has_weak_reward = any(
        names.find_columns(roles.get_columns_after(column), names.WEAK_REWARD) for column in found
    )
    is_abbreviated = bool(found) and names.normalize_name(found[0].name) in ("act", "acts", "acs")
    if (
        is_abbreviated
        or has_reward
        or has_episodes
        or has_weak_reward
        or roles.layout in ("log", "long", "allowed", "continuous")
    ):
        return found or components
    return []


def _find_unnamed_action(roles: ColumnRoles) -> list[Column]:
    """With no header, words in the last column, or before a last column of values, are actions."""
    candidates = roles.unassigned[1:][-2 if roles.value is None else -1 :]
    for column in reversed(candidates):
        if column.text_rows.all() and not (holds_lists(column) and holds_fractions(column)):
            if column is not candidates[-1]:
                if not candidates[-1].is_numeric and holds_lists(candidates[-1]):
                    return []
                roles.value = roles.claim_column(candidates[-1])
            roles.notes.append(f"column {column.name} holds the actions")
            return [column]
    return []


def holds_fractions(column: Column) -> bool:
    return any("." in label and "[" in label for label in (column.labels or ())[:1000])


def _ignore_summaries(roles: ColumnRoles) -> None:
    """Ignore the best action and the best value, where they are stored beside the values."""
    marked = find_marked_columns(roles)
    values = [
        column
        for column in roles.unassigned
        if (column in marked or (len(marked) < 2 and names.is_move(column.name)))
        and column.is_numeric
    ]
    if len(values) < 2 or not any(map(has_fractions, values)):
        return
    if roles.find_columns(names.REWARD, names.RETURN) and roles.find_columns(names.ACTION):
        return  # a log may record the values of each step
    q = np.column_stack([column.lenient_numbers[:SAMPLE_SIZE] for column in values])
    best = (np.fmin if roles.should_minimize(*values) else np.fmax).reduce(q, axis=1)
    action_indices = {str(index): index for index in range(len(values))} | {
        name: index
        for index, column in enumerate(values)
        for name in (names.parse_marked_action(column.name), column.name)
        if name
    }
    for column in [column for column in roles.unassigned[1:] if column not in values]:
        if names.matches_name(column.name, names.ACTION):
            texts = column.to_text()
            chosen = np.array([action_indices.get(label, -1) for label in texts.labels or ()])
            chosen = chosen[texts.cells[:SAMPLE_SIZE]]
            is_derived = np.mean((chosen >= 0) & (q[np.arange(len(q)), chosen] == best)) > 0.9
        else:
            is_derived = column.is_numeric and np.array_equal(
                column.lenient_numbers[:SAMPLE_SIZE], best
            )
        if is_derived:
            roles.ignore_columns([column], "follows from the values")


def _ignore_state_values(roles: ColumnRoles) -> None:
    """Ignore a column such as `V` beside a policy or action values, if the state determines it."""
    found = [column for column in roles.find_columns(names.STATE_VALUE) if column.is_numeric]
    if len(found) != 1 or roles.find_columns(names.REWARD, names.RETURN):
        return
    values = [c for c in roles.unassigned if names.is_action_name(c.name, marked=True)]
    if not roles.action_columns and len(values) < 2:
        return
    excluded = [*found, *(roles.find_columns(names.VALUE) if roles.action_columns else values)]
    key = [column for column in roles.unassigned if column not in excluded]
    if not key or not roles.is_determined(column := found[0], key):
        return
    # Sampled floats determine any other column.
    count = roles.count_distinct_rows
    if any(has_fractions(other) and 2 * count([other]) > count(key) for other in key):
        return
    if column.name.strip() not in ("v", "j"):
        roles.ignore_columns(found, "the state's value")
    elif has_fractions(column) and count(key) >= 8:
        raise InputError(
            f"column {quote_value(column.name)} could be a feature or the state's value; add "
            f"{format_parameter('ignore_columns', column.name)}, or name the state's columns with "
            + format_parameter("state_columns")
        )
