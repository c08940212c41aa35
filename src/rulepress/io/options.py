"""The options that override what the readers infer about a source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import PathLike
from rulepress._utils.parameters import format_parameter


def _create_field(metavar: str | None, description: str) -> Any:
    return field(default=None, metadata={"help": description, "metavar": metavar})


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Columns are identified by name, or by number from 1 in a file with no header.

    A list may be given as one comma-separated string.
    """

    layout: str | None = _create_field(
        "NAME",
        "wide, long, allowed, demonstrations, log, continuous, values, chart, grid or transposed.",
    )
    state_columns: str | Sequence[str] | None = _create_field(
        "A,B", "The columns that hold the state; numbers if there is no header."
    )
    action_column: str | None = _create_field(
        "A,B", "The column that holds the action, or several that form it together."
    )
    value_column: str | None = _create_field("NAME", "The column that holds the value.")
    reward_column: str | None = _create_field("NAME", "In a log, the column of rewards.")
    return_column: str | None = _create_field("NAME", "In a log, the column of returns.")
    next_state_columns: str | Sequence[str] | None = _create_field(
        "A,B", "In a log, the columns of the next state, in the order of the state's columns."
    )
    done_column: str | None = _create_field(
        "NAME", "In a log, the column that is true where the next state is terminal."
    )
    truncated_column: str | None = _create_field(
        "NAME", "In a log, the column that is true where a time limit ends the episode."
    )
    episode_column: str | None = _create_field(
        "NAME", "In a log, the column that identifies the episode."
    )
    ignore_columns: str | Sequence[str] | None = _create_field("A,B", "Columns to ignore.")
    header: bool | None = _create_field(None, "Whether the first row names the columns.")
    feature_names: str | Sequence[str] | None = _create_field("A,B", "Feature names, in order.")
    action_names: str | Sequence[str] | None = _create_field("A,B", "Action names, in order.")
    shape: str | Sequence[int] | None = _create_field(
        "N,N", "The shape of a flat list, actions last; or the grid of numbered states."
    )
    key: str | None = _create_field("NAME", "The member or sheet of the file that holds the table.")
    transposed: bool | None = _create_field(
        None, "Whether the actions are the first axis, the outer keys or the rows."
    )
    entries: str | None = _create_field(
        "KIND", "What the single entry of a key or cell is: q, values or actions."
    )
    chart: bool | None = _create_field(None, "Whether the cells are actions, by row and column.")
    states_file: PathLike | None = _create_field("FILE", "The states file of a PRISM strategy.")
    visits: Any = _create_field(
        "SOURCE", "Visit counts: a column, a member of the same file, or another table."
    )
    mask: Any = _create_field(
        "SOURCE", "True where an action is legal: a column, a member of the file, or another table."
    )
    legal: str | None = _create_field(
        "EXPR", "The condition under which an action is legal, as in 'cell[action] == 0'."
    )
    zeros: str | None = _create_field("MEANING", "What an exact 0 is: learned or untried.")
    initial_value: float | None = _create_field(
        "VALUE", "The value that the table was initialised with; such entries are untried."
    )
    minimize: bool | None = _create_field(None, "Whether the values or rewards are costs.")
    missing_values: str | Sequence[str] | None = _create_field(
        "A,B", "Markers of a missing cell, such as -999; rows with a missing state are dropped."
    )
    discount: float | None = _create_field(
        "GAMMA", "The discount of a log of transitions (default 0.99) and of a return (default 1)."
    )


def split_names(names: str | Sequence[object]) -> list[str]:
    return [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]


def parse_shape(shape: str | Sequence[int]) -> tuple[int, ...]:
    parts = (
        re.split(r"[\s,x]+", shape.strip("()[], "))
        if isinstance(shape, str)
        else split_names(shape)
    )
    if not all(
        part.isascii() and part.isdigit() and 0 < len(part.lstrip("0")) < 12 for part in parts
    ):
        raise InputError(
            f"{format_parameter('shape')} is {quote_value(shape)}, "
            "but must be a list of sizes such as 14,20,2"
        )
    return tuple(map(int, parts))
