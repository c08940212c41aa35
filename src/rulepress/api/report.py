"""Create the HTML report of a rule set."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.files import PathLike, write_text
from rulepress._utils.parameters import format_parameter, validate_integer
from rulepress._utils.public import public_function
from rulepress._utils.types import Names
from rulepress.api.docstrings import document_parameters
from rulepress.api.extract import extract
from rulepress.api.read import ENV_OPTIONS, read_table, select_read_options
from rulepress.api.recorded import get_recorded_tolerance, read_table_for_rules
from rulepress.api.verify import apply_rule_legality, verify_table
from rulepress.data.table import Table
from rulepress.reporting.inputs import ReportInputs
from rulepress.reporting.page import render_page
from rulepress.rules.loader import resolve_rules
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.api.evaluate import evaluate
lazy from rulepress.distillation.teachers.teacher import Teacher
lazy from rulepress.envs.factory import open_environment
lazy from rulepress.envs.metadata import merge_recorded_options
lazy from rulepress.envs.rule_policy import RulesPolicy
lazy from rulepress.evaluation.feature_order import select_feature_order

NUMERIC_EPISODES = 100  # tasks with continuous actions tend to have long, slow episodes


@document_parameters
@public_function
def report(
    rules: RuleSet | PathLike,
    table: Any = None,
    output: PathLike | None = None,
    *,
    env: Any = None,
    policy: Any = None,
    normalizer: PathLike | None = None,
    episodes: int | None = None,
    tolerance: float | None = None,
    permissive: bool | None = None,
    sizes: str | Sequence[int] | None = None,
    seed: int = 0,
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
) -> str:
    """Create one self-contained HTML page about the rules.

    Reading options, `env` and `tolerance` default to those that the rules record.

    Parameters
    ----------
    table : path, Table, array, mapping, data frame or None
        Adds coverage, disagreements, held-out figures and the size table.
    output : str, path-like or None
        The HTML file to write.
    policy : callable, str, path, model or None
        A teacher, as for `distill`. The sample episodes show its action beside the rules'.
    normalizer : path or None
        The teacher's saved VecNormalize, as for `distill`.
    permissive : bool or None
        Require each state's whole set of acceptable actions (default: if the rules give sets).
    sizes : str, sequence of int or None
        The values of `max_rules` in the size table, such as "3,7", or "none". Each costs one call
        of `extract`. By default, larger tables get fewer sizes.

    Returns
    -------
    str
        The page.

    Examples
    --------
    >>> page = rulepress.report("taxi.rules", "taxi.csv", "taxi.html")
    """
    options = select_read_options(locals())
    title = "Rules" if isinstance(rules, RuleSet) else Path(rules).name
    rules, requested_sizes = resolve_rules(rules), _parse_sizes(sizes)
    limits.require_at_most(len(rules), limits.MAX_REPORTED_RULES, "rules for one page")
    source = table
    if table is None:
        env, tolerance = _open_rules_environment(rules, options), tolerance or 0
    else:
        tolerance = get_recorded_tolerance(rules, tolerance)
        table = apply_rule_legality(rules, read_table_for_rules(rules, table, options))
        env = table.environment
    for name, value in (("episodes", episodes), ("policy", policy)):
        if value is not None and env is None:
            raise InputError(f"{format_parameter(name)} needs {format_parameter('env')}")
    if normalizer is not None and policy is None:
        raise InputError(f"{format_parameter('normalizer')} needs {format_parameter('policy')}")
    if episodes is None and env is not None and rules.outputs:
        episodes = NUMERIC_EPISODES
    if permissive is None:
        permissive = any(isinstance(rule.conclusion, tuple) for rule in rules)
    page = render_page(
        ReportInputs(
            title=title,
            rules=rules,
            table=table,
            read_fit_table=partial(_read_fit_table, rules, source, table),
            env=env,
            teacher=None if policy is None else Teacher(policy, env, normalizer),
            episodes=episodes,
            tolerance=tolerance,
            permissive=permissive,
            sizes=requested_sizes,
            seed=seed,
            extract=partial(extract, tolerance=tolerance, seed=seed),
            verify=partial(verify_table, table=table, tolerance=tolerance, permissive=permissive),
            evaluate=partial(_evaluate_policy, episodes=episodes, seed=seed),
        )
    )
    if output is not None:
        write_text(output, page)
    return page


def _read_fit_table(rules: RuleSet, source: Any, table: Table) -> Table:
    """Return `table` without its environment if it reads the same, since that is faster to fit."""
    if table.environment is None or table.environment.bins or isinstance(source, Table):
        return table
    options = {n: v for n, v in table.read_options.items() if n not in ("env", *ENV_OPTIONS)}
    with suppress(InputError):
        plain = read_table(source, options)
        if (plain.features, plain.actions, len(plain)) == (
            table.features,
            table.actions,
            len(table),
        ):
            return apply_rule_legality(rules, plain)
    return table


def _evaluate_policy(*arguments: Any, **options: Any) -> Any:
    """Defer the import of Gymnasium until a return is needed."""
    return evaluate(*arguments, **options)


def _parse_sizes(sizes: str | Sequence[int] | None) -> list[int] | None:
    if isinstance(sizes, str):
        try:
            sizes = [] if sizes == "none" else list(map(int, sizes.split(",")))
        except ValueError:
            raise InputError(
                f"{format_parameter('sizes')} is {quote_value(sizes)}, but must be rule counts "
                "such as 3,7, or none"
            ) from None
    for size in () if sizes is None else sizes:
        validate_integer("sizes", size, 1)
    return None if sizes is None else sorted(set(map(int, sizes)))


def _open_rules_environment(rules: RuleSet, options: dict[str, Any]) -> Any:
    """Without a table, open the given or the recorded environment. Return None if there is none."""
    env, record = options.pop("env", None), rules.metadata.get("environment")
    for name in options:
        if name not in (*ENV_OPTIONS, "discount"):
            raise InputError(f"{format_parameter(name)} needs a table")
        if env is None and not record:
            raise InputError(f"{format_parameter(name)} needs {format_parameter('env')}")
    if env is None and not record:
        return None
    try:
        source, merged = merge_recorded_options(env, options, record)
        merged["bins"] = options.get("bins")  # rules that record bins take raw observations
        opened = open_environment(source, **merged)
    except InputError as error:
        if env is not None or options:
            raise
        progress.log_info(f"The environment is not used: {error}.")
        return None
    return select_feature_order(opened, rules.features, partial(RulesPolicy, rules))
