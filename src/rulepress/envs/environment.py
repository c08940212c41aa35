"""The Environment: a Gymnasium task with named features and actions, a step limit and a discount."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.importing import guard_user_code
from rulepress._utils.parameters import format_parameter
from rulepress.data.columns import Column
from rulepress.data.outputs import Output
from rulepress.data.table import Action
from rulepress.envs.action_spaces import ActionSpace, DiscreteActionSpace, NumericActionSpace
from rulepress.envs.bins import Bins
from rulepress.envs.builtin import BuiltinSpec, find_builtin_class_name, find_builtin_spec
from rulepress.envs.instances import SIMULATOR_MODULES, prepare_instance, suppress_mujoco_warnings
from rulepress.envs.model import MDPModel
from rulepress.envs.model_loader import load_model
from rulepress.envs.spaces import (
    Axis,
    Observations,
    flatten_observations,
    get_axes,
    get_names_in_observation_order,
)

DEFAULT_STEP_LIMIT = 1000  # where an environment has no TimeLimit


@dataclass(frozen=True, eq=False)
class Environment:
    """Create one with `open_environment`."""

    name: str
    factory: Callable[[], Any]  # returns a new Gymnasium environment
    action_space: ActionSpace
    time_limit: int | None = None  # of its own TimeLimit wrapper
    max_steps: int | None = None  # the user's override
    discount: float = 1.0
    decoder: Callable[[Any], Any] | None = None
    bins: Mapping[str, Bins] = field(default_factory=dict)
    id: str | None = None  # if it was created from a registered id
    constructor_name: str | None = None  # if it was created from a class or a function
    decoder_name: str | None = None  # if the user gave a decoder
    arguments: Mapping[str, Any] = field(default_factory=dict)
    feature_aliases: tuple[str, ...] = ()  # replace the generated names `state` and `x0`, `x1`, ...
    feature_order: tuple[str, ...] = ()  # the one of `feature_orders` that unnamed features follow

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def step_limit(self) -> int:
        return self.max_steps or self.time_limit or DEFAULT_STEP_LIMIT

    @property
    def actions(self) -> tuple[Action, ...]:
        return self.discrete_actions.labels

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The dimensions of a numeric action; empty if the actions are discrete."""
        space = self.action_space
        return space.outputs if isinstance(space, NumericActionSpace) else ()

    @property
    def discrete_actions(self) -> DiscreteActionSpace:
        """The action space, for the tabular methods, which index actions."""
        if not isinstance(self.action_space, DiscreteActionSpace):
            kind = "multi-discrete" if self.outputs[0].is_integer else "continuous"
            raise InputError(
                f"{self.name}: its actions are {kind}, and this needs discrete ones; wrap it so "
                "that its action space is Discrete, or distill a policy for it"
            )
        return self.action_space

    def create_instance(self) -> Any:
        """Return a new Gymnasium environment. The caller must enforce `step_limit`."""
        with suppress_mujoco_warnings():
            return prepare_instance(self.factory(), self.step_limit)

    @cached_property
    def prototype(self) -> Any:
        """One instance, for inspection."""
        with guard_user_code(f"making {self.name}"):
            return self.create_instance()

    @property
    def has_wrappers(self) -> bool:
        """Whether a wrapper may change its observations or rewards."""
        return self.prototype is not self.prototype.unwrapped

    @property
    def is_builtin_simulator(self) -> bool:
        """Whether it is a Box2D or MuJoCo task of Gymnasium's: slow, and safe in worker processes."""
        is_simulator = type(self.prototype).__module__.startswith(SIMULATOR_MODULES)
        return is_simulator and self.id is not None and self.decoder is None

    @cached_property
    def builtin_spec(self) -> BuiltinSpec | None:
        return find_builtin_spec(self.prototype)

    @cached_property
    def state_count(self) -> int | None:
        """The number of states, if observations are state numbers from 0."""
        space = self.prototype.observation_space
        is_numbered = isinstance(space, gymnasium.spaces.Discrete) and space.start == 0
        return int(space.n) if is_numbered else None

    @cached_property
    def raw_axes(self) -> list[Axis]:
        """The components of an observation, before decoding."""
        axes, spec = get_axes(self.prototype.observation_space), self.builtin_spec
        names = ["state"] if self.state_count else [axis.name for axis in axes]
        if spec is not None and spec.get_shape is None:
            names = spec.features.split()
        if self.decoder is None and self.feature_aliases:
            names = list(self.feature_aliases)
        for index, limit in enumerate(spec.bin_limits if spec else ()):
            axes[index] = axes[index]._replace(low=-limit, high=limit)
        return [axis._replace(name=names[index] or f"x{index}") for index, axis in enumerate(axes)]

    def get_raw_columns(self, observations: Observations) -> list[Column]:
        rows = flatten_observations(self.prototype.observation_space, observations)
        return [Column(axis.name, cells) for axis, cells in zip(self.raw_axes, rows.T, strict=True)]

    def get_feature_columns(self, observations: Observations) -> list[Column]:
        """Return the named features of the observations, without applying bins."""
        if self.decoder is not None:
            columns = _decode_observations(self.decoder, observations)
            return list(map(Column.rename, columns, self.feature_aliases)) or columns  # noqa: B912
        spec = self.builtin_spec
        if spec is None or spec.get_shape is None:
            return self.get_raw_columns(observations)
        return spec.decode_states(self.prototype.unwrapped, np.asarray(observations, np.int64))

    def apply_bins(self, columns: list[Column]) -> list[Column]:
        """Replace each value of a binned feature by the center of its bin."""
        return [
            Column(column.name, bins.centers[bins.find_indices(column.to_finite_numbers())])
            if (bins := self.bins.get(column.name))
            else column
            for column in columns
        ]

    @cached_property
    def _first_reset(self) -> tuple[Any, Mapping[str, Any]]:
        with guard_user_code(self.name):
            observation, info = self.prototype.reset(seed=0)
        return observation, info

    @cached_property
    def example_columns(self) -> list[Column]:
        """The features of one initial observation."""
        with guard_user_code(self.name):
            return self.get_feature_columns([self._first_reset[0]])

    @property
    def feature_names(self) -> list[str]:
        return [column.name for column in self.example_columns]

    @property
    def has_generated_names(self) -> bool:
        """Whether the feature names are `state` or `x0`, `x1`, ..., or aliases of those."""
        names = self.feature_names
        return bool(self.feature_aliases) or names in (
            ["state"],
            [f"x{index}" for index in range(len(names))],
        )

    @cached_property
    def feature_orders(self) -> list[tuple[str, ...]]:
        """The orders that unnamed features can have: the space's, and a Dict observation's own."""
        names = tuple(self.feature_names)
        if self.decoder is not None or self.feature_order:
            return [self.feature_order or names]
        space = self.prototype.observation_space
        observed = tuple(get_names_in_observation_order(space, self._first_reset[0]))
        return [names, observed] if observed != names and set(observed) == set(names) else [names]

    def get_positional_names(self) -> tuple[str, ...]:
        """Return the names for unnamed features, in order. An ambiguous order raises."""
        if len(self.feature_orders) > 1:
            options = (format_parameter("feature_names", ",".join(o)) for o in self.feature_orders)
            raise InputError(
                f"the features are unnamed, and {self.name} orders its observation space and its "
                f"observations differently; read the table with {' or '.join(options)}"
            )
        return self.feature_orders[0]

    @cached_property
    def axes(self) -> list[Axis]:
        """The features' ranges. A decoder's are unknown, and its value types mark the floats."""
        if self.decoder is None and not self.state_count:
            return self.raw_axes
        is_finite = bool(self.state_count)
        return [
            Axis(column.name, -np.inf, np.inf, is_finite or column.cells.dtype.kind != "f")
            for column in self.example_columns
        ]

    @property
    def is_continuous(self) -> bool:
        """Whether some feature is real-valued, so that states may never repeat."""
        return not all(axis.is_integer for axis in self.axes)

    @cached_property
    def has_action_masks(self) -> bool:
        """Whether `info["action_mask"]` restricts the actions. Taxi's marks only legal no-ops."""
        info = self._first_reset[1]
        return (
            isinstance(info, Mapping)
            and not self.outputs
            and np.shape(info.get("action_mask", ())) == (len(self.actions),)
            and find_builtin_class_name(self.prototype) != "TaxiEnv"
        )

    @cached_property
    def has_reusable_instances(self) -> bool:
        """BipedalWalker keeps its Box2D world on reset, so earlier episodes change later ones."""
        return find_builtin_class_name(self.prototype) != "BipedalWalker"

    def warn_if_unseeded(self) -> None:
        with guard_user_code(self.name):
            runs = [[repr(self.prototype.reset(seed=s)[0]) for s in range(8)] for _ in range(2)]
        if runs[0] != runs[1]:
            progress.warn(
                f"{self.name} ignores its seed, so its episodes are not reproducible; "
                "draw its random numbers from self.np_random."
            )

    @cached_property
    def model(self) -> MDPModel | None:
        """The MDP in its transition table `P`, if it has one that agrees with `step`."""
        space, state_count = self.action_space, self.state_count
        if not isinstance(space, DiscreteActionSpace) or space.start or not state_count:
            return None
        if self.has_wrappers or not hasattr(self.prototype, "P") or self.has_action_masks:
            return None
        limits.require_at_most(
            state_count * len(self.actions), limits.MAX_ENTRIES, "pairs of state and action"
        )
        try:
            with guard_user_code(self.name):
                return load_model(self.prototype, state_count, len(self.actions))
        except InputError:  # `P` is not a transition table; sampling reports any real error
            return None


def to_feature_mapping(decoded: Any) -> Mapping[Any, Any]:
    """Return a decoder's result as a mapping. A sequence or a scalar gets generated names."""
    if isinstance(decoded, Mapping):
        return decoded
    return {f"x{i}": value for i, value in enumerate(decoded if np.ndim(decoded) else [decoded])}


def _decode_observations(decoder: Callable[[Any], Any], observations: Observations) -> list[Column]:
    with guard_user_code("the decoder"):
        rows = [to_feature_mapping(decoder(observation)) for observation in observations]
    for row in rows:
        if row.keys() != rows[0].keys() or not row:
            raise InputError(
                f"the decoder gave the features {format_list(rows[0]) or 'none'} and then "
                f"{format_list(row) or 'none'}; it must always give the same, and at least one"
            )
    return [Column.from_values(str(name), [row[name] for row in rows]) for name in rows[0]]
