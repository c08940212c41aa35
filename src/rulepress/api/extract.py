"""Extract rules from a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import (
    InputError,
    quote_value,
)
from rulepress._utils.files import PathLike
from rulepress._utils.jobs import configure_workers
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function, select_fields
from rulepress._utils.types import Names
from rulepress.api.docstrings import document_parameters
from rulepress.api.inspect import summarize_table
from rulepress.api.metadata import create_metadata
from rulepress.api.read import apply_read_options, load_table, select_read_options
from rulepress.api.results import annotate_use_counts, finalize_rules
from rulepress.api.settings import Settings
from rulepress.data.table import DEFAULT_TOLERANCE, Table, get_stored_env_id
from rulepress.data.untried import require_unambiguous_entries
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.learners.lists import ListLearner
from rulepress.induction.problem import InductionProblem
from rulepress.induction.registry import create_learner, get_all_parameters
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import build_symbol_table
lazy from rulepress.api.knowledge import apply_productions, extend_symbol_table
lazy from rulepress.api.numeric import extract_numeric_rules
lazy from rulepress.distillation.return_search.extraction import (
    ReturnComparison,
    extract_with_return,
)


@document_parameters
@public_function
def extract(
    table: Any,
    method: str | None = None,
    *,
    output: PathLike | None = None,
    knowledge: PathLike | None = None,
    store: PathLike | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    keep_return: bool = False,
    slack: float = 0,
    episodes: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    # The learners' parameters. None selects the method's default.
    seed: int = 0,
    effort: float | str | None = None,
    max_rules: int | None = None,
    max_symbols: int | None = None,
    exceptions: bool | None = None,
    exact: bool | None = None,
    constructed_features: bool | None = None,
    restarts: int | None = None,
    permissive: bool | None = None,
    max_error: float | None = None,
    variables: bool | None = None,
    k: int | None = None,
    init: str | None = None,
    distance: str | None = None,
    iterations: int | None = None,
    early_stop: bool | None = None,
    value_tolerance: float | None = None,
    min_support: float | str | None = None,
    min_confidence: float | None = None,
    min_interest: float | None = None,
    max_conditions: int | None = None,
    preferences: Names | None = None,
    comparisons: bool | None = None,
    keep: str | None = None,
    # The parameters of `read`.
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
    """Learn rules from a table, and verify them before they are returned, saved or stored.

    With `env`, the rules also keep the table's return in that environment. Logged continuous
    actions are approximated by rules with linear outputs; with `env`, their return is measured.

    Parameters
    ----------
    method : str or None
        "lists" (the default), "patterns" (the default for a table of values), "clusters" or
        "associations". A parameter of another method is refused.

    Returns
    -------
    RuleSet
        Its attribute `result` is an ExtractionResult, with the agreement and the return.

    Raises
    ------
    CheckError
        If rules that must be exact are not, or if they lose more return than `slack`.

    Examples
    --------
    >>> rules = rulepress.extract({0: [1.0, 2.0], 1: [3.0, 1.0]}, action_names="left,right")
    >>> rules.predict({"x0": 0}), rules.result.agreement
    ('right', 1.0)
    """
    arguments = locals()
    options = select_read_options(arguments)
    table = apply_read_options(load_table(table, options, keep_sparse=True), table, options)
    if table.outputs:
        return extract_numeric_rules(table, arguments)
    method = method or ("lists" if table.values is None else "patterns")
    learner = create_learner(method, **{name: arguments.get(name) for name in get_all_parameters()})
    settings = Settings(learner=learner, **select_fields(arguments, Settings))
    settings.validate(_has_environment(table))
    has_knowledge = knowledge is not None or store is not None
    if has_knowledge or not (table.has_low_density and _is_exact_list(settings)):
        table = table.to_dense()
    table = apply_productions(table, knowledge, store) if has_knowledge else table
    summary = summarize_table(table, tolerance)
    progress.log_info(f"Read: {summary.format_line()}.")
    _validate_table(table.pack_rows())
    if table.sparse_q is not None and isinstance(learner, ListLearner):
        progress.log_info("The table is large and sparse, so only its best actions are fitted.")
        table = table.to_allowed(tolerance)
        settings = replace(
            settings, learner=replace(learner, exact=True, constructed_features=False)
        )
    symbol_table = build_symbol_table(table.features, table.actions)
    if has_knowledge:
        symbol_table = extend_symbol_table(symbol_table, knowledge, store)
    with configure_workers(jobs, scheduler):
        rules, returns = _fit_rules(table, symbol_table, settings)
    rules = annotate_use_counts(rules, table) if rules.select == "first" else rules
    return finalize_rules(
        replace(rules, metadata=create_metadata(table, tolerance)),
        table,
        summary,
        tolerance=tolerance,
        output=output,
        store=store,
        origin=f"extract --method {method}",
        must_be_exact=_must_be_exact(settings),
        permissive=settings.permissive,
        max_error=max_error,
        returns=returns,
    )


def _fit_rules(
    table: Table, symbol_table: SymbolTable, settings: Settings
) -> tuple[RuleSet, ReturnComparison | None]:
    def create_problem(target: Table) -> InductionProblem:
        return InductionProblem.from_table(target, symbol_table, tolerance=settings.tolerance)

    if not _has_environment(table):
        return settings.learner.fit(create_problem(table)), None
    is_list = isinstance(settings.learner, ListLearner)
    if table.environment.bins and not is_list and (symbol_table.definitions or table.legality):
        raise InputError(
            f"on a binned table, {format_parameter('knowledge')} and {format_parameter('legal')} "
            f"are for {format_parameter('method', 'lists')}"
        )
    return extract_with_return(table, create_problem, settings)


def _must_be_exact(settings: Settings) -> bool:
    """Whether the options promise rules that are wrong in no state of the table."""
    if settings.max_rules is not None or settings.keep_return:
        return False
    if isinstance(settings.learner, ListLearner):
        return settings.learner.is_exact
    return (
        getattr(settings.learner, "keep", None) == "cover"
        or getattr(settings.learner, "max_error", None) is not None
    )


def _is_exact_list(settings: Settings) -> bool:
    return isinstance(settings.learner, ListLearner) and _must_be_exact(settings)


def _has_environment(table: Table) -> bool:
    return table.environment is not None and bool(table.actions)


def _validate_table(table: Table) -> None:
    if not table.visited.any():
        raise InputError("every row of the table is zero or empty, so nothing was learned yet")
    require_unambiguous_entries(table)
    if table.environment is None and (env_id := get_stored_env_id(table.settings)):
        progress.log_info(
            f"The table is for {quote_value(env_id)}. With {format_parameter('env')}, "
            "rules get its names and keep its return."
        )
