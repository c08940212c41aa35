"""Q-tables with one row for each state, and the action values in columns or in one cell."""

import re
from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data import build
from rulepress.data.actions import parse_action_labels
from rulepress.data.columns import Column
from rulepress.data.keys import split_key_column
from rulepress.data.table import Table
from rulepress.data.untried import apply_visits_and_mask
from rulepress.io import column_names as names
from rulepress.io.layouts import matrices
from rulepress.io.layouts.base import Layout, TableReader
from rulepress.io.layouts.inference import find_marked_columns, holds_fractions, holds_lists
from rulepress.io.layouts.logs import has_log_evidence
from rulepress.io.layouts.long import find_sole_value_column, split_keyed_actions
from rulepress.io.layouts.roles import SAMPLE_SIZE, ColumnRoles, has_fractions
from rulepress.io.layouts.value_columns import find_value_columns

MAX_ACTUATOR_LEVELS = 9
_DICT_ITEM = re.compile(r"""(\([^()]*\)|'[^']*'|"[^"]*"|[^\s{,:]+)\s*:\s*([^,}]+)""")


def _detect_wide(roles: ColumnRoles) -> TableReader | None:
    if not roles.layout and (matrices.has_list_cells(roles) or has_log_evidence(roles)):
        return None
    if column := _find_list_column(roles):
        return lambda: _read_list_column(roles, column)
    if roles.action_columns or roles.value:
        return None
    if not roles.layout and (
        find_sole_value_column(roles) or split_keyed_actions(roles) or matrices.is_transposed(roles)
    ):
        return None
    if roles.visits is None and (visits := roles.find_columns(names.VISITS)):
        roles.visits = roles.claim_column(visits[0])
    roles.ignore_columns(roles.find_columns(names.SUMMARY), "not an action")
    counts, masks = (_claim_per_action(roles, pattern) for pattern in (names.COUNTS, names.MASK))
    while (
        len(roles.unassigned) > 2
        and names.matches_name(roles.unassigned[-1].name, names.STATISTIC)
        and names.is_action_name(roles.unassigned[-2].name, marked=True)
    ):
        roles.ignore_columns(roles.unassigned[-1:], "not an action")
    has_header = roles.raw_table.has_header
    if values := _find_marked_values(roles):
        actions = [names.parse_marked_action(column.name) or "" for column in values]
    else:
        values = _find_unmarked_values(roles)
        if not values and has_header and matrices.has_numeric_action_cells(roles):
            values = roles.unassigned[roles.index is None :]
        if not roles.layout and roles.state is None and _could_be_steps(roles, values):
            return None
        actions = [column.name if has_header else str(i) for i, column in enumerate(values)]
    if len(values) < 2:
        return None
    if (
        roles.state is None
        and not roles.layout
        and roles.options.entries != "q"
        and _could_be_outputs(roles, values)
        and matrices.CHART.detect_layout(roles.copy()) is None
    ):
        outputs = ",".join(column.name for column in values)
        raise InputError(
            f"the columns {format_list(c.name for c in values)} could be action values or the "
            f"components of one action; add {format_parameter('layout', 'wide')} or "
            + format_parameter("action_column", outputs)
        )
    return lambda: _read_value_columns(roles, actions, values, counts, masks)


def find_action_value_columns(roles: ColumnRoles) -> list[Column]:
    """Return the columns that hold one action's values each, if the table has such columns."""
    if roles.action_columns or roles.value or find_sole_value_column(roles):
        return []
    return _find_marked_values(roles.copy()) or _find_unmarked_values(roles)


def _find_unmarked_values(roles: ColumnRoles) -> list[Column]:
    if roles.state is not None or not roles.unassigned:
        return list(roles.unassigned)
    has_header = roles.raw_table.has_header
    return find_value_columns(
        roles.unassigned, has_header=has_header, has_index=roles.index is not None or not has_header
    )


