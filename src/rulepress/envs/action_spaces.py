"""Action spaces. Each defines how a batch of its actions is encoded as an array."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_count, format_list, quote_value
from rulepress._utils.types import Array
from rulepress.data.actions import parse_action_labels
from rulepress.data.outputs import Output, create_output_names, get_bounds
from rulepress.data.table import Action
from rulepress.envs.policy import ObservationBatch
from rulepress.envs.spaces import get_axes

UNDECIDED = -1  # the discrete encoding of "no action selected"
_MIN_ACTION_VALUE = -1e100


class ActionSpace(ABC):
    """Rollouts and return evaluation handle actions only through these methods."""

    @abstractmethod
    def to_gymnasium(self, actions: Array) -> list[Any]:
        """Return each encoded action as `env.step` accepts it."""

    @abstractmethod
    def encode_outputs(self, outputs: Sequence[Any], batch: ObservationBatch) -> Array:
        """Encode what a user's policy returned for each observation. Invalid outputs raise."""

    @abstractmethod
    def resolve_actions(self, actions: Array, masks: Array | None) -> tuple[Array, int]:
        """Replace undecided and illegal actions by the default, and count the replacements."""

    @abstractmethod
    def sample_actions(self, rng: np.random.Generator, batch: ObservationBatch) -> Array:
        """Return a uniformly random legal action for each observation."""

    def read_masks(self, infos: Sequence[Mapping[str, Any]]) -> Array | None:
        """Return the action masks in Gymnasium's `info` mappings, if this space supports them."""
        return None


@dataclass(frozen=True)
class DiscreteActionSpace(ActionSpace):
    """An action is encoded as its index in `labels`. The default is the first legal action."""

    labels: tuple[Action, ...]
    start: int = 0  # Gymnasium's number for index 0

    def to_gymnasium(self, actions: Array) -> list[Any]:
        return (actions + self.start).tolist()

    def encode_outputs(self, outputs: Sequence[Any], batch: ObservationBatch) -> Array:
        return self.to_action_values(outputs, batch).argmax(axis=1)

    def resolve_actions(self, actions: Array, masks: Array | None) -> tuple[Array, int]:
        invalid = actions < 0
        if masks is not None:
            invalid |= ~masks[np.arange(len(actions)), actions]
        if not (count := int(np.count_nonzero(invalid))):
            return actions, 0
        return np.where(invalid, 0 if masks is None else masks.argmax(axis=1), actions), count

    def sample_actions(self, rng: np.random.Generator, batch: ObservationBatch) -> Array:
        if batch.action_masks is None:
            return rng.integers(len(self.labels), size=len(batch.observations))
        return select_best_actions(rng.random(batch.action_masks.shape), batch.action_masks)

    def read_masks(self, infos: Sequence[Mapping[str, Any]]) -> Array:
        """An absent mask, and one that allows nothing, allow every action."""
        masks = np.ones((len(infos), len(self.labels)), np.bool_)
        for index, info in enumerate(infos):
            masks[index] = info.get("action_mask", True)
        return masks | ~masks.any(axis=1, keepdims=True)

    def to_action_values(self, outputs: Sequence[Any], batch: ObservationBatch) -> Array:
        """Return values of shape [observation, action]. An output that is an action is one-hot."""
        if batch.action_masks is None and _is_finite_matrix(outputs, len(self.labels)):
            return np.asarray(outputs, np.float64)
        values, indices = np.zeros((len(outputs), len(self.labels))), self._indices
        for row, output in enumerate(outputs):
            output = output if type(output) is int else _unwrap_output(output)
            if isinstance(output, int | float | str) and output in indices:
                values[row, indices[output]] = 1
            elif _is_value_row(output, len(self.labels)):
                values[row] = np.maximum(output, _MIN_ACTION_VALUE)
                if batch.action_masks is not None:
                    values[row, ~batch.action_masks[row]] = 2 * _MIN_ACTION_VALUE
            else:
                raise InputError(
                    f"the policy returned {quote_value(output)} for the observation "
                    f"{quote_value(batch.observations[row])}, but must return an action (a number "
                    f"from {self.start} to {self.start + len(self.labels) - 1}; "
                    f"{format_list(self.labels)}) or {len(self.labels)} action values"
                )
        return values

    @cached_property
    def _indices(self) -> dict[Any, int]:
        by_number = {index + self.start: index for index in range(len(self.labels))}
        by_name = {name: index for index, name in enumerate(self.labels) if isinstance(name, str)}
        return by_number | by_name


