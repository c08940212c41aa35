"""Gymnasium observations as rows of numbers."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array

type Observations = Sequence[Any] | Array


class Axis(NamedTuple):
    """One scalar component of an observation."""

    name: str
    low: float
    high: float
    is_integer: bool


def get_axes(space: Any, name: str = "") -> list[Axis]:
    """Return the axes of `space`. Only those under a key of a Dict space have names."""
    if isinstance(space, spaces.Dict):
        return [axis for key in space for axis in get_axes(space[key], _join_key(name, key))]
    if isinstance(space, spaces.Tuple):
        parts = enumerate(space.spaces)
        return [axis for index, part in parts for axis in get_axes(part, name and f"{name}{index}")]
    low: Any
    high: Any
    decoder = format_parameter("decoder")
    if isinstance(space, spaces.Discrete):
        low, high = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    elif isinstance(space, spaces.Box):
        low, high = space.low, space.high
    else:
        raise InputError(f"its observations are {type(space).__name__}, not numbers; add {decoder}")
    description = f"numbers in an observation, unless {decoder} selects some"
    limits.require_at_most(np.size(low), limits.MAX_FEATURES, description)
    is_integer = not (isinstance(space, spaces.Box) and space.dtype.kind == "f")
    bounds = np.stack([np.ravel(low), np.ravel(high)], axis=1)
    # Convert through text, so that a float32 bound of -1.2 stays -1.2.
    bounds = bounds.astype(float) if is_integer else bounds.astype(str).astype(float)
    return [
        Axis(f"{name}{index}" if name and len(bounds) > 1 else name, low, high, is_integer)
        for index, (low, high) in enumerate(bounds.tolist())
    ]


def get_names_in_observation_order(space: Any, observation: Any, name: str = "") -> list[str]:
    """Return the axis names in the key order of `observation`. A Dict space sorts its keys."""
    if not (isinstance(space, spaces.Dict) and isinstance(observation, Mapping)):
        return [axis.name for axis in get_axes(space, name)]
    return [
        axis_name
        for key, value in observation.items()
        if key in space.spaces
        for axis_name in get_names_in_observation_order(space[key], value, _join_key(name, key))
    ]


def _join_key(prefix: str, key: object) -> str:
    return f"{prefix}_{key}".lstrip("_")


def flatten_observations(space: Any, observations: Observations) -> Array:
    """Return a float64 array of shape [observation, axis]."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = space.keys() if isinstance(space, spaces.Dict) else range(len(space))
        return np.hstack(
            [flatten_observations(space[key], [o[key] for o in observations]) for key in keys]
        )
    return np.asarray(observations, np.float64).reshape(len(observations), -1)


def copy_observation(observation: Any) -> Any:
    """Copy at every depth: an environment may write its next observation into the same arrays."""
    if type(observation) is int:
        return observation
    return observation.copy() if isinstance(observation, np.ndarray) else deepcopy(observation)
