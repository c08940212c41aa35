"""Learn a Q-table in an environment."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError, quote_value, suggest_name
from rulepress._utils.files import PathLike
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress._utils.public import public_function
from rulepress.api.docstrings import document_parameters
from rulepress.data.numbers import validate_discount
from rulepress.data.table import Table
from rulepress.envs.environment import Environment
from rulepress.envs.factory import Decoder, EnvironmentSource, open_environment
from rulepress.envs.grid import build_named_arrays, get_grid_shape
from rulepress.io.writers import is_array_format, save_arrays, save_csv
from rulepress.rl.logged import DEFAULT_DISCOUNT
from rulepress.rl.tabular import learn_q_table, run_value_iteration

METHODS = ("value-iteration", "q-learning", "sarsa")
DEFAULT_MODEL_STEPS = 20_000_000
DEFAULT_GYMNASIUM_STEPS = 500_000
DEFAULT_CELL_COUNT = 5000  # the default bins give about this many states
MAX_DEFAULT_BIN_COUNT = 20


@document_parameters
@public_function
def learn(
    env: EnvironmentSource,
    output: PathLike | None = None,
    *,
    method: str | None = None,
    discount: float = DEFAULT_DISCOUNT,
    steps: int | None = None,
    alpha: float | None = None,
    epsilon: float | None = None,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    decoder: Decoder | None = None,
    bins: int | str | Sequence[Any] | None = None,
    max_steps: int | None = None,
) -> Table:
    """Learn a Q-table in a Gymnasium environment with discrete actions.

    Parameters
    ----------
    output : path or None
        Also save the table in this .csv, .npy or .npz file.
    method : str or None
        "value-iteration", "q-learning" or "sarsa". The default is value iteration if the
        environment has a model and none of `steps`, `alpha` and `epsilon` is given, else Q-learning.
    discount : float
        The discount of future rewards in the action values.
    steps : int or None
        The number of steps to learn for (default: 20,000,000 on a model, else 500,000).
    alpha : float or None
        The learning rate (default: 1 / sqrt(visits)).
    epsilon : float or None
        The probability of a random action (default: from 1 to 0.05 over the first half).

    Returns
    -------
    Table
        With its `environment` set, so that `extract` and `evaluate` need no `env`.

    Examples
    --------
    >>> rulepress.evaluate(rulepress.learn("CliffWalking-v1")).value
    -13.0
    """
    discount, seed = validate_discount(discount), validate_integer("seed", seed)
    env = open_environment(env, env_args=env_args, decoder=decoder, bins=bins, max_steps=max_steps)
    env = _add_default_bins(env) if env.is_continuous and not env.bins else env
    sampling = {"steps": steps, "alpha": alpha, "epsilon": epsilon}
    method = _select_method(method, env, [name for name in sampling if sampling[name] is not None])
    if output is not None and is_array_format(output):
        get_grid_shape(env)  # fail before learning
    if method == "value-iteration":
        assert env.model is not None
        table, origin = run_value_iteration(env, env.model, discount), "value iteration"
    else:
        default_steps = DEFAULT_MODEL_STEPS if env.model else DEFAULT_GYMNASIUM_STEPS
        steps = validate_integer(
            "steps", default_steps if steps is None else steps, 1, limits.MAX_EXACT_INTEGER
        )
        if alpha is not None and not validate_number("alpha", alpha, 0, 1):
            raise InputError(f"{format_parameter('alpha')} must be above 0")
        if epsilon is not None:
            validate_number("epsilon", epsilon, 0, 1)
        table = learn_q_table(
            env, sarsa=method == "sarsa", steps=steps, discount=discount, alpha=alpha,
            epsilon=epsilon, seed=seed,
        )  # fmt: skip
        origin = f"{steps:,} steps of {method.capitalize()}"
    table = replace(table, layout=f"Q-table from {origin}, at discount {discount:g}")
    if output is not None and is_array_format(output):
        save_arrays(build_named_arrays(table), output)
    elif output is not None:
        save_csv(table, output)
    return table


def _add_default_bins(env: Environment) -> Environment:
    dimension = sum(not axis.is_integer for axis in env.axes)
    even_count = 2 * round(DEFAULT_CELL_COUNT ** (1 / dimension) / 2)
    env = open_environment(env, bins=min(MAX_DEFAULT_BIN_COUNT, max(2, even_count)))
    bins = format_parameter("bins", ",".join(map(str, env.bins.values())))
    progress.log_info(f"Observations are binned: {bins}.")
    return env


def _select_method(method: str | None, env: Environment, sampling_options: list[str]) -> str:
    default = "q-learning" if env.model is None or sampling_options else "value-iteration"
    method = (method or default).lower().replace("_", "-")
    if method not in METHODS:
        raise InputError(f"unknown method {quote_value(method)}; {suggest_name(method, METHODS)}")
    if method == "value-iteration" != default:
        cause = (
            f"takes no {format_parameter(sampling_options[0])}"
            if sampling_options
            else f"needs a model, and {env.name} has none"
        )
        raise InputError(f"value iteration {cause}; use {format_parameter('method', 'q-learning')}")
    return method
