"""Tables with one column of values: for each state and action, or for each state."""

import math

from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.parameters import format_parameter
from rulepress.data import build
from rulepress.data.columns import Column
from rulepress.data.keys import split_state_action_keys
from rulepress.data.number_keys import NumberKeys
from rulepress.data.table import Table
from rulepress.data.untried import apply_visits_and_mask
from rulepress.io import column_names as names
from rulepress.io.layouts.base import Layout, TableReader
from rulepress.io.layouts.inference import find_marked_columns, find_value_column, holds_lists
from rulepress.io.layouts.logs import has_log_evidence
from rulepress.io.layouts.roles import ColumnRoles


def find_sole_value_column(roles: ColumnRoles) -> Column | None:
    """Return the one column of values in a table with no named action column."""
    if roles.value is not None or not roles.unassigned:
        return roles.value
    last = roles.unassigned[-1]
    found = roles.find_columns(names.VALUE, names.COST_TO_GO)[-1:]
    if found and (found[0] is last or found[0].name.lower() != "q"):
        return None if len(find_marked_columns(roles)) > 1 else found[0]
    is_requested = roles.options.entries == "values" or roles.layout in ("values", "long")
    return last if is_requested else None


def split_keyed_actions(roles: ColumnRoles) -> tuple[Column, Column, Column] | None:
    """Return state, action and value, for a table of two columns whose keys end in the action."""
    columns = [*roles.unassigned, *filter(None, [roles.value])]
    entries = roles.options.entries
    if len(columns) != 2 or entries == "values" or not columns[1].is_numeric:
        return None
    if entries != "q" and isinstance(columns[0].labels, NumberKeys):
        return None
    split = split_state_action_keys(columns[0])
    if split and (entries == "q" or all(map(names.is_move, split[1].labels or ()))):
        return split[0].rename(""), split[1], columns[1]
    return None


def _find_implied_action(roles: ColumnRoles, value: Column) -> Column | None:
    """A name such as `q_value` implies an action column before it, whatever that is called."""
    if roles.state is not None or roles.options.entries == "values":
        return None
    later = roles.get_columns_after(value)
    before = [column for column in roles.unassigned if column is not value and column not in later]
    if len(before) < 2:
        return None
    is_q = value.name.lower().startswith(("q", "action")) or roles.layout == "long"
    is_named = names.matches_name(before[-1].name, names.WEAK_ACTION)
    if is_q and (is_named or not before[-1].is_numeric or roles.layout == "long"):
        return before[-1]
    is_word = not before[-1].is_numeric and len(before[-1].name) > 1
    return before[-1] if is_named and is_word else None


def _detect_long(roles: ColumnRoles) -> TableReader | None:
    if roles.action_columns:
        value = find_value_column(roles)
        if value is None or holds_lists(value) or (not roles.layout and has_log_evidence(roles)):
            return None
    elif keyed := split_keyed_actions(roles):
        roles.notes.append("the action ends the key")
        minimize = roles.should_minimize(keyed[2])
        return lambda: build.build_sparse_table([keyed[0]], keyed[1], keyed[2], minimize)
    else:
        value = find_sole_value_column(roles)
        if (
            value is None
            or holds_lists(value)
            or not (action := _find_implied_action(roles, value))
        ):
            return None
        roles.notes.append(f"{action.name} holds the actions")
        roles.action_columns = [roles.claim_column(action)]
    return lambda: _read_long(roles, value)


def _read_long(roles: ColumnRoles, value: Column) -> Table:
    action = roles.action
    assert action is not None
    if value is not roles.value:
        roles.claim_column(value)
    roles.ignore_columns(roles.find_columns(names.REWARD), "not the value")
    # Before the action, a column named `count` or `valid` may be a feature.
    later = roles.get_columns_after(roles.action_columns[-1])
    counts = roles.find_columns(names.VISITS) + names.find_columns(later, names.COUNTS)
    visits = roles.visits or (roles.claim_column(counts[0]) if counts else None)
    masks = names.find_columns(later, names.MASK)
    mask = roles.mask or (roles.claim_column(masks[0]) if masks else None)
    trailing = [column for column in roles.get_columns_after(value) if column in later]
    trailing += [
        c for c in later if c not in trailing and names.normalize_name(c.name).startswith("next_")
    ]
    if roles.state is None and trailing:
        key = [*(column for column in roles.unassigned if column not in trailing), action]
        if roles.count_distinct_rows(key) == len(action):
            roles.ignore_columns(trailing, "not needed to tell states apart")
    state = roles.claim_state()
    table = build.build_sparse_table(state, action, value, roles.should_minimize(value))
    has_single_entries = len(table) == len(action) > 3 and len(table.actions) > 1
    # A policy with its values covers a grid; a statistic among the features does not.
    sizes = list(map(len, table.states.levels))
    is_grid = max(sizes) < len(table) and math.prod(sizes) <= 2 * len(table)
    if roles.state is None and has_single_entries and len(state) > 1 and not is_grid:
        raise InputError(
            f"no state in {format_list(c.name for c in state)} has two actions to compare; "
            f"name the state's columns with {format_parameter('state_columns')}"
        )
    if visits is None and mask is None:
        return table
    return apply_visits_and_mask(
        table.to_dense(),
        *(c and build.build_long_table(state, action, c).q for c in (visits, mask)),  # type: ignore[arg-type]
    )


def _detect_values(roles: ColumnRoles) -> TableReader | None:
    value = None if roles.action_columns else find_sole_value_column(roles)
    if value is None or holds_lists(value):
        return None
    if not roles.layout and (split_keyed_actions(roles) or _find_implied_action(roles, value)):
        return None
    if value is not roles.value:
        roles.claim_column(value)
    if value.name.lower().startswith(("q", "action")):
        roles.notes.append("no column holds actions")
    return lambda: build.build_value_table(roles.claim_state(), value)


LONG = Layout("long", "each row holds a state, an action and its value", _detect_long)
VALUES = Layout("values", "each row holds a state and its value", _detect_values)
