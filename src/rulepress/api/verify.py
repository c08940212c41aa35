"""Verify rules against a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import (
    InputError,
)
from rulepress._utils.files import PathLike
from rulepress._utils.parameters import format_parameter, validate_integer
from rulepress._utils.public import public_function
from rulepress._utils.types import Names
from rulepress.api.docstrings import document_parameters
from rulepress.api.read import select_read_options
from rulepress.api.recorded import get_recorded_tolerance, read_table_for_rules
from rulepress.data.table import Table
from rulepress.data.untried import count_ambiguous_zeros
from rulepress.evaluation.actions import verify_actions
from rulepress.evaluation.redundancy import find_redundancy
from rulepress.evaluation.results import DEFAULT_COUNTEREXAMPLE_COUNT, VerificationResult
from rulepress.rules.loader import resolve_rules
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.evaluation.legality import apply_legality
lazy from rulepress.evaluation.outputs import verify_outputs
lazy from rulepress.evaluation.values import verify_values


@document_parameters
@public_function
def verify(
    rules: RuleSet | PathLike,
    table: Any,
    *,
    tolerance: float | None = None,
    permissive: bool = False,
    max_error: float | None = None,
    counterexamples: int = DEFAULT_COUNTEREXAMPLE_COUNT,
    redundancy: bool = False,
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
) -> VerificationResult:
    """Check that the rules choose an acceptable action in every visited state of a table.

    Reading options and `tolerance` default to those that the rules record.

    Parameters
    ----------
    permissive : bool
        Require each state's whole set of acceptable actions.
    max_error : float or None
        For rules that give values or numeric actions: the maximum error of any value.
    counterexamples : int
        The maximum number of counterexamples in the result.
    redundancy : bool
        Also find dead rules and redundant conditions, as the command does. That may take a second.

    Returns
    -------
    VerificationResult
        True if no state is wrong or undecided.

    Examples
    --------
    >>> q = {0: [1.0, 2.0], 1: [3.0, 1.0]}
    >>> rulepress.verify(rulepress.extract(q), q).agreement
    1.0
    """
    options, rules = select_read_options(locals()), resolve_rules(rules)
    validate_integer("counterexamples", counterexamples)
    if max_error is not None and rules.select != "specific" and not rules.outputs:
        raise InputError(
            f"{format_parameter('max_error')} is for rules that give values, and these choose actions"
        )
    table = read_table_for_rules(rules, table, options, needs_environment=False)
    tolerance = get_recorded_tolerance(rules, tolerance)
    verification = verify_table(
        rules,
        table,
        tolerance,
        permissive=permissive,
        max_error=max_error,
        counterexamples=counterexamples,
    )
    if verification.wrong and count_ambiguous_zeros(table):
        progress.warn(
            "Zeros were taken as learned values. "
            f"If they are untried, add {format_parameter('zeros', 'untried')}."
        )
    if redundancy:
        states = table.states.take(table.visited)
        return replace(verification, redundancy=find_redundancy(rules, states))
    return verification


def verify_table(
    rules: RuleSet,
    table: Table,
    tolerance: float,
    *,
    permissive: bool = False,
    max_error: float | None = None,
    counterexamples: int = DEFAULT_COUNTEREXAMPLE_COUNT,
) -> VerificationResult:
    if rules.outputs or table.outputs:
        return verify_outputs(rules, table, tolerance, max_error, counterexamples)
    table = apply_rule_legality(rules, table)
    if rules.select == "specific":
        return verify_values(rules, table, tolerance, max_error, counterexamples)
    return verify_actions(rules, table, tolerance, permissive, counterexamples)


def apply_rule_legality(rules: RuleSet, table: Table) -> Table:
    """Apply the legality condition of `rules` to a table that has none."""
    if rules.legal is None or table.legal is not None or table.actions != rules.actions:
        return table
    return apply_legality(table, rules.symbol_table, rules.legal)
