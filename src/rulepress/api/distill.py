"""Distil any policy into the smallest list that matches its return."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rulepress._utils.files import PathLike
from rulepress._utils.jobs import configure_workers
from rulepress._utils.parallel import get_core_count
from rulepress._utils.parameters import validate_integer, validate_number
from rulepress._utils.public import public_function
from rulepress.api.docstrings import document_parameters
from rulepress.api.extract import extract
from rulepress.distillation.options import DistillationOptions
from rulepress.distillation.pipeline import distill_teacher
from rulepress.distillation.results import DistillationResult
from rulepress.distillation.teachers.teacher import Teacher
from rulepress.envs.factory import Decoder, EnvironmentSource, open_environment
from rulepress.induction.parameters import parse_effort


@document_parameters
@public_function
def distill(
    policy: Any,
    env: EnvironmentSource,
    *,
    output: PathLike | None = None,
    normalizer: PathLike | None = None,
    max_rules: int | None = None,
    max_symbols: int | None = None,
    constructed_features: bool = True,
    slack: float | None = None,
    effort: float | str = "default",
    episodes: int | None = None,
    seed: int = 0,
    discount: float | None = None,
    env_args: Mapping[str, Any] | None = None,
    decoder: Decoder | None = None,
    max_steps: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> DistillationResult:
    """Search for the smallest list that matches the return of `policy`.

    A policy that does no better than random play gives a warning, and `matches` is then False.

    Parameters
    ----------
    policy : callable, str, path or model
        A function, or MODULE:FUNCTION, from an observation to an action or to action values; a
        Stable-Baselines3 model, its zip file or its Zoo directory; or an ONNX file.
    normalizer : path or None
        The model's saved VecNormalize (default: the one beside its file, if any).
    max_rules : int or None
        The length of the longest list to try (default: 16, or unlimited if there is a model).
    max_symbols : int or None
        The size of the largest list to return (default: 200, or unlimited if there is a model).
    constructed_features : bool
        Whether sums may have constructed terms, such as products.
    slack : float or None
        The return that may be lost. By default that is 0 if there is a model, and otherwise up to 5%
        of the teacher's, at 0.4% for each symbol saved.
    effort : float or str
        "low", "default", "high", or a multiple of the default number of steps.
    episodes : int or None
        The number of episodes for the reported return (default: 1,000, or as many as take
        200,000 steps, or 100,000 in Box2D and MuJoCo). With a model it is exact.
    discount : float or None
        The discount of the return (default: 1).

    Returns
    -------
    DistillationResult

    Examples
    --------
    >>> teacher = lambda observation: 2 if observation[1] > 0 else 0
    >>> len(rulepress.distill(teacher, "MountainCar-v0", effort="low", episodes=100).rules)
    2
    """
    options = DistillationOptions(
        max_rules=None if max_rules is None else validate_integer("max_rules", max_rules, 1),
        max_symbols=None
        if max_symbols is None
        else validate_integer("max_symbols", max_symbols, 1),
        constructed_features=constructed_features,
        slack=None if slack is None else validate_number("slack", slack, 0),
        effort=parse_effort("effort", effort),
        episodes=None if episodes is None else validate_integer("episodes", episodes, 1),
        seed=seed,
    )
    env = open_environment(
        env, env_args=env_args, decoder=decoder, max_steps=max_steps, discount=discount
    )
    extract_rules = partial(extract, slack=slack or 0, effort=effort, seed=seed)
    if jobs is None and env.is_builtin_simulator:
        jobs = get_core_count()
    with configure_workers(jobs, scheduler):
        result = distill_teacher(Teacher(policy, env, normalizer), options, extract_rules)
    if output is not None:
        result.rules.save(output)
    return result
