"""Read a table."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import (
    InputError,
    prefix_errors,
)
from rulepress._utils.files import PathLike
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function, select_fields
from rulepress._utils.types import Names
from rulepress.api.docstrings import document_parameters
from rulepress.data.table import Table
from rulepress.io.options import ReadOptions
lazy from rulepress.api.observed import attach_environment
lazy from rulepress.data.transitions import TransitionCounts
lazy from rulepress.data.untried import apply_zeros_option
lazy from rulepress.evaluation.legality import apply_legality
lazy from rulepress.expressions.parser import parse_expression
lazy from rulepress.io.content import read_source
lazy from rulepress.rl.logged import solve_transitions
lazy from rulepress.rules.states import build_symbol_table

ENV_OPTIONS = ("env_args", "decoder", "bins", "max_steps")
READ_OPTIONS = (*(field.name for field in fields(ReadOptions)), "env", *ENV_OPTIONS)


@document_parameters
@public_function
def read(
    source: Any,
    env: Any = None,
    *,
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
) -> Table:
    """Read a Q-table, a table of allowed actions or of values, or a log.

    The keyword parameters override what is inferred from the source. With `env`, the table takes
    the environment's feature and action names, and keeps a reference to it.

    Parameters
    ----------
    source : path, data frame, array, mapping or Table
        The data, in any supported format and layout.

    Returns
    -------
    Table
        The states and their action values, allowed actions or values.

    Examples
    --------
    >>> rulepress.read({0: [1.0, 2.0], 1: [3.0, 1.0]}, action_names="left,right").actions
    ('left', 'right')
    """
    return read_table(source, select_read_options(locals()))


def select_read_options(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `arguments` that are keyword parameters of `read` and are not None."""
    return {name: arguments[name] for name in READ_OPTIONS if arguments.get(name) is not None}


def read_table(source: Any, options: Mapping[str, Any]) -> Table:
    return apply_read_options(load_table(source, options), source, options)


def load_table(source: Any, options: Mapping[str, Any], *, keep_sparse: bool = False) -> Table:
    """The expensive stage of reading: parse `source`, and solve a log for its action values."""
    progress.set_status("Reading the table")
    read_options = ReadOptions(**select_fields(options, ReadOptions))
    needs_dense = any(options.get(name) is not None for name in ("zeros", "env", "legal"))
    table = read_source(source, read_options, keep_sparse=keep_sparse and not needs_dense)
    with _prefix_errors_with_path(source):
        if isinstance(table, TransitionCounts):
            table = solve_transitions(table, read_options.discount)
        if read_options.zeros is not None:
            table = apply_zeros_option(table, read_options.zeros)
    return table


def apply_read_options(table: Table, source: Any, options: Mapping[str, Any]) -> Table:
    """The cheap stage of reading: apply names, the environment and legality to a loaded table."""
    read_options = ReadOptions(**select_fields(options, ReadOptions))
    env, env_options = options.get("env"), {name: options.get(name) for name in ENV_OPTIONS}
    path = source if isinstance(source, str | os.PathLike) else None
    with _prefix_errors_with_path(source):
        table = table.rename(read_options.feature_names, read_options.action_names)
    if env is not None or table.environment is not None:
        table = attach_environment(table, env, env_options, read_options, path)
    else:
        require_no_env_options(env_options)
    if read_options.legal is not None:
        with prefix_errors(format_parameter("legal")):
            symbol_table = build_symbol_table(table.features, table.actions)
            condition = symbol_table.check_condition(parse_expression(read_options.legal))
            table = apply_legality(table, symbol_table, condition)
    if path is None and not options:
        return table
    return replace(
        table,
        source=table.source if path is None else os.fsdecode(path),
        read_options={**table.read_options, **options},
    )


def require_no_env_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{format_parameter(name)} needs {format_parameter('env')}")


def _prefix_errors_with_path(source: Any) -> Any:
    return prefix_errors(source) if isinstance(source, str | os.PathLike) else nullcontext()
