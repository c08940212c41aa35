"""Compare two rule sets."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.files import PathLike
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress._utils.public import public_function
from rulepress._utils.types import Names
from rulepress.api.docstrings import document_parameters
from rulepress.api.prove import label_assumptions
from rulepress.api.read import ENV_OPTIONS, require_no_env_options, select_read_options
from rulepress.api.recorded import get_recorded_tolerance, read_table_for_rules
from rulepress.api.verify import apply_rule_legality
from rulepress.evaluation.conditions import StateCondition
from rulepress.evaluation.merging import MergedScope
from rulepress.evaluation.proof_results import DEFAULT_MAX_REGIONS, DEFAULT_TIMEOUT, DiffResult
from rulepress.evaluation.smt.difference import DifferenceEncoding, require_comparable
from rulepress.evaluation.smt.equivalence import compare_rules
from rulepress.rules.loader import resolve_rules
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.api.evaluate import open_rule_environment
lazy from rulepress.envs.naming import FeatureView
lazy from rulepress.evaluation.weights import weight_table_states, weight_visited_states


@document_parameters
@public_function
def diff(
    first: RuleSet | PathLike,
    second: RuleSet | PathLike,
    table: Any = None,
    *,
    assume: str | Sequence[str] = (),
    max_regions: int = DEFAULT_MAX_REGIONS,
    timeout: float = DEFAULT_TIMEOUT,
    env: Any = None,
    episodes: int | None = None,
    seed: int = 0,
    tolerance: float | None = None,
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
) -> DiffResult:
    """Prove two rule sets equivalent, or list the regions in which they decide differently.

    Features and actions match by name. This needs the `prove` extra.

    Parameters
    ----------
    first, second : RuleSet or path
        The rules to compare.
    table : Table, any source that `read` accepts, or None
        Weight each region by this table's states. Reading options and `tolerance` default to those
        that `first` records.
    max_regions : int
        The maximum number of regions to list.
    env : str, environment, callable or None
        Without `table`, weight each region by the steps that both policies spend in it.
    episodes : int or None
        The number of episodes of each policy (default: 100, or none if there is a model).

    Returns
    -------
    DiffResult
        True if the rule sets are proved equivalent.

    Examples
    --------
    >>> rules = rulepress.extract({0: [1.0, 2.0], 1: [3.0, 1.0]})
    >>> rulepress.diff(rules, rules).status
    'equivalent'
    """
    read_options = select_read_options(locals())
    options = {name: read_options.get(name) for name in ENV_OPTIONS}
    first, second = pair = resolve_rules(first), resolve_rules(second)
    validate_integer("max_regions", max_regions, 1)
    validate_number("timeout", timeout, 0)
    if episodes is not None:
        validate_integer("episodes", episodes, 1, limits.MAX_EPISODES)
        if env is None or table is not None:
            raise InputError(
                f"{format_parameter('episodes')} needs {format_parameter('env')} and no table"
            )
    for name, value in (read_options | {"tolerance": tolerance}).items():
        if table is None and value is not None and name not in ("env", *ENV_OPTIONS):
            raise InputError(f"{format_parameter(name)} needs a table")
    require_comparable(first, second)
    scope, sample = MergedScope(first, second), None
    assumptions = StateCondition(scope.rules, label_assumptions(assume))
    if table is not None:
        table = read_table_for_rules(first, table, read_options, needs_environment=False)
        tolerance = get_recorded_tolerance(first, tolerance)
        sample = weight_table_states(pair, apply_rule_legality(first, table), tolerance)
    elif env is not None:
        names = scope.used_names | assumptions.rules.used_names
        view = FeatureView(open_rule_environment(first, env, options), scope.rules.features, names)
        sample = weight_visited_states(pair, view, episodes, seed)
    else:
        require_no_env_options(options)
    return compare_rules(DifferenceEncoding(pair, scope, assumptions, timeout), max_regions, sample)
