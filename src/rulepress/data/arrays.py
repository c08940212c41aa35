"""Convert arrays and nested lists to columns."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.columns import Column, RawTable, is_frame


def to_numeric_array(values: Any) -> Array:
    """Return an array of real numbers, with NaN for masked entries."""
    try:
        has_mask = np.ma.is_masked(values) or (
            isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values))
        )
        array = np.ma.array(values, np.float64).filled(np.nan) if has_mask else np.asarray(values)
        if array.dtype.kind == "O":
            array = np.array(array.tolist(), np.float64)
    except ValueError, TypeError, OverflowError:
        raise InputError("these are not numbers in rows of equal length") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"the array holds {array.dtype.name}, not real numbers")
    return array


def create_index_columns(shape: Sequence[int]) -> list[Column]:
    """Return the index of every cell of an array of this shape, last axis fastest."""
    size = math.prod(shape)
    limits.require_at_most(size * len(shape), limits.MAX_CELLS, "cells")
    axes = np.indices(shape, np.min_scalar_type(max(shape))).reshape(len(shape), size)
    return [Column(f"x{axis}", index) for axis, index in enumerate(axes)]


def split_q_array(q: Array) -> tuple[list[Column], list[Column]]:
    """Return the state's columns and one column of values for each index of the last axis."""
    if q.ndim < 2:
        raise InputError(
            f"this is a flat list of {q.size:,} numbers with no action axis; give the shape with "
            f"actions last, as in {format_parameter('shape', '14,20,2')}, "
            f"or add {format_parameter('entries', 'actions')} if it is a policy"
        )
    if not q.size:
        raise InputError(f"the array of shape {q.shape} is empty")
    limits.require_at_most(q.shape[-1], limits.MAX_ACTIONS, "actions on the last axis")

    def locate_row(row: int) -> str:
        return f"state {[int(index) for index in np.unravel_index(row, q.shape[:-1])]}"

    rows = q.reshape(-1, q.shape[-1])
    values = [Column(str(action), cells, locate=locate_row) for action, cells in enumerate(rows.T)]
    return create_index_columns(q.shape[:-1]), values


def create_sample_columns(states: Any, values: Any) -> tuple[list[Column], Column]:
    """Return the columns of `states`, a frame or an array of shape (n, d), and of n `values`."""
    if is_frame(states):
        columns = RawTable.from_frame(states).columns
    else:
        columns = [c.rename(f"x{i}") for i, c in enumerate(RawTable.from_rows(states).columns)]
    if np.shape(values) != (count := len(columns[0]) if columns else 0,):
        raise InputError(
            f"there are {count:,} states, but the values have shape {np.shape(values)}"
        )
    return columns, Column.from_values("value", values)
