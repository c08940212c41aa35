"""Rewrite existing rules with new knowledge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import (
    InputError,
    format_list,
)
from rulepress._utils.files import PathLike
from rulepress._utils.output_guard import allow_in_place
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function
from rulepress._utils.types import Names
from rulepress.api.docstrings import document_parameters
from rulepress.api.formatting import format_size
from rulepress.api.inspect import summarize_table
from rulepress.api.knowledge import apply_productions, extend_symbol_table
from rulepress.api.read import select_read_options
from rulepress.api.recorded import get_recorded_tolerance, read_table_for_rules
from rulepress.api.results import finalize_rules
from rulepress.api.rewriting import rewrite_rules
from rulepress.api.verify import apply_rule_legality
from rulepress.rules.loader import resolve_rules
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import build_symbol_table


@document_parameters
@public_function
@allow_in_place("rules")
def rewrite(
    rules: RuleSet | PathLike,
    table: Any,
    *,
    output: PathLike | None = None,
    knowledge: PathLike | None = None,
    store: PathLike | None = None,
    tolerance: float | None = None,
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
) -> RuleSet:
    """Restate rules in terms of new knowledge, where that makes them fewer or shorter.

    No rule's confidence falls. Lists and patterns do no worse on the table than before, and neither
    do preference rules that were never wrong, wherever some action is preferred. Reading options
    and `tolerance` default to those that the rules record.

    Parameters
    ----------
    table : Table, or any source that `read` accepts
        It may have more features than the rules, for the knowledge to use.
    output : path or None
        Also save the rules in this file, which may be the file of `rules`.

    Returns
    -------
    RuleSet
        Its attribute `result` is an ExtractionResult, with the agreement.
    """
    options, rules = select_read_options(locals()), resolve_rules(rules)
    if rules.outputs:
        raise InputError("only rules with discrete actions or values can be rewritten")
    if knowledge is None and store is None:
        raise InputError(
            "there is nothing to rewrite with; "
            f"give {format_parameter('knowledge')} or {format_parameter('store')}"
        )
    table = read_table_for_rules(rules, table, options, needs_environment=False)
    tolerance, input_feature_count = get_recorded_tolerance(rules, tolerance), len(table.features)
    table = apply_productions(table, knowledge, store)
    names = [feature.name for feature in rules.features]
    if table.actions != rules.actions or [n for n in table.states.names if n in names] != names:
        raise InputError(
            "rewriting needs a table with the rules' features and actions, in order: "
            + format_list([*names, *rules.actions])
        )
    table = apply_rule_legality(rules, table)
    symbol_table = replace(
        build_symbol_table(table.features, table.actions),
        definitions=rules.definitions,
        attributes=rules.attributes,
    )
    symbol_table = extend_symbol_table(symbol_table, knowledge, store)
    progress.log_info(f"Before: {format_size(rules)}.")
    derived_names = table.states.names[input_feature_count:]
    return finalize_rules(
        rewrite_rules(rules, table, derived_names, symbol_table, tolerance),
        table,
        summarize_table(table, tolerance),
        tolerance=tolerance,
        output=output,
        store=store,
        origin="rewrite",
    )
