"""Encode columns with known roles as distinct states and dense arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_count, quote_value
from rulepress._utils.parallel import parallel_map
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.actions import Action, encode_actions
from rulepress.data.columns import Column
from rulepress.data.features import States, group_rows, rank_integers
from rulepress.data.keys import split_key, split_key_column
from rulepress.data.numbers import could_be_number

_TERMINAL_LABELS = frozenset({"terminal", "end", "done", "goal", "none", "final", "absorbing"})


@dataclass(frozen=True, eq=False)
class SparseEntries:
    """The entries of a Q-table in coordinate form."""

    rows: Array
    action_indices: Array
    values: Array

    def to_dense(self, state_count: int, action_count: int) -> Array:
        q = allocate_entries(state_count, action_count, np.float64)
        q[:] = np.nan
        q[self.rows, self.action_indices] = self.values
        return q

    def pack_rows(self, state_count: int) -> Array:
        """Return [state, k]: each state's entries without their actions, padded with NaN."""
        order = np.lexsort((self.action_indices, self.rows))
        rows, actions = self.rows[order], self.action_indices[order]
        is_first = np.append(True, (np.diff(rows) != 0) | (np.diff(actions) != 0))
        rows = rows[is_first]
        slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
        packed = SparseEntries(rows, slots, self.values[order][is_first])
        return packed.to_dense(state_count, int(slots.max()) + 1)


def expand_feature_columns(state: Sequence[Column]) -> list[Column]:
    """Split key columns, and name every feature."""
    columns = [
        part
        for column in state
        for part in split_key_column(column, is_only_column=len(state) == 1)
    ]
    return [
        column if column.name else column.rename(f"x{index}")
        for index, column in enumerate(columns)
    ]


def encode_states(
    state: Sequence[Column], targets: Sequence[Array] = (), keys: Array | None = None
) -> tuple[States, Array]:
    """Return the distinct states and each row's state index.

    Spellings such as `abc` and `ABC`, or `1.1` and `1.10`, are one value unless their rows
    (with equal `keys`) have different `targets`; then they are distinct categories.
    """
    if not state:
        raise InputError("no column is left to describe the state")
    if not len(state[0]):
        raise InputError("the table has no rows")
    columns = expand_feature_columns(state)
    states, rows = States.from_columns(columns)
    if len(states) == len(rows) or not targets:
        return states, rows
    exact = [
        replace(column, categorical=True) if _has_merged_labels(column, len(levels)) else column
        for column, levels in zip(columns, states.levels, strict=True)
    ]
    if exact == columns or not _has_conflict(rows, targets, keys):
        return states, rows
    exact_states, exact_rows = States.from_columns(exact)
    if not _has_conflict(exact_rows, targets, keys):
        return exact_states, exact_rows
    if len(exact_states) > len(states):
        _reject_ambiguous_spellings(columns, rows, exact_rows, targets[0], keys)
    return states, rows


def _has_merged_labels(column: Column, level_count: int) -> bool:
    if column.labels is None or len(column.labels) == level_count or column.categorical:
        return False
    # `1` and `1.0` are always one number.
    return not column.is_integer and len({label.strip() for label in column.labels}) > level_count


def _has_conflict(rows: Array, targets: Sequence[Array], keys: Array | None) -> bool:
    if keys is not None:
        rows = group_rows([rows, keys], [len(rows), int(keys.max()) + 1])[1]
    return any(_find_conflicts(rows, target).any() for target in targets)


def _find_conflicts(groups: Array, values: Array) -> Array:
    last = np.empty(int(groups.max()) + 1, values.dtype)
    last[groups] = values
    return (last[groups] != values) & ~(np.isnan(last[groups]) & np.isnan(values))


def _reject_ambiguous_spellings(
    columns: Sequence[Column], rows: Array, exact_rows: Array, target: Array, keys: Array | None
) -> None:
    if keys is not None or target.dtype.kind == "f":
        return  # conflicting values are reported, or averaged, by the caller
    row = int(_find_conflicts(rows, exact_rows).argmax())
    other = int(np.flatnonzero(rows == rows[row])[-1])
    if set(target[exact_rows == exact_rows[row]]) != set(target[exact_rows == exact_rows[other]]):
        column = next(c for c in columns if c.labels and c.cells[row] != c.cells[other])
        first, second = (quote_value((column.labels or ())[column.cells[r]]) for r in (row, other))
        raise InputError(
            f"{column.locate(row)} and {column.locate(other)}: {first} and {second} could be one "
            "value or two, and their actions differ; spell them identically, or rename one"
        )


