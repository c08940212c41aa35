"""Feature and action names for Gymnasium's built-in environments."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.columns import Column
from rulepress.envs.spaces import get_axes

TAXI_LOCATIONS = ("R", "G", "Y", "B", "taxi")


class BuiltinSpec(NamedTuple):
    features: str
    actions: str
    # For numbered states: the shape that the state number indexes, from the unwrapped environment.
    get_shape: Callable[[Any], tuple[int, ...]] | None = None
    categories: tuple[tuple[str, ...] | None, ...] = ()  # the labels of each feature, if any has
    bin_limits: tuple[float, ...] = ()  # bins span ± these, where the space is unbounded
    outputs: str = ""  # the names of a continuous action's dimensions

    def get_action_names(self, env: Any) -> list[str]:
        return (self.outputs if env.action_space.shape else self.actions).split()

    def decode_states(self, base_env: Any, state_numbers: Array) -> list[Column]:
        assert self.get_shape is not None
        names, parts = (
            self.features.split(),
            np.unravel_index(state_numbers, self.get_shape(base_env)),
        )
        return [
            Column(name, values, labels, categorical=labels is not None)
            for name, values, labels in zip(
                names, parts, self.categories or [None] * len(names), strict=True
            )
        ]

    def matches_spaces(self, base_env: Any) -> bool:
        """Return False for a subclass that changes the number of features, states or actions."""
        space = base_env.observation_space
        actions = base_env.action_space
        count = math.prod(actions.shape) if actions.shape else getattr(actions, "n", None)
        if count != len(self.get_action_names(base_env)):
            return False
        if self.get_shape is not None:
            return bool(getattr(space, "n", None) == math.prod(self.get_shape(base_env)))
        count = len(self.features.split())
        is_flat = space.shape == (count,) or isinstance(getattr(space, "spaces", None), tuple)
        return is_flat and len(get_axes(space)) == count


def _create_planar_robot_spec(joints: str) -> BuiltinSpec:
    """A MuJoCo robot whose observation has the torso's and the joints' positions, then velocities."""
    velocities, torques = (
        " ".join(f"{joint}_{suffix}" for joint in joints.split())
        for suffix in ("velocity", "torque")
    )
    features = f"height angle {joints} x_velocity z_velocity angular_velocity {velocities}"
    return BuiltinSpec(features, "", outputs=torques)


_SPECS = {
    "TaxiEnv": BuiltinSpec(
        "row col passenger destination",
        "south north east west pickup dropoff",
        lambda env: (5, 5, 5, 4),
        categories=(None, None, TAXI_LOCATIONS, TAXI_LOCATIONS[:4]),
    ),
    "FrozenLakeEnv": BuiltinSpec("row col", "left down right up", lambda env: (env.nrow, env.ncol)),
    "CliffWalkingEnv": BuiltinSpec("row col", "up right down left", lambda env: env.shape),
    "BlackjackEnv": BuiltinSpec("player_sum dealer_card usable_ace", "stick hit"),
    "CartPoleEnv": BuiltinSpec(
        "position velocity angle angular_velocity", "left right", bin_limits=(2.4, 3, 0.21, 3)
    ),
    "MountainCarEnv": BuiltinSpec("position velocity", "left coast right"),
    "AcrobotEnv": BuiltinSpec("cos1 sin1 cos2 sin2 velocity1 velocity2", "negative idle positive"),
    "LunarLander": BuiltinSpec(
        "x y x_velocity y_velocity angle angular_velocity left_leg right_leg",
        "idle left main right",
        outputs="main lateral",
    ),
    "PendulumEnv": BuiltinSpec("cos_theta sin_theta velocity", "", outputs="torque"),
    "Continuous_MountainCarEnv": BuiltinSpec("position velocity", "", outputs="force"),
    "InvertedPendulumEnv": BuiltinSpec(
        "position angle velocity angular_velocity", "", outputs="force"
    ),
    "InvertedDoublePendulumEnv": BuiltinSpec(
        "position sin1 sin2 cos1 cos2 velocity velocity1 velocity2 constraint_force",
        "",
        outputs="force",
    ),
    "SwimmerEnv": BuiltinSpec(
        "angle joint1 joint2 x_velocity y_velocity angular_velocity velocity1 velocity2",
        "",
        outputs="torque1 torque2",
    ),
    "ReacherEnv": BuiltinSpec(
        "cos1 cos2 sin1 sin2 target_x target_y velocity1 velocity2 error_x error_y",
        "",
        outputs="torque1 torque2",
    ),
    "BipedalWalker": BuiltinSpec(
        "angle angular_velocity x_velocity y_velocity "
        "hip1 hip1_velocity knee1 knee1_velocity contact1 "
        "hip2 hip2_velocity knee2 knee2_velocity contact2 "
        + " ".join(f"lidar{index}" for index in range(10)),
        "",
        outputs="hip1_torque knee1_torque hip2_torque knee2_torque",
    ),
    "HopperEnv": _create_planar_robot_spec("thigh leg foot"),
    "Walker2dEnv": _create_planar_robot_spec("thigh leg foot left_thigh left_leg left_foot"),
    "HalfCheetahEnv": _create_planar_robot_spec(
        "back_thigh back_shin back_foot front_thigh front_shin front_foot"
    ),
}


def find_builtin_class_name(env: Any) -> str | None:
    """Return the name of the built-in class that the unwrapped `env` is an instance of."""
    classes = (
        cls for cls in type(env.unwrapped).__mro__ if cls.__module__.startswith("gymnasium.")
    )
    return next((cls.__name__ for cls in classes if cls.__name__ in _SPECS), None)


def find_builtin_spec(env: Any) -> BuiltinSpec | None:
    """Return the names for `env`, unless a wrapper or a subclass changes its spaces."""
    base, spec = env.unwrapped, _SPECS.get(find_builtin_class_name(env) or "")
    if (env.observation_space, env.action_space) != (base.observation_space, base.action_space):
        return None
    return spec if spec is not None and spec.matches_spaces(base) else None
