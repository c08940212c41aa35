"""Tables of states and actions without values: allowed actions, and demonstrations."""

import math
import re
from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError, format_count, format_list
from rulepress._utils.parameters import format_parameter
from rulepress.data import build, encoding
from rulepress.data.actions import encode_actions
from rulepress.data.columns import Column
from rulepress.data.table import Table
from rulepress.io import column_names as names
from rulepress.io.layouts.base import Layout, TableReader
from rulepress.io.layouts.inference import find_value_column
from rulepress.io.layouts.logs import find_successors, has_log_evidence, is_log_ambiguous
from rulepress.io.layouts.matrices import has_state_headers
from rulepress.io.layouts.roles import SAMPLE_SIZE, ColumnRoles, has_fractions

# The fraction of rows that repeat an earlier row. Between the two, both layouts fit.
MIN_DEMONSTRATION_REPEATS, MAX_ALLOWED_REPEATS = 0.02, 0.2
MIN_RUN_COUNT = 20  # with fewer values, a column such as `game` may be a feature
_DATETIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d")


def find_side_columns(roles: ColumnRoles) -> list[Column]:
    """Return the numeric columns that may be a value or a reward, and not a feature."""
    if roles.state is not None:
        return []
    metadata = _find_trajectory_columns(roles)
    columns = [column for column in roles.unassigned if column not in metadata]
    action, row_count = roles.action_columns, len(roles.raw_table)
    if rewards := names.find_columns(columns, names.REWARD):
        return rewards
    if totals := [c for c in metadata if names.has_word(c.name, "reward", "loss", "cost")]:
        return totals
    for column in names.find_columns(columns, names.OUTCOME):
        others = [other for other in columns if other is not column]
        if column.is_numeric and others and roles.count_distinct_rows(others) < row_count:
            return [column]
    later = [c for c in roles.get_columns_after(action[-1]) if c in columns and c.is_numeric]
    if statistics := [
        column
        for column in later
        if not column.is_integer or names.matches_name(column.name, names.COUNTS)
    ]:
        return statistics
    earlier = [column for column in columns if column not in later]
    if later and roles.count_distinct_rows(earlier) < row_count:
        # A feature after the action spans a grid with the others, and does not follow the action.
        grid_size = math.prod(roles.count_distinct_rows([column]) for column in columns)
        is_feature = (
            roles.count_distinct_rows(earlier + action) < row_count
            and roles.count_distinct_rows(columns + action) == row_count
            and 4 * roles.count_distinct_rows(columns) >= 3 * grid_size
        )
        return [] if is_feature else later
    for column in columns if len(columns) > 1 else ():
        # A column of mostly distinct numbers, without which each state lists each action once.
        sample = column.cells[:SAMPLE_SIZE]
        if column.is_numeric and 2 * len(np.unique(sample)) > len(sample):
            others = [other for other in columns if other is not column]
            state_count = roles.count_distinct_rows(others)
            if 3 <= state_count <= row_count / 2 and (
                roles.count_distinct_rows(others + action) == row_count
                and roles.count_distinct_rows(columns) > 1.5 * state_count
            ):
                return [column]
    return []


def _find_trajectory_columns(roles: ColumnRoles) -> list[Column]:
    """Return the bookkeeping columns, if any shows that the rows are recorded steps."""
    episodes = roles.find_columns(names.EPISODE, names.TIMESTAMP)
    episodes += [c for c in roles.unassigned if c.labels and _DATETIME.match(c.labels[0])]
    counters = roles.find_columns(names.STEP, names.CLOCK)
    runs = roles.find_columns(names.WEAK_EPISODE)
    flags = roles.find_columns(names.DONE, names.TERMINATED, names.TRUNCATED, names.EPISODE_START)
    successors = find_successors(roles, allow_abbreviations=False)
    metadata = [
        *episodes, *counters, *runs, *flags, *successors.values(),
        *roles.find_columns(names.LOG_METADATA),
    ]  # fmt: skip
    others = [column for column in roles.unassigned if column not in metadata]
    if not metadata or not (others or roles.state):
        return []
    row_count = len(roles.raw_table)
    is_trajectory = (
        episodes
        or roles.episode
        or roles.layout == "demonstrations"
        or (successors and all(column in successors for column in others))
        or (runs and counters and roles.count_distinct_rows(runs + counters) == row_count)
        or (
            roles.count_distinct_rows(runs) >= MIN_RUN_COUNT
            and 2 * roles.count_distinct_rows(others) < row_count
        )
        or any(
            roles.count_distinct_rows([counter])
            == row_count
            > 2 * roles.count_distinct_rows(others)
            or _is_restarting_counter(roles, counter)
            for counter in counters
        )
    )
    return list(dict.fromkeys(metadata)) if is_trajectory else []