@dataclass(frozen=True)
class NumericActionSpace(ActionSpace):
    """A Box, MultiDiscrete or MultiBinary space. Actions are float64 of shape [action, output]."""

    outputs: tuple[Output, ...]
    shape: tuple[int, ...]
    dtype: Any

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        return get_bounds(self.outputs)

    def to_gymnasium(self, actions: Array) -> list[Any]:
        return list(actions.astype(self.dtype).reshape(-1, *self.shape))

    def encode_outputs(self, outputs: Sequence[Any], batch: ObservationBatch) -> Array:
        if _is_finite_matrix(outputs, len(self.outputs)):
            return self.clip_actions(np.asarray(outputs, np.float64))
        actions = np.empty((len(outputs), len(self.outputs)))
        for row, output in enumerate(outputs):
            try:
                actions[row] = np.asarray(_unwrap_output(output), float).reshape(len(self.outputs))
            except TypeError, ValueError:
                actions[row] = np.nan
        for row in np.flatnonzero(~np.isfinite(actions).all(axis=1))[:1]:
            raise InputError(
                f"the policy returned {quote_value(_unwrap_output(outputs[row]))} for the observation "
                f"{quote_value(batch.observations[row])}, but must return "
                f"{format_count(len(self.outputs), 'finite number')}"
            )
        return self.clip_actions(actions)

    def clip_actions(self, actions: Array) -> Array:
        low, high = self.bounds
        actions = np.minimum(np.maximum(actions, low), high)
        return np.floor(actions + 0.5) if self.outputs[0].is_integer else actions

    def resolve_actions(self, actions: Array, masks: Array | None) -> tuple[Array, int]:
        """The default, which replaces NaN, is the value nearest to 0."""
        if not math.isnan(actions.min()):
            return self.clip_actions(actions), 0
        is_invalid = np.isnan(actions)
        return self.clip_actions(np.where(is_invalid, 0, actions)), int(
            is_invalid.any(axis=1).sum()
        )

    def sample_actions(self, rng: np.random.Generator, batch: ObservationBatch) -> Array:
        """An unbounded output is drawn from a range of width 2."""
        low, high = self.bounds
        low = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high - 2, -1))
        high = np.where(np.isfinite(high), high, low + 2)
        margin, shape = 0.5 * self.outputs[0].is_integer, (len(batch.observations), len(low))
        return self.clip_actions(rng.uniform(low - margin, high + margin, shape))


def create_action_space(space: Any, names: Sequence[object]) -> ActionSpace:
    """Adapt a Gymnasium space. `names` are used if there is a distinct one for each action or output."""
    if isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary):
        assert space.shape is not None
        limits.require_at_most(count := math.prod(space.shape), limits.MAX_OUTPUTS, "outputs")
        names = names if len(set(names)) == len(names) == count else create_output_names(count)
        pairs = zip(names, get_axes(space), strict=True)
        outputs = tuple(Output(str(name), *axis[1:]) for name, axis in pairs)
        return NumericActionSpace(outputs, space.shape, space.dtype)
    if not isinstance(space, spaces.Discrete):
        raise InputError(
            f"its actions are {type(space).__name__}; wrap it so that its action space is "
            "Discrete, Box, MultiDiscrete or MultiBinary"
        )
    count, start = int(space.n), int(space.start)
    limits.require_at_most(count, limits.MAX_ACTIONS, "actions")
    if len(set(names)) == len(names) == count:
        return DiscreteActionSpace(parse_action_labels([str(name) for name in names]), start)
    return DiscreteActionSpace(tuple(range(start, start + count)), start)


def select_best_actions(values: Array, masks: Array | None) -> Array:
    """Return the index of each row's largest value among its legal actions."""
    return (values if masks is None else np.where(masks, values, -np.inf)).argmax(axis=1)


def _is_finite_matrix(outputs: Any, width: int) -> bool:
    """Whether a network gave all outputs as one array, which needs no conversion by row."""
    is_matrix = isinstance(outputs, np.ndarray) and outputs.shape[1:] == (width,)
    return is_matrix and bool(np.isfinite(outputs).all())


def _unwrap_output(output: Any) -> Any:
    if isinstance(output, tuple) and len(output) == 2 and output[1] is None:
        output = output[0]  # `predict` of Stable-Baselines3 returns (action, None)
    output = output.tolist() if hasattr(output, "tolist") else output
    while isinstance(output, list | tuple) and len(output) == 1:
        output = output[0]
    return output


def _is_value_row(output: Any, action_count: int) -> bool:
    return (
        isinstance(output, list | tuple)
        and len(output) == action_count
        and all(isinstance(value, int | float) and value < np.inf for value in output)
    )
