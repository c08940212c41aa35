"""Lay out a table as dense arrays with one axis for each feature of its environment."""

import math
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.data.table import Table
from rulepress.envs.environment import Environment


def get_grid_shape(env: Environment) -> list[int]:
    """Return the shape of an array with an index for every state. Axes start at their minimum."""
    if env.state_count and (env.model is not None or env.decoder is None):
        return [env.state_count]
    if not all(
        a.name in env.bins or (a.is_integer and math.isfinite(a.high - a.low)) for a in env.axes
    ):
        raise InputError(f"the states of {env.name} do not index an array; save the table as .csv")
    shape = [
        env.bins[axis.name].size if axis.name in env.bins else int(axis.high - axis.low) + 1
        for axis in env.axes
    ]
    cell_count = math.prod(shape) * len(env.actions)
    limits.require_at_most(cell_count, limits.MAX_CELLS, "cells (save the table as .csv)")
    return shape


def build_named_arrays(table: Table) -> dict[str, Any]:
    """Return `q`, `visits` and the environment's settings, as an .npz file holds them."""
    assert table.q is not None
    env: Environment = table.environment
    settings = {**env.arguments, "env_id": env.id, "max_steps": env.step_limit}
    settings["bins"] = ",".join(map(str, env.bins.values())) or None
    # As in a CSV file, a row of zeros is unvisited, and NaN is an untried action.
    arrays = {"q": _scatter_rows(table, np.where(table.visited[:, None], table.q, 0))}
    if table.visits is not None:
        arrays["visits"] = _scatter_rows(table, table.visits)
    return arrays | {
        name: value
        for name, value in settings.items()
        if np.asarray(value).dtype != object and name not in arrays
    }


def _scatter_rows(table: Table, values: Array) -> Array:
    env: Environment = table.environment
    shape = get_grid_shape(env)
    grid = np.zeros((*shape, len(table.actions)), values.dtype)
    if env.state_count:
        rows = table.states.find(env.get_feature_columns(range(shape[0])))
        grid[rows >= 0] = values[rows[rows >= 0]]
        return grid
    indices = tuple(
        env.bins[axis.name].find_indices(column.cells)
        if axis.name in env.bins
        else (column.cells - axis.low).astype(np.int64)
        for axis, column in zip(env.axes, table.states.to_columns(), strict=True)
    )
    grid[indices] = values
    return grid