def parse_action_values(column: Column, minimize: bool = False) -> Array:
    """Return values to maximise, with NaN for an entry that is missing or infinitely bad."""
    values = column.to_numbers(
        "correct it, leave the cell empty, or name it with " + format_parameter("missing_values")
    )
    values = 0.0 - values if minimize else values
    if np.isinf(values).any():
        column.reject_rows(
            values == np.inf,
            "is infinite; learning has diverged there, unless the values are costs "
            f"({format_parameter('minimize', True)})",
        )
        values = np.where(values == -np.inf, np.nan, values)
    return values


def allocate_entries(state_count: int, action_count: int, dtype: type) -> Array:
    """Return zeros [state, action] in column-major order, for fast reductions over actions."""
    limits.require_at_most(action_count, limits.MAX_ACTIONS, "actions")
    limits.require_at_most(
        state_count * action_count, limits.MAX_CELLS, "pairs of state and action"
    )
    return np.zeros((state_count, action_count), dtype, order="F")


def encode_wide(
    state: Sequence[Column], columns: Sequence[Column], minimize: bool = False
) -> tuple[States, Array]:
    """Encode one row for each state, with one column of values for each action."""
    if (kept := _find_nonterminal_rows(state, columns)) is not None:
        state, columns = ([c.take(kept) for c in group] for group in (state, columns))
    row_count = len(columns[0])
    values = parallel_map(lambda c: parse_action_values(c, minimize), columns, row_count)
    states, rows = encode_states(state, values)
    q = allocate_entries(len(states), len(columns), np.float64)

    def fill_action(index: int) -> None:
        if len(states) < row_count:
            _require_consistent(rows, values[index], columns[index], "state")
        q[:, index][rows] = values[index]

    parallel_map(fill_action, range(len(columns)), row_count)
    return states, q


def is_text_column(column: Column) -> bool:
    """Whether the first labels are mostly words, and not keys or numbers."""
    labels = column.labels[:3] if isinstance(column.labels, list) else []
    return 2 * sum(not (split_key(text) or could_be_number(text)) for text in labels) > len(labels)


def find_terminal_labels(column: Column) -> Array:
    """Mark the rows that are labelled like `terminal`."""
    if not isinstance(column.labels, list):
        return np.zeros(len(column), np.bool_)
    return np.array(
        [
            label[:1].isalpha() and label.lower().split("_")[0] in _TERMINAL_LABELS
            for label in column.labels
        ]
    )[column.cells]


def _find_nonterminal_rows(state: Sequence[Column], columns: Sequence[Column]) -> Array | None:
    """Drop an all-zero row labelled like `terminal` among keys or numbers; None if there is none."""
    if len(state) != 1 or len(state[0].labels or ()) < 3 or is_text_column(state[0]):
        return None
    is_terminal = find_terminal_labels(state[0])
    if not is_terminal.any():
        return None
    values = np.array([column.lenient_numbers[is_terminal] for column in columns])
    return None if np.nan_to_num(values).any() else np.flatnonzero(~is_terminal)


def encode_long(
    state: Sequence[Column], action: Column, value: Column, minimize: bool = False
) -> tuple[States, tuple[Action, ...], SparseEntries]:
    """Encode one row for each state and action, with its value."""
    actions, action_indices = encode_actions(action)
    values = parse_action_values(value, minimize)
    states, rows = encode_states(state, [values], action_indices)
    distinct, pairs = rank_integers(action_indices.astype(np.int64) * len(states) + rows)
    if len(distinct) < len(pairs):
        _require_consistent(pairs, values, value, "state and action")
    return states, actions, SparseEntries(rows, action_indices, values)


def encode_values(
    state: Sequence[Column], value: Column
) -> tuple[States, Array, Array | None, tuple[str, ...]]:
    """Return states, their mean values, their row counts if any repeats, and notes."""
    row_values = value.to_finite_numbers()
    states, rows = encode_states(state, [row_values])
    values, notes = np.empty(len(states)), tuple[str, ...]()
    values[rows] = row_values
    weights = None if len(states) == len(rows) else np.bincount(rows).astype(np.float64)
    if weights is not None and (offsets := row_values - values[rows]).any():
        averaged_count = len(np.unique(rows[offsets != 0]))
        notes = (f"averaged the values of {format_count(averaged_count, 'repeated state')}",)
        values += np.bincount(rows, offsets) / weights
    return states, values, weights, notes


def _require_consistent(groups: Array, values: Array, column: Column, key_name: str) -> None:
    if (conflicts := _find_conflicts(groups, values)).any():
        row = int(conflicts.argmax())
        other = int(np.flatnonzero(groups == groups[row])[-1])
        raise InputError(
            f"{column.locate(row)} and {column.locate(other)} give different values for the same "
            f"{key_name}; drop one, or name all the state's columns with "
            + format_parameter("state_columns")
        )