def _find_marked_values(roles: ColumnRoles) -> list[Column]:
    """Return the columns named like `q_up`. Integers named `q1`, `q2` may be features instead."""
    marked = [column for column in find_marked_columns(roles) if not column.text_rows.all()]
    if roles.state is None and len(marked) == len(roles.unassigned) > 2:
        # In `q1,q2,q_up,q_down`, the two styles are two roles.
        marked = [c for c in marked if not re.fullmatch(r"[qQ]\d+", c.name)] or marked
    if len(marked) < 2:
        return []
    has_later_columns = bool(roles.get_columns_after(marked[-1]))
    is_numbered = all(re.fullmatch(r"[qQ]_?\d+", column.name) for column in marked)
    if has_later_columns and is_numbered:
        later = roles.get_columns_after(marked[-1])
        if not any(map(has_fractions, marked)) or any(map(has_fractions, later)):
            return []
    if has_later_columns and roles.state is None:
        later = roles.get_columns_after(marked[-1])
        earlier = [c for c in roles.unassigned if c not in later and c not in marked]
        if earlier and roles.count_distinct_rows(earlier) == len(roles.raw_table):
            roles.ignore_columns(later, "not needed to tell states apart")
    return marked


def _could_be_steps(roles: ColumnRoles, values: list[Column]) -> bool:
    """Whether the columns resemble a log, by their names, repeated states or a final 0/1 flag."""
    log_names = (names.REWARD, names.RETURN, names.TERMINATED, names.TRUNCATED, names.NEXT_STATE)
    if names.find_columns(values, *log_names):
        return True
    if len(values) < 2 or any(names.is_move(column.name) for column in values):
        return False
    state = [column for column in roles.unassigned if column not in values]
    sample = [column.take(slice(SAMPLE_SIZE)) for column in state or values]
    if state:
        return roles.count_distinct_rows(sample) < 0.75 * len(sample[0]) - 2
    last = sample[-1].lenient_numbers
    return (
        roles.options.entries != "q"
        and len(last) > 10
        and set(last.tolist()) == {0, 1}
        and sum(column.is_integer and column.lenient_numbers.max() > 1 for column in sample) > 1
        and len(values) > 4
    )


def _could_be_outputs(roles: ColumnRoles, values: list[Column]) -> bool:
    """Whether the columns resemble the components of a control vector."""
    words = [names.normalize_name(column.name).split("_") for column in values]
    actuator_count = sum(
        any(names.matches_name(w, names.ACTUATOR) for w in name if len(w) > 1) for name in words
    )
    is_marked = any(name[0] in ("q", "cost") for name in words)
    if not is_marked and 2 * actuator_count >= len(values):
        return True
    is_named = [names.is_move(c.name) or c.name.lower().startswith(("q", "cost")) for c in values]
    if 2 * sum(is_named) > len(values):
        return False
    if all(names.matches_name(column.name, names.ACTUATOR) for column in values):
        return True
    if len(values) == len(roles.unassigned) and roles.index is None:
        return False  # a bare matrix
    numbers = np.array([column.lenient_numbers[:SAMPLE_SIZE] for column in values])
    levels = [np.unique(row) for row in numbers]
    if not np.isfinite(numbers).all() or (np.count_nonzero(numbers, axis=0) <= 1).mean() > 0.9:
        return False  # masked, one-hot or mostly unvisited
    is_numbered = roles.raw_table.has_header and all(c.name.isdigit() for c in values)
    deviations = numbers.std(axis=1)
    has_words = all(name[0].isalpha() for name in words)
    if has_words and numbers.shape[1] >= 10 and 0 < 20 * deviations.min() < deviations.max():
        return True  # different units
    has_unknown_names = has_words and not any(is_named) and all(len(c.name) > 1 for c in values)
    if has_unknown_names and _are_independent_functions(numbers):
        return True
    level_count = max(map(len, levels))
    if is_numbered or level_count > MAX_ACTUATOR_LEVELS or 2 * level_count > numbers.shape[1]:
        return False
    # The values of a state's actions are correlated; independent outputs are not.
    with np.errstate(all="ignore"):
        return (
            all(c.is_integer for c in values)
            or not np.nanmin(np.corrcoef(numbers), initial=1) > 0.5
        )