def _is_restarting_counter(roles: ColumnRoles, counter: Column) -> bool:
    """Whether it counts the steps of episodes of unequal length, and not a horizon's stages."""
    steps = counter.lenient_numbers[:SAMPLE_SIZE]
    restarts = np.flatnonzero(np.diff(steps) != 1) + 1
    return bool(
        1 < len(restarts) < len(steps) / 2
        and (steps[restarts] == steps[0]).all()
        and len(np.unique(np.diff(restarts, prepend=0))) > 1
        and roles.count_distinct_rows(roles.unassigned) < len(counter)
    )


def _has_only_states_and_actions(roles: ColumnRoles) -> bool:
    if not roles.action_columns or roles.layout:
        return bool(roles.action_columns)
    return roles.get_cached(
        "has_only_states_and_actions",
        lambda: (
            not (
                find_value_column(roles)
                or (has_log_evidence(roles) and not is_log_ambiguous(roles))
                or has_state_headers(roles)
                or find_side_columns(roles)
            )
        ),
    )


def _read_allowed(roles: ColumnRoles) -> Table:
    action, state = roles.action, roles.claim_state()
    assert action is not None
    return roles.get_cached("allowed", lambda: build.build_allowed_table(state, action))


def _compute_repeat_fraction(roles: ColumnRoles) -> float:
    allowed = _read_allowed(roles.copy()).allowed
    assert allowed is not None
    repeat_count = len(roles.raw_table) - int(np.count_nonzero(allowed))
    return repeat_count / len(roles.raw_table) if repeat_count > 1 else 0


def _detect_allowed(roles: ColumnRoles) -> TableReader | None:
    if not _has_only_states_and_actions(roles):
        return None
    if not roles.layout:
        if _find_trajectory_columns(roles) or roles.episode:
            return None
        _reject_second_output(roles)
        if _compute_repeat_fraction(roles) > MAX_ALLOWED_REPEATS:
            return None
    return lambda: _read_allowed(roles)


def _reject_second_output(roles: ColumnRoles) -> None:
    """With no header, words that the other columns determine may be part of the action."""
    if roles.raw_table.has_header or roles.state is not None or roles.options.action_column:
        return
    *others, last = roles.unassigned
    if others and last.text_rows.all() and not has_fractions(last):
        count = roles.count_distinct_rows
        if count([last]) < count(others) and roles.is_determined(last, others):
            both = format_list(c.name for c in [last, *roles.action_columns]).replace(" ", "")
            raise InputError(
                f"column {last.name} could be a feature or part of the action; add "
                f"{format_parameter('action_column', both)} or "
                + format_parameter("action_column", roles.action_columns[0].name)
            )


def _detect_demonstrations(roles: ColumnRoles) -> TableReader | None:
    if not _has_only_states_and_actions(roles):
        return None
    metadata = _find_trajectory_columns(roles)
    is_trajectory = metadata or roles.episode or roles.layout
    if not is_trajectory and _compute_repeat_fraction(roles) <= MIN_DEMONSTRATION_REPEATS:
        return None
    roles.ignore_columns(metadata, "bookkeeping")
    if roles.layout and roles.state is None:
        roles.ignore_columns(roles.find_columns(names.REWARD, names.RETURN), "not a feature")
    return lambda: _read_demonstrations(roles)


def _read_demonstrations(roles: ColumnRoles) -> Table:
    assert roles.action is not None
    actions, action_indices = encode_actions(roles.action)
    states, rows = encoding.encode_states(roles.claim_state())
    counts = encoding.allocate_entries(len(states), len(actions), np.int32)
    np.add.at(counts, (rows, action_indices), 1)
    allowed = counts == counts.max(axis=1, keepdims=True)
    layout = f"{format_count(len(rows), 'demonstration')} of the most frequent action"
    table = Table(states, actions, allowed=allowed, weights=np.bincount(rows) * 1.0, layout=layout)
    if dropped_count := int(counts[~allowed].sum()):
        note = f"ignored {format_count(dropped_count, 'row')} with a less frequent action"
        return replace(table, notes=(note,))
    return table


ALLOWED = Layout("allowed", "each row holds an action that its state allows", _detect_allowed)
DEMONSTRATIONS = Layout(
    "demonstrations",
    "the rows are observed choices, of which the most frequent is right",
    _detect_demonstrations,
)
