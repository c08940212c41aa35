"""Create equivalent instances of a Gymnasium environment, and inspect their wrappers."""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.utils import EzPickle

from rulepress._utils.exceptions import InputError

# These change no observation or reward. The caller of `step` enforces the time limit.
_TRANSPARENT_WRAPPERS = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)
SIMULATOR_MODULES = ("gymnasium.envs.box2d.", "gymnasium.envs.mujoco.")
_DATA_TYPES = (int, float, str, bytes, tuple, list, dict, set, frozenset, np.ndarray, np.generic)


class InstanceCopier:
    """A factory that deep-copies an instance, with the attributes that `EzPickle` would drop."""

    def __init__(self, instance: Any) -> None:
        self.instance = instance
        # Native handles, such as a Box2D world, cannot be copied; the constructor recreates them.
        self.attributes = [
            (layer, {name: value for name, value in vars(layer).items() if _can_copy(value)})
            for layer in get_layers(instance)
            if isinstance(layer, EzPickle)
        ]

    def __call__(self) -> Any:
        instance, attributes = deepcopy((self.instance, self.attributes))
        for layer, values in attributes:
            vars(layer).update(values)
        return instance


class RepeatableFactory:
    """A factory whose instances all equal the first, even if the constructor is random."""

    def __init__(self, constructor: Callable[[], Any], first_instance: Any) -> None:
        self.constructor = constructor
        self.fingerprint = _compute_fingerprint(first_instance)
        self.copier: InstanceCopier | None = InstanceCopier(first_instance)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"copier": self.copier if _can_copy(self.copier) else None}

    def __call__(self) -> Any:
        instance = self.constructor()
        if self.copier is None or _compute_fingerprint(instance) == self.fingerprint:
            return instance
        if _can_copy(self.copier):
            return self.copier()
        self.copier = None  # it holds a connection or a process, whose identifiers differ
        return instance


@contextmanager
def suppress_mujoco_warnings() -> Iterator[None]:
    """MuJoCo prints a model's deprecations for every instance, and appends them to MUJOCO_LOG.TXT."""
    if (mujoco := sys.modules.get("mujoco")) is None:
        yield
        return
    previous_handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(previous_handler)


def _can_copy(value: Any) -> bool:
    if type(value).__module__.startswith("Box2D"):  # a failed copy prints an error when it is freed
        return False
    try:
        deepcopy(value)
    except Exception:  # native objects raise errors of many types
        return False
    return True


def _compute_fingerprint(instance: Any) -> list[bytes]:
    """Serialise the data attributes of every layer."""
    parts = []
    for layer in get_layers(instance):
        for value in vars(layer).values():
            if isinstance(value, _DATA_TYPES) or hasattr(value, "__dict__"):
                parts.append(b"" if isinstance(value, gymnasium.Env) else _serialize(value))
    return parts


def _serialize(value: Any) -> bytes:
    if isinstance(value, gymnasium.Space | gymnasium.envs.registration.EnvSpec):
        return b""  # a space holds a random generator of its own
    try:
        return pickle.dumps(value)
    except Exception:  # native objects raise errors of many types
        return b""


def require_gymnasium_instance(instance: Any, name: str) -> None:
    if not isinstance(instance, gymnasium.Env):
        raise InputError(f"{name} gave a {type(instance).__name__}, not a Gymnasium environment")


def get_layers(env: Any) -> list[Any]:
    """Return the wrappers of `env`, outermost first, and then the unwrapped environment."""
    return [env, *get_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def get_time_limit(env: Any) -> int | None:
    return min((layer._max_episode_steps for layer in _get_time_limit_layers(env)), default=None)


def prepare_instance(env: Any, step_limit: int) -> Any:
    """Remove the outer transparent wrappers, and raise inner time limits to `step_limit`.

    A TimeLimit inside another wrapper stays, since that wrapper can repeat steps or read `truncated`.
    """
    while type(env) in _TRANSPARENT_WRAPPERS:
        env = env.env
    for layer in _get_time_limit_layers(env):
        layer._max_episode_steps = max(layer._max_episode_steps, step_limit)
    return env


def _get_time_limit_layers(env: Any) -> list[Any]:
    return [layer for layer in get_layers(env) if isinstance(layer, wrappers.TimeLimit)]
