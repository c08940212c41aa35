"""Give a table an environment's features and actions."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, format_count, format_list, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.data.features import States
from rulepress.data.outputs import get_bounds
from rulepress.data.table import Table
from rulepress.envs.bins import Bins, parse_bins
from rulepress.envs.environment import Environment
from rulepress.envs.naming import are_unnamed, map_action_indices, map_output_indices
from rulepress.envs.spaces import Observations

_FILL_VALUES = {
    "q": np.nan,
    "allowed": False,
    "visits": 0,
    "variance": np.nan,
    "legal": False,
}  # for an absent action


def decode_table(table: Table, env: Environment, *, keep_names: bool = False) -> Table:
    """Return the table with the environment's names, and with `environment` set.

    An environment with generated feature names takes the table's. It keeps `state` for numbered
    states, unless `keep_names` is set.
    """
    table = _map_actions(table, env) if table.actions else table
    table = _map_outputs(table, env) if table.outputs else table
    env = _adopt_names(table, env, keep_names)
    columns = table.states.to_columns()
    names = {name.casefold(): name for name in env.feature_names}
    if len(columns) == 1 and env.state_count and columns[0].name.casefold() not in names:
        if table.is_array and len(table) != env.state_count:
            raise make_size_error(table, env, env.state_count)
        columns = env.get_feature_columns(validate_state_numbers(columns[0], env))
    elif all(column.name.casefold() in names for column in columns):
        columns = [column.rename(names[column.name.casefold()]) for column in columns]
    elif are_unnamed(table.features) and len(columns) == len(names):
        columns = list(map(Column.rename, columns, env.get_positional_names(), strict=True))
    else:
        raise InputError(
            f"the table has {format_count(len(columns), 'feature')} ({format_list(table.states.names)}), "
            f"but {env.name} has {len(names)} ({format_list(env.feature_names)}); if only the names "
            f"differ, give its names with {format_parameter('feature_names')}, and otherwise a "
            f"{format_parameter('decoder')} or {format_parameter('shape')} that fits"
        )
    if table.is_array and table.environment is None:
        table, columns = _offset_indices(table, columns, env)
    examples = {column.name: column for column in env.example_columns}
    columns = [_to_category(column, examples[column.name]) for column in columns]
    if env.is_continuous and not table.outputs:
        env, columns, notes = _apply_bins(table, env, columns)
        table = table.add_notes(*notes)
    _validate_ranges(columns, env)
    return replace(_replace_states(table, columns), environment=env)


def _map_outputs(table: Table, env: Environment) -> Table:
    assert table.targets is not None
    targets = table.targets[:, map_output_indices(table.outputs, env)]
    return replace(table, outputs=env.outputs, targets=targets.clip(*get_bounds(env.outputs)))


def validate_state_numbers(numbers: Column, env: Environment) -> Observations:
    """Return a column of state numbers as observations."""
    values, count = numbers.to_finite_numbers(), env.state_count or 0
    numbers.reject_rows(
        (values < 0) | (values >= count) | (values % 1 != 0),
        f"is no state of {env.name}, which numbers them from 0 to {count - 1:,}",
    )
    return values.astype(np.int64).tolist() if env.decoder else values


def make_size_error(table: Table, env: Environment, state_count: int) -> InputError:
    return InputError(
        f"the table has {format_count(len(table), 'state')}, but {env.name} has {state_count:,}; "
        f"check the id, and any {format_parameter('env_args')} such as the map"
    )


def _adopt_names(table: Table, env: Environment, keep_names: bool) -> Environment:
    names, env_names = tuple(table.states.names), env.feature_names
    if not env.has_generated_names or len(names) != len(env_names):
        return env
    if {name.casefold() for name in names} == {name.casefold() for name in env_names}:
        return env
    if not keep_names and (are_unnamed(table.features) or env.state_count):
        return env
    bins = {
        new: env.bins[old] for old, new in zip(env_names, names, strict=True) if old in env.bins
    }
    return replace(env, feature_aliases=names, bins=bins)


def _map_actions(table: Table, env: Environment) -> Table:
    # Where rows name the actions, their order is arbitrary, and some may be absent.
    in_order = table.has_ordered_actions
    if in_order and len(table.actions) != len(env.actions):
        hint = f"; if actions come first, add {format_parameter('transposed', True)}"
        raise InputError(
            f"the table has {format_count(len(table.actions), 'action')}, but {env.name} has "
            f"{len(env.actions)} ({format_list(env.actions)})"
            + hint
            * (len(table.states.levels[0]) == len(env.actions))
        )
    indices = map_action_indices(table.actions, env, in_order=in_order)
    sources = np.full(len(env.actions), -1)
    sources[indices] = range(len(indices))
    reordered: dict[str, Any] = {
        name: np.pad(values, ((0, 0), (0, 1)), constant_values=fill_value)[:, sources]
        for name, fill_value in _FILL_VALUES.items()
        if (values := getattr(table, name)) is not None and values.shape[1] == len(table.actions)
    }
    labels = env.actions
    is_numbered = set(table.actions) == set(range(len(labels)))
    if in_order and not isinstance(labels[0], str) and not is_numbered:
        labels = tuple(table.actions[index] for index in sources)
    renamed = [
        f"{label} is {labels[index]}"
        for label, index in zip(table.actions, indices, strict=True)
        if isinstance(label, str) and label.casefold() != str(labels[index]).casefold()
    ]
    notes = [format_list(renamed)] if renamed else []
    return replace(table, actions=labels, **reordered).add_notes(*notes)


def _offset_indices(
    table: Table, columns: list[Column], env: Environment
) -> tuple[Table, list[Column]]:
    """Convert array indices to the values of integer features whose minimum is not 0."""
    axes, in_range = {axis.name: axis for axis in env.axes}, np.ones(len(table), np.bool_)
    for index, column in enumerate(columns):
        axis = axes[column.name]
        if not axis.is_integer or axis.low == 0 or column.labels is not None:
            continue
        if column.cells.max() == axis.high - axis.low:  # one index for each value
            columns[index] = Column(column.name, column.cells + int(axis.low))
        elif column.cells.max() == axis.high:  # indexed by the value, with unused leading entries
            in_range &= column.cells >= axis.low
    if in_range.all():
        return table, columns
    rows = np.flatnonzero(in_range)
    return table.take(rows), [column.take(rows) for column in columns]


def _to_category(column: Column, example: Column) -> Column:
    """A table may give a category by its index, or in another letter case."""
    if not example.categorical or example.labels is None:
        return column
    codes = {label.casefold(): index for index, label in enumerate(example.labels)}
    codes |= {str(index): index for index in range(len(example.labels))}
    text = column.to_text()
    labels = text.labels or ()
    if unknown := [label for label in labels if label.casefold() not in codes]:
        raise InputError(
            f"{quote_value(unknown[0])} is no value of {column.name}, which has {format_list(example.labels)}"
        )
    cells = np.array([codes[label.casefold()] for label in labels])[text.cells]
    return replace(example, cells=cells)


def _apply_bins(
    table: Table, env: Environment, columns: list[Column]
) -> tuple[Environment, list[Column], list[str]]:
    """Represent each binned feature by bin centers. A table gives either centers or indices."""
    axes = [axis for axis in env.axes if not axis.is_integer]
    continuous = [column for column in columns if any(a.name == column.name for a in axes)]
    values = {column.name: column.to_finite_numbers() for column in continuous}
    bins, is_inferred = dict(env.bins), not env.bins
    are_integers = all(column.is_integer for column in continuous)
    if are_integers and is_inferred and values:
        if not table.is_array or len(values) < len(axes):
            raise InputError(
                f"{env.name} is continuous, and the table's states are integers; define the bins that they "
                f"index with {format_parameter('bins')}, or give a function as {format_parameter('decoder')}"
            )
        bins = parse_bins([int(values[axis.name].max()) + 1 for axis in axes], axes)
    elif is_inferred:
        inferred = {
            axis.name: Bins.from_centers(np.unique(values[axis.name]), axis)
            for axis in axes
            if axis.name in values
        }
        bins = {name: b for name, b in inferred.items() if b and None not in inferred.values()}
    are_centers = all(np.isin(values[name], bins[name].centers).all() for name in values if bins)
    for position, column in enumerate(columns):
        if (column_bins := bins.get(column.name)) is None:
            continue
        indices = values[column.name]
        if are_centers or not are_integers:
            indices = column_bins.find_indices(indices)
        if not 0 <= indices.min() <= indices.max() < column_bins.size:
            raise InputError(
                f"the table numbers the bins of {column.name} from {indices.min():g} to "
                f"{indices.max():g}, but {format_parameter('bins')} has 0 to {column_bins.size - 1}"
            )
        columns[position] = Column(column.name, column_bins.centers[indices.astype(np.int64)])
    note = format_parameter("bins", ",".join(map(str, bins.values())))
    return replace(env, bins=bins), columns, [note] if bins and is_inferred else []


def _validate_ranges(columns: list[Column], env: Environment) -> None:
    ranges = {axis.name: (axis.low, axis.high) for axis in env.axes if axis.is_integer}
    if env.state_count and env.decoder is None:
        extremes = env.get_feature_columns([0, env.state_count - 1])
        ranges = {column.name: tuple(column.cells) for column in extremes}
    for column in columns:
        low, high = ranges.get(column.name, (-math.inf, math.inf))
        if column.labels is None and not low <= column.cells.min() <= column.cells.max() <= high:
            raise InputError(
                f"the table has {column.name} from {column.cells.min():g} to {column.cells.max():g}, "
                f"but {env.name} has it from {low:g} to {high:g}; check the id, and any "
                f"{format_parameter('env_args')}"
            )


def _replace_states(table: Table, columns: list[Column]) -> Table:
    states, rows = States.from_columns(columns)
    sources: Array = np.empty(len(states), np.int64)
    sources[rows[~table.visited]] = np.flatnonzero(~table.visited)
    sources[rows[table.visited]] = np.flatnonzero(table.visited)
    merged: dict[str, Any] = _merge_rows(table, states, rows) if len(states) < len(table) else {}
    return replace(table.take(sources), states=states, **merged)


def _merge_rows(table: Table, states: States, rows: Array) -> dict[str, Array | None]:
    """Rows with equal features allow only the intersection of their acceptable actions."""
    acceptable = table.get_acceptable_actions()
    constrained = acceptable.any(axis=1)
    common = np.ones((len(states), len(table.actions)), np.bool_)
    np.logical_and.at(common, rows[constrained], acceptable[constrained])
    if not common.any(axis=1).all():
        state = states.get_row(int(common.any(axis=1).argmin()))
        raise InputError(
            "states that need different actions have the same features "
            f"({format_list(f'{name}={value}' for name, value in state.items())}); add a feature "
            "that distinguishes them"
        )
    learned = np.bincount(rows[constrained], minlength=len(states)) > 0
    return {
        "q": None,
        "allowed": common & learned[:, None],
        "learned": learned,
        "visits": None,
        "variance": None,
    }
