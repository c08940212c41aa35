"""Summarize how a table is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulepress._utils.exceptions import (
    format_count,
    format_list,
)
from rulepress._utils.files import PathLike
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function
from rulepress._utils.types import Names
from rulepress.api.docstrings import document_parameters
from rulepress.api.read import apply_read_options, load_table, select_read_options
from rulepress.data.table import DEFAULT_TOLERANCE, Action, Table
from rulepress.data.untried import count_ambiguous_zeros


@dataclass(frozen=True)
class TableSummary:
    """The layout, size, features and actions of a table, and what was inferred to read it."""

    layout: str
    guesses: list[str]
    states: int
    visited: int
    ties: int  # visited states with more than one acceptable action
    doubtful_zeros: int  # states in which a 0 that may be untried beats learned values
    missing: int  # pairs of state and action with no entry
    features: list[str]
    ranges: list[str]  # for each feature
    actions: list[Action]

    def format_line(self) -> str:
        counts = [format_count(self.states, "state")]
        if self.visited < self.states:
            counts[0] += f" ({self.states - self.visited:,} unvisited)"
        counts.append(f"features {format_list(self.features, 8)}")
        counts += [f"actions {format_list(self.actions, 8)}"] if self.actions else []
        return "; ".join([self.layout, *counts, *self.guesses])

    def __str__(self) -> str:
        width = min(30, max(map(len, self.features)))
        lines = [
            f"layout     {self.layout}",
            *(f"guessed    {guess}" for guess in self.guesses),
            f"states     {self.states:,}",
            f"unvisited  {self.states - self.visited:,}",
            f"ties       {self.ties:,}",
            f"missing    {self.missing:,}",
            *[
                f"zeros      beat learned values in {self.doubtful_zeros:,} states; "
                f"see {format_parameter('zeros')}"
            ]
            * bool(self.doubtful_zeros),
            f"actions    {len(self.actions):,}: {format_list(self.actions, 40)}",
            f"features   {len(self.features):,}",
        ]
        ranges = zip(self.features, self.ranges, strict=True)
        return "\n".join(
            lines + [f"  {format_list([name]):{width}}  {text}" for name, text in ranges]
        )


@document_parameters
@public_function
def inspect(
    source: Any,
    *,
    tolerance: float = DEFAULT_TOLERANCE,
    env: Any = None,
    layout: str | None = None,
    state_columns: Names | None = None,
    action_column: str | None = None,
    value_column: str | None = None,
    reward_column: str | None = None,
    return_column: str | None = None,
    next_state_columns: Names | None = None,
    done_column: str | None = None,
    truncated_column: str | None = None,
    episode_column: str | None = None,
    ignore_columns: Names | None = None,
    header: bool | None = None,
    feature_names: Names | None = None,
    action_names: Names | None = None,
    shape: str | Sequence[int] | None = None,
    key: str | None = None,
    transposed: bool | None = None,
    entries: str | None = None,
    chart: bool | None = None,
    states_file: PathLike | None = None,
    visits: Any = None,
    mask: Any = None,
    legal: str | None = None,
    zeros: str | None = None,
    initial_value: float | None = None,
    minimize: bool | None = None,
    missing_values: Names | None = None,
    discount: float | None = None,
    env_args: Mapping[str, Any] | None = None,
    decoder: str | Callable[[Any], Any] | None = None,
    bins: Any = None,
    max_steps: int | None = None,
) -> TableSummary:
    """Summarize a table, with every inference made in reading it.

    Parameters
    ----------
    source : path, data frame, array, mapping or Table
        The data, in any supported format and layout.

    Returns
    -------
    TableSummary
        Its `str` is the text that the command prints.

    Examples
    --------
    >>> rulepress.inspect({0: [1.0, 2.0], 1: [3.0, 3.0]}).ties
    1
    """
    options = select_read_options(locals())
    table = apply_read_options(load_table(source, options, keep_sparse=True), source, options)
    return summarize_table(table, tolerance)


def summarize_table(table: Table, tolerance: float) -> TableSummary:
    table = table.pack_rows()  # no count depends on which actions the entries are for
    has_tie = (
        np.count_nonzero(table.get_acceptable_actions(tolerance), axis=1) > 1
        if table.actions
        else False
    )
    return TableSummary(
        layout=table.layout,
        guesses=list(table.notes),
        states=len(table),
        visited=int(table.visited.sum()),
        ties=int((has_tie & table.visited).sum()),
        doubtful_zeros=count_ambiguous_zeros(table),
        missing=0
        if table.q is None
        else len(table) * len(table.actions) - int((~np.isnan(table.q)).sum()),
        features=table.states.names,
        ranges=[_format_range(table, index) for index in range(len(table.features))],
        actions=list(table.actions) or [output.name for output in table.outputs],
    )


def _format_range(table: Table, index: int) -> str:
    feature, count = table.features[index], len(table.states.levels[index])
    if feature.kind == "category":
        return f"category, {format_count(count, 'value')}: {format_list(feature.categories)}"
    low, high = table.states.get_value(index, 0), table.states.get_value(index, count - 1)
    return f"{feature.kind}, {format_count(count, 'value')} from {low} to {high}"
