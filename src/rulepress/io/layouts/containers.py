"""Read tables from dicts and arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data import build
from rulepress.data.arrays import create_index_columns, split_q_array, to_numeric_array
from rulepress.data.columns import Column, RawTable
from rulepress.data.encoding import encode_states
from rulepress.data.features import cast_indices
from rulepress.data.mappings import FlatMapping
from rulepress.data.table import Table
from rulepress.io.column_names import FULL_STATE, matches_name
from rulepress.io.layouts.roles import SAMPLE_SIZE
from rulepress.io.layouts.steps import is_chained


def read_mapping(mapping: Mapping[Any, Any], entries: str | None, minimize: bool) -> Table:
    flat = FlatMapping(mapping)
    if entries != "actions" and flat.has_value_lists:
        values = flat.get_value_columns()
        table = build.build_wide_table(
            flat.get_state_columns(), tuple(range(len(values))), values, minimize
        )
        return replace(table, layout="Q-table, a list of values for each state")
    for key, leaf in zip(flat.key_levels[0], flat.leaves, strict=True):
        if isinstance(leaf, np.ndarray) and leaf.ndim > 1 and leaf.size > max(leaf.shape):
            raise InputError(
                f"{quote_value(key)} is an array of shape {leaf.shape}, not one state's values; "
                f"select the table with {format_parameter('key')}, or name a buffer's arrays "
                "observations, actions, rewards, next_observations and dones"
            )
    column, is_nested = flat.create_column("value", flat.leaves), len(flat.key_levels) > 1
    split = flat.split_action() if entries in (None, "q") else None
    entries = entries or _infer_entries(column, split and split[1], is_nested=is_nested)
    if entries == "actions":
        return build.build_allowed_table(flat.get_state_columns(), column.rename("action"))
    if entries == "values":
        return build.build_value_table(flat.get_state_columns(), column)
    table = build.build_sparse_table(*(split or flat.require_action()), column, minimize)
    form = "a dict of actions for each state" if is_nested else "keyed by state, then action"
    return replace(table, layout=f"Q-table, {form}")


def _infer_entries(column: Column, action: Column | None, *, is_nested: bool) -> str:
    if column.text_rows.all():
        return "actions"
    numbers = column.lenient_numbers
    could_be_actions = (
        column.is_integer and numbers.min() >= 0 and numbers.max() < min(16, len(numbers) / 2)
    )
    if action is None and not could_be_actions:
        return "values"
    if action is not None:
        is_boolean = action.cells.dtype == np.bool_ or {*(action.labels or ())} == {"True", "False"}
        if is_nested or not action.is_numeric or not (could_be_actions or is_boolean):
            return "q"
    raise InputError(
        f"each key has one number; add {format_parameter('entries', 'q')} if the key ends in an "
        f"action, {format_parameter('entries', 'values')} if it is the state's value, "
        f"or {format_parameter('entries', 'actions')} if it is the action"
    )


def read_entry_array(content: Any, entries: str) -> Table:
    """Read an array that holds each state's action, or its value. Masked states are omitted."""
    is_text = isinstance(content, np.ndarray) and content.dtype.kind == "U"
    cells = content if is_text else to_numeric_array(content)
    if not cells.size or not cells.ndim:
        raise InputError(f"the array of shape {cells.shape} has no states")
    columns = [*create_index_columns(cells.shape), Column.from_values(entries, cells.ravel())]
    if np.ma.is_masked(content):
        columns = [column.take(np.flatnonzero(~content.mask)) for column in columns]
    build_table = build.build_allowed_table if entries == "actions" else build.build_value_table
    table = build_table(columns[:-1], columns[-1])
    return replace(table, is_array=True, layout=f"{entries}, an array of shape {cells.shape}")


def reject_transposed_shape(shape: Sequence[int]) -> None:
    """Raise if the first axis has the size of an action set, and the last one does not."""
    if len(shape) > 1 and 1 < shape[0] == min(shape) <= 12 and shape[-1] >= max(16, 4 * shape[0]):
        raise InputError(
            f"the shape is {tuple(shape)}; add {format_parameter('transposed', True)} if there are "
            f"{shape[0]} actions, or {format_parameter('transposed', False)} if there are {shape[-1]:,}"
        )


def read_q_array(q: Array, entries: str | None, minimize: bool) -> Table:
    if entries is None and could_be_policy(q):
        raise InputError(
            f"this array holds only the integers {q.min():g} to {q.max():g}; add "
            f"{format_parameter('entries', 'actions')} if each is a state's action, or "
            f"{format_parameter('entries', 'q')} if the last axis holds action values"
        )
    if entries is None and _could_be_log(q):
        raise InputError(
            "the rows of this array could be logged steps; number "
            f"their columns from 1 with {format_parameter('action_column')} and "
            f"{format_parameter('reward_column')}, or add {format_parameter('entries', 'q')} if "
            "they are action values"
        )
    state, values = split_q_array(q)
    table = build.build_wide_table(state, tuple(range(len(values))), values, minimize)
    layout = f"Q-table, an array of shape {q.shape} with actions last"
    return replace(table, is_array=True, layout=layout)


def _could_be_log(array: Array) -> bool:
    """Whether the rows end in a flag, or a later column holds the next row's first index."""
    if array.ndim != 2 or array.shape[0] <= 10 or not 4 <= array.shape[1] <= limits.MAX_FEATURES:
        return False
    sample = array[:SAMPLE_SIZE]
    is_index = (sample == np.floor(sample)).all(axis=0) & (sample.max(axis=0) > 0)
    if is_index.sum() < 2 or sample.max() <= 1:
        return False
    if sample.shape[1] > 4 and set(sample[:, -1].tolist()) == {0, 1}:
        return True
    columns = sample.T[is_index].tolist()
    return bool(is_index[0]) and any(is_chained(columns[0], other) for other in columns[2:])


def attach_states(table: Table, siblings: Mapping[str, Any]) -> Table:
    """Give a matrix's rows the states that an array beside it lists."""
    keys = [key for key in siblings if matches_name(key, FULL_STATE)]
    rows = siblings[keys[0]] if keys else None
    if not table.is_array or len(table.features) > 1 or not isinstance(rows, np.ndarray | list):
        return table
    if len(rows) != len(table):
        return table
    columns = [cast_indices(column.rename("")) for column in RawTable.from_rows(rows).columns]
    states, indices = encode_states(columns)
    if len(states) < len(table):
        raise InputError(f"{quote_value(keys[0])} lists a state twice; drop one of its rows")
    table = replace(table.take(np.argsort(indices)), states=states, is_array=False)
    return table.add_notes(f"the states are under {quote_value(keys[0])}")


def could_be_policy(array: Array) -> bool:
    """Whether the entries are indices from 0 or 1, fewer than the last axis has, and not one-hot."""
    if array.ndim < 2 or array.size < 16 or array.shape[-1] < 4 or array.dtype.kind == "b":
        return False
    return bool(
        (array.flat[:SAMPLE_SIZE] >= 0).all()
        and array.min() in (0, 1)
        and 0 < array.max() - array.min() < array.shape[-1]
        and (array == np.floor(array)).all()
        and array.sum(axis=-1).max() > 1
    )
