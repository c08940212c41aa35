"""Measure the return of rules, a table or a callable in an environment."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from rulepress._utils.exceptions import InputError
from rulepress._utils.files import PathLike
from rulepress._utils.jobs import configure_workers
from rulepress._utils.parameters import format_parameter
from rulepress._utils.public import public_function
from rulepress.api.docstrings import document_parameters
from rulepress.data.table import Table
from rulepress.envs.environment import Environment
from rulepress.envs.factory import Decoder, EnvironmentSource, open_environment
from rulepress.envs.metadata import merge_recorded_options, require_environment
from rulepress.envs.rule_policy import RulesPolicy
from rulepress.evaluation.feature_order import select_feature_order
from rulepress.evaluation.policies import CallablePolicy, TablePolicy, can_act
from rulepress.evaluation.returns import DEFAULT_EPISODES, Evaluation, ReturnEvaluator
from rulepress.rules.loader import load
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.api.read import read_table


@document_parameters
@public_function
def evaluate(
    rules: RuleSet | Table | PathLike | Callable[[Any], Any],
    env: EnvironmentSource | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    discount: float | None = None,
    env_args: Mapping[str, Any] | None = None,
    decoder: Decoder | None = None,
    bins: int | str | Sequence[Any] | None = None,
    max_steps: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Evaluation:
    """Measure the return of a policy: exactly if the environment has a model, else by sampling.

    Parameters
    ----------
    rules : RuleSet, path, Table or callable
        Rules, a table's greedy policy, or a function from an observation to an action or to action
        values. A function may be stochastic, so it is always sampled, in this process.
    env : str, environment, callable or None
        A Gymnasium id, MODULE:NAME, an environment, or a function that creates one. The default is
        the table's, or the id and options that the rules record. User code must be named again.
    seed : int
        Episode `i` starts from `reset(seed=seed + i)`.
    discount : float or None
        The discount of the return (default: the recorded one, else 1).

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> rulepress.evaluate(lambda observation: "coast", "MountainCar-v0", episodes=2).value
    -200.0
    """
    options: dict[str, Any] = {
        "env_args": env_args, "decoder": decoder, "bins": bins, "max_steps": max_steps,
        "discount": discount,
    }  # fmt: skip
    if callable(rules):
        env = open_environment(require_environment(env), **options)
        evaluator = ReturnEvaluator(env, DEFAULT_EPISODES if episodes is None else episodes, seed)
        return evaluator.evaluate(CallablePolicy(rules, env))
    policy: TablePolicy | RulesPolicy
    if isinstance(rules, Table):
        require_environment(rules.environment if env is None else env)
        table = read_table(
            rules, {k: v for k, v in (options | {"env": env}).items() if v is not None}
        )
        policy, env = TablePolicy(table), table.environment
        if not can_act(table):
            raise InputError(
                f"{table.environment.name} is continuous, so the table needs "
                f"{format_parameter('bins')} to act in it"
            )
    else:
        rules = rules if isinstance(rules, RuleSet) else load(rules)
        env = open_rule_environment(rules, env, options)
        policy = RulesPolicy(rules, env)
    with configure_workers(jobs, scheduler):
        return ReturnEvaluator(open_environment(env), episodes, seed).evaluate(
            policy, parallel=True
        )


def open_rule_environment(rules: RuleSet, env: Any, options: Mapping[str, Any]) -> Environment:
    """Open the environment in which `rules` act, with the options that they record."""
    env, merged = merge_recorded_options(env, options, rules.metadata.get("environment"))
    # Rules that record bins take raw observations.
    env = open_environment(env, **(merged | {"bins": options["bins"]}))
    return select_feature_order(env, rules.features, partial(RulesPolicy, rules))
