"""Logs and demonstrations whose actions are continuous."""

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import format_count
from rulepress._utils.types import Array
from rulepress.data import encoding
from rulepress.data.columns import Column
from rulepress.data.keys import split_key_column
from rulepress.data.outputs import Output, create_output_names
from rulepress.data.table import Table
from rulepress.io import column_names as names
from rulepress.io.layouts.base import Layout, TableReader
from rulepress.io.layouts.inference import find_value_column, holds_lists
from rulepress.io.layouts.logs import find_successors, has_log_evidence
from rulepress.io.layouts.roles import SAMPLE_SIZE, ColumnRoles, has_fractions

MIN_DISTINCT_ACTIONS = 30
MIN_CLIPPED_FRACTION = 0.01  # of the rows, at the extreme value of an output


def _split_columns(columns: list[Column]) -> list[Column]:
    """Split cells that are printed vectors, such as `[0.1 -0.3]` or `[0.5]`."""
    parts = []
    for column in columns:
        if column.labels is not None and column.labels[0].lstrip().startswith(("[", "(", "array")):
            is_vector = holds_lists(column)
            stripped = (label.strip("ary[](), ") for label in column.labels)
            parts += (
                split_key_column(column, is_only_column=False)
                if is_vector
                else [column.relabel([*stripped])]
            )
        else:
            parts.append(column)
    return parts


def _sample_numbers(columns: list[Column]) -> list[Array]:
    """Return the first rows of each column that has fractions."""
    samples = _split_columns([column.take(slice(SAMPLE_SIZE)) for column in columns])
    return [
        column.lenient_numbers for column in samples if column.is_numeric and has_fractions(column)
    ]


def _is_off_grid(numbers: Array) -> bool:
    """Whether most values are distinct, apart from the extremes, at which clipping repeats them."""
    inner = numbers[(numbers > numbers.min()) & (numbers < numbers.max())]
    return len(np.unique(inner)) >= max(MIN_DISTINCT_ACTIONS, len(inner) / 2)


def has_continuous_actions(roles: ColumnRoles) -> bool:
    """Whether an action takes many fractional values, and it or a feature lies on no grid."""
    actions = _sample_numbers(roles.action_columns)
    if not any(len(np.unique(numbers)) >= MIN_DISTINCT_ACTIONS for numbers in actions):
        return False
    if has_log_evidence(roles):
        features = roles.state or list(find_successors(roles))
    elif find_value_column(roles):
        return False
    else:
        features = roles.state or roles.unassigned
    return any(map(_is_off_grid, actions + _sample_numbers(features)))


def _detect_continuous(roles: ColumnRoles) -> TableReader | None:
    if roles.layout != "continuous" or not roles.action_columns:
        return None
    if roles.state is None:
        successors = find_successors(roles, allow_abbreviations=has_log_evidence(roles))
        metadata = roles.find_columns(
            names.EPISODE, names.TIMESTAMP, names.STEP, names.CLOCK, names.WEAK_EPISODE, names.DONE,
            names.TERMINATED, names.TRUNCATED, names.NOT_DONE, names.EPISODE_START,
            names.LOG_METADATA, names.REWARD, names.RETURN,
        )  # fmt: skip
        # What follows the action is not known when it is chosen.
        metadata += [*successors.values(), *roles.get_columns_after(roles.action_columns[-1])]
        roles.ignore_columns(
            [c for c in dict.fromkeys(metadata) if c not in successors], "not a feature"
        )
    return lambda: _read_continuous(roles)


def _create_output(name: str, values: Array) -> Output:
    """An extreme that many rows share is a bound."""
    min_count = max(3, MIN_CLIPPED_FRACTION * len(values))
    low, high = float(values.min()), float(values.max())
    return Output(
        name,
        low if (values == low).sum() >= min_count and low < high else -np.inf,
        high if (values == high).sum() >= min_count and low < high else np.inf,
    )


def _read_continuous(roles: ColumnRoles) -> Table:
    columns = _split_columns(roles.action_columns)
    limits.require_at_most(len(columns), limits.MAX_OUTPUTS, "outputs")
    output_names = [column.name for column in columns]
    if len({*output_names} - {"", "action"}) < len(columns) or not roles.raw_table.has_header:
        output_names = create_output_names(len(columns))
    values = [column.to_finite_numbers() for column in columns]
    states, rows = encoding.encode_states(roles.claim_state())
    counts = np.bincount(rows)
    return Table(
        states,
        outputs=tuple(map(_create_output, output_names, values, strict=True)),
        targets=np.column_stack(
            [np.bincount(rows, output_values) / counts for output_values in values]
        ),
        weights=counts * 1.0,
        layout=f"{format_count(len(rows), 'step')} with continuous actions",
    )


CONTINUOUS = Layout(
    "continuous", "each row holds a state and its continuous action", _detect_continuous
)