def _are_independent_functions(numbers: Array) -> bool:
    """Whether the rows of `numbers` [column, state] vary smoothly or in disjoint ranges, but not
    together, as the values of a state's actions do."""
    if numbers.shape[1] < 10 or np.allclose(numbers.sum(axis=0), 1, atol=0.02):
        return False  # action probabilities
    with np.errstate(all="ignore"):
        if np.nanmin(np.corrcoef(numbers), initial=1) > 0.5:
            return False
        is_smooth = any(np.corrcoef(row[1:], row[:-1])[0, 1] > 0.6 for row in numbers)
    return is_smooth or bool(numbers.min(axis=1).max() > numbers.max(axis=1).min())


def _read_value_columns(
    roles: ColumnRoles,
    actions: list[str],
    values: list[Column],
    counts: dict[str, Column],
    masks: dict[str, Column],
) -> Table:
    if "" in actions:
        raise InputError("a column of values has no name; name it or drop it")
    for column in values:
        roles.claim_column(column)
    state = roles.claim_state()

    def read_entries(by_action: dict[str, Column], per_state: Column | None) -> Array | None:
        if by_action and set(by_action) != set(actions):
            raise InputError(
                f"the columns {format_list(column.name for column in by_action.values())} "
                f"do not match the actions {format_list(actions)}"
            )
        columns = [by_action[a] for a in actions] if by_action else [per_state] if per_state else []
        return (
            build.build_wide_table(state, tuple(range(len(columns))), columns).q
            if columns
            else None
        )

    table = build.build_wide_table(
        state, parse_action_labels(actions), values, roles.should_minimize(*values)
    )
    return apply_visits_and_mask(
        table, read_entries(counts, roles.visits), read_entries(masks, roles.mask)
    )


def _claim_per_action(roles: ColumnRoles, pattern: re.Pattern[str]) -> dict[str, Column]:
    """Claim columns such as `visits_up` and `visits_down`, if `up` and `down` are columns too."""
    actions = {n for c in roles.unassigned for n in (c.name, names.parse_marked_action(c.name))}
    parts = [(*column.name.partition("_"), column) for column in roles.unassigned]
    found = {
        action: column
        for prefix, _, action, column in parts
        if names.matches_name(prefix, pattern) and action in actions
    }
    return {a: roles.claim_column(column) for a, column in found.items() if len(found) > 1}


def _find_list_column(roles: ColumnRoles) -> Column | None:
    """Return the column whose cells each hold a list or dict of action values."""
    for column in [roles.value] if roles.value else reversed(roles.unassigned):
        is_named = column is roles.value or names.matches_name(
            column.name, names.VALUE, names.COST, names.COST_TO_GO
        )
        is_last = not roles.action_columns and roles.unassigned[1:][-1:] == [column]
        if not column.labels or not (is_named or is_last):
            continue
        if column.labels[0].lstrip().startswith("{"):
            return column
        is_state = names.matches_name(column.name, names.INDEX, names.STATE)
        if holds_lists(column) and not is_state and (is_named or holds_fractions(column)):
            return column
    return None


def _read_list_column(roles: ColumnRoles, column: Column) -> Table:
    if column is not roles.value:
        roles.claim_column(column)
    roles.ignore_columns(roles.find_columns(names.SUMMARY), "not a feature")
    if roles.action_columns:
        roles.notes.append(f"ignored {roles.action_columns[0].name} (the values are given)")
    labels = column.labels or ()
    if labels[0].lstrip().startswith("{"):
        items = [{k.strip("'\""): v for k, v in _DICT_ITEM.findall(label)} for label in labels]
        keys = list(dict.fromkeys(key for item in items for key in item))
        if not keys:
            raise InputError(f"{column.locate(0)}: the dict in this cell has no entries")
        actions = parse_action_labels(keys)
        values = [
            replace(column, decimal_mark=".").relabel([i.get(k, "") for i in items]) for k in keys
        ]
    else:
        values = split_key_column(column, is_only_column=False)
        actions = tuple(range(len(values)))
    return build.build_wide_table(
        roles.claim_state(), actions, values, roles.should_minimize(column)
    )


WIDE = Layout("wide", "each row holds a state and the value of every action", _detect_wide)
