"""Try every layout on a raw table. Layouts that fit must agree."""

from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.parameters import format_parameter, validate_choice
from rulepress.data.columns import RawTable
from rulepress.data.table import Table
from rulepress.io.layouts import continuous, logs, long, matrices, policies, wide
from rulepress.io.layouts.base import Layout, TableReader
from rulepress.io.layouts.inference import infer_roles
from rulepress.io.layouts.log_reader import LogReader
from rulepress.io.layouts.roles import ColumnRoles
from rulepress.io.options import ReadOptions

LAYOUTS = {
    layout.name: layout
    for layout in (
        wide.WIDE,
        long.LONG,
        long.VALUES,
        matrices.CHART,
        policies.ALLOWED,
        policies.DEMONSTRATIONS,
        logs.LOG,
        continuous.CONTINUOUS,
        matrices.GRID,
        matrices.TRANSPOSED,
    )
}


def read_raw_table(raw_table: RawTable, options: ReadOptions) -> Table | LogReader:
    if not len(raw_table):
        raise InputError("the table has no rows")
    roles = _assign_roles(raw_table, options)
    candidates = (
        [LAYOUTS[validate_choice("layout", roles.layout, LAYOUTS)]]
        if roles.layout
        else list(LAYOUTS.values())
    )
    matches: list[tuple[Layout, ColumnRoles, TableReader]] = []
    for layout in candidates:
        if reader := layout.detect_layout(layout_roles := roles.copy()):
            matches.append((layout, layout_roles, reader))
    if not matches:
        raise _create_no_layout_error(roles)
    try:
        first, *others = (reader() for _, _, reader in matches)
    except InputError:
        if len(matches) == 1:
            raise
        raise _create_ambiguity_error([layout for layout, _, _ in matches]) from None
    if not all(_are_equivalent(first, other) for other in others):
        raise _create_ambiguity_error([layout for layout, _, _ in matches])
    notes = (*raw_table.notes, *matches[0][1].notes, *first.notes)
    if isinstance(first, Table) and first.is_negated:
        notes += ("the values are costs, lowest best",)
    return replace(first, notes=notes)


def is_log(head: RawTable, options: ReadOptions) -> bool:
    """Whether the first rows of a large table show that it is a log."""
    try:
        roles = _assign_roles(head, options) if len(head) else None
        return bool(roles and roles.layout in (None, "log") and logs.LOG.detect_layout(roles))
    except InputError:
        return False  # the whole table decides


def _assign_roles(raw_table: RawTable, options: ReadOptions) -> ColumnRoles:
    roles = ColumnRoles(raw_table, options)
    infer_roles(roles)
    if not roles.layout and continuous.has_continuous_actions(roles):
        roles.layout = "continuous"  # the other layouts would take each number for an action
    return roles


def _are_equivalent(first: Table | LogReader, second: Table | LogReader) -> bool:
    return (
        isinstance(first, Table)
        and isinstance(second, Table)
        and (first.features, first.actions) == (second.features, second.actions)
        and bool(first.actions)
        and np.array_equal(
            first.to_dense().get_acceptable_actions(), second.to_dense().get_acceptable_actions()
        )
    )


def _create_ambiguity_error(layouts: list[Layout]) -> InputError:
    choices = (
        f"{format_parameter('layout', layout.name)} if {layout.description}" for layout in layouts
    )
    return InputError(f"the table fits {len(layouts)} layouts; add {', or '.join(choices)}")


def _create_no_layout_error(roles: ColumnRoles) -> InputError:
    state_option, value_option = map(format_parameter, ("state_columns", "value_column"))
    if roles.layout:
        return InputError(
            f"{format_parameter('layout', roles.layout)} requires that "
            f"{LAYOUTS[roles.layout].description}; name the columns with {state_option}, "
            f"{format_parameter('action_column')} and {value_option}"
        )
    if roles.action_columns and (extra := policies.find_side_columns(roles)):
        name = extra[0].name
        return InputError(
            f"column {quote_value(name)} could be the action's value, a reward or part of the "
            f"state; add {format_parameter('value_column', name)}, "
            f"{format_parameter('return_column', name)} to average it, "
            f"{format_parameter('reward_column', name)} if the rows are consecutive steps, "
            f"or name the state's columns with {state_option}"
        )
    hint = ""
    if roles.unassigned and not (last := roles.unassigned[-1]).is_numeric:
        row = int(last.text_rows.argmax())
        hint = (
            f"{last.locate(row)} has the text {quote_value((last.labels or ())[last.cells[row]])} "
            f"where a value would be; if {quote_value(last.name)} holds the actions, "
        )
    return InputError(
        "there is no action or value column among "
        f"{format_list(column.name for column in roles.unassigned)}; {hint}name one with "
        f"{format_parameter('action_column')} (several, if they form the action) or "
        f"{value_option}; if each action has a column, name the state's columns with "
        f"{state_option} ('none' if the row's number is the state)"
    )
