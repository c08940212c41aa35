"""Compiled dynamics of the classic-control tasks, for searches that take millions of steps.

They are used only after a comparison with Gymnasium's, and never for the selected list's return.
"""

import math
from typing import Any

import numpy as np

from rulepress._utils.jit import compile_kernel, compile_subroutine
from rulepress._utils.types import Array
from rulepress.envs.action_spaces import ActionSpace
from rulepress.envs.environment import Environment
from rulepress.envs.policy import ObservationBatch
from rulepress.envs.rollouts import GymVectorEnvironment, StepResults, VectorEnvironment

CART_POLE, MOUNTAIN_CAR, ACROBOT, CONTINUOUS_CAR, PENDULUM = range(5)
_TASKS = {
    "CartPoleEnv": CART_POLE,
    "MountainCarEnv": MOUNTAIN_CAR,
    "AcrobotEnv": ACROBOT,
    "Continuous_MountainCarEnv": CONTINUOUS_CAR,
    "PendulumEnv": PENDULUM,
}
GRAVITY = 9.8
PROBE_EPISODES = 8
PROBE_STEPS = 40


@compile_subroutine
def _step_cart_pole(state: Array, action: float, observation: Array) -> tuple[float, bool]:
    """A cart of 1 kg, a pole of 0.1 kg and 1 m, and Euler steps of 20 ms."""
    sine, cosine = math.sin(state[2]), math.cos(state[2])
    force_term = (20.0 * action - 10 + 0.05 * state[3] ** 2 * sine) / 1.1
    angular_acceleration = (GRAVITY * sine - cosine * force_term) / (0.5 * (4 / 3 - cosine**2 / 11))
    state[0] += 0.02 * state[1]
    state[1] += 0.02 * (force_term - angular_acceleration * cosine / 22)
    state[2] += 0.02 * state[3]
    state[3] += 0.02 * angular_acceleration
    for index in range(4):
        observation[index] = state[index]
    return 1.0, abs(state[0]) > 2.4 or abs(state[2]) > math.pi / 15


@compile_subroutine
def _step_car(state: Array, thrust: float, goal: float, observation: Array) -> bool:
    acceleration = thrust - 0.0025 * math.cos(3 * state[0])
    velocity = min(max(state[1] + acceleration, -0.07), 0.07)
    state[0] = min(max(state[0] + velocity, -1.2), 0.6)
    state[1] = max(velocity, 0.0) if state[0] == -1.2 else velocity
    observation[0], observation[1] = state[0], state[1]
    return state[0] >= goal and state[1] >= 0


@compile_subroutine
def _step_pendulum(state: Array, torque: float, observation: Array) -> float:
    """A rod of 1 kg and 1 m under a gravity of 10, and steps of 50 ms. Returns the reward."""
    angle = state[0] - 2 * math.pi * math.floor(state[0] / (2 * math.pi) + 0.5)
    reward = -(angle**2 + 0.1 * state[1] ** 2 + 0.001 * torque**2)
    state[1] = min(max(state[1] + 0.75 * math.sin(angle) + 0.15 * torque, -8.0), 8.0)
    state[0] = angle + 0.05 * state[1]
    observation[0], observation[1], observation[2] = (
        math.cos(state[0]),
        math.sin(state[0]),
        state[1],
    )
    return reward


@compile_subroutine
def _compute_accelerations(
    a: float, b: float, da: float, db: float, torque: float
) -> tuple[float, float]:
    """The angular accelerations of two unit links, as Sutton and Barto give them."""
    sine, cosine = math.sin(b), math.cos(b)
    inertia, coupling = 3.5 + cosine, 1.25 + cosine / 2
    lower = GRAVITY / 2 * math.sin(a + b)
    upper = 1.5 * GRAVITY * math.sin(a) + lower - sine * db * (db / 2 + da)
    ratio = coupling / inertia
    ddb = (torque + ratio * upper - da * da * sine / 2 - lower) / (1.25 - ratio * coupling)
    return -(coupling * ddb + upper) / inertia, ddb


@compile_subroutine
def _step_acrobot(state: Array, action: float, observation: Array) -> tuple[float, bool]:
    """One Runge-Kutta step of 0.2 s."""
    a, b, da, db = state[0], state[1], state[2], state[3]
    va = vb = dda = ddb = 0.0
    for offset, weight in ((0.0, 1 / 30), (0.1, 1 / 15), (0.1, 1 / 15), (0.2, 1 / 30)):
        stage_a, stage_b, va, vb = (
            a + offset * va,
            b + offset * vb,
            da + offset * dda,
            db + offset * ddb,
        )
        dda, ddb = _compute_accelerations(stage_a, stage_b, va, vb, action - 1.0)
        state[0] += weight * va
        state[1] += weight * vb
        state[2] += weight * dda
        state[3] += weight * ddb
    for link in range(2):
        max_speed = (4 + 5 * link) * math.pi
        observation[4 + link] = state[2 + link] = min(max(state[2 + link], -max_speed), max_speed)
        observation[2 * link], observation[2 * link + 1] = (
            math.cos(state[link]),
            math.sin(state[link]),
        )
    terminated = -math.cos(state[0]) - math.cos(state[0] + state[1]) > 1
    return terminated - 1.0, terminated


@compile_kernel
def step_batch(
    task: int,
    states: Array,
    active: Array,
    actions: Array,
    observations: Array,
    rewards: Array,
    terminated: Array,
) -> int:
    """Advance `states[active]`, write the observations of those that continue, and count them."""
    count = 0
    for index in range(len(active)):
        state = states[active[index]]
        if task == CART_POLE:
            rewards[index], terminated[index] = _step_cart_pole(
                state, actions[index], observations[count]
            )
        elif task == MOUNTAIN_CAR:
            terminated[index] = _step_car(
                state, 0.001 * (actions[index] - 1), 0.5, observations[count]
            )
            rewards[index] = -1.0
        elif task == CONTINUOUS_CAR:
            terminated[index] = _step_car(state, 0.0015 * actions[index], 0.45, observations[count])
            rewards[index] = 100.0 * terminated[index] - 0.1 * actions[index] ** 2
        elif task == PENDULUM:
            rewards[index] = _step_pendulum(state, actions[index], observations[count])
            terminated[index] = False
        else:
            rewards[index], terminated[index] = _step_acrobot(
                state, actions[index], observations[count]
            )
        count += not terminated[index]
    return count


class CompiledVectorEnvironment:
    capacity = 4096

    def __init__(self, base_env: Any, task: int) -> None:
        self.base_env, self.task = base_env, task
        self.start_cache: dict[int, tuple[Array, Array]] = {}

    def reset(self, seeds: Array) -> tuple[Array, None]:
        distinct, inverse = np.unique(seeds, return_inverse=True)
        for seed in distinct.tolist():
            if seed not in self.start_cache:
                observation = self.base_env.reset(seed=seed)[0]
                self.start_cache[seed] = observation, np.array(self.base_env.state, float)
        observations, states = zip(
            *map(self.start_cache.__getitem__, distinct.tolist()), strict=True
        )
        self.states, self.feature_count = np.array(states)[inverse], len(observations[0])
        return np.array(observations)[inverse], None

    def step(self, active: Array, actions: Array) -> StepResults:
        observations = np.empty((len(active), self.feature_count), np.float32)
        rewards, terminated = np.empty(len(active)), np.empty(len(active), np.bool_)
        count = step_batch(
            self.task,
            self.states,
            active,
            actions.astype(np.float64, copy=False).ravel(),
            observations,
            rewards,
            terminated,
        )
        return StepResults(observations[:count], None, rewards, terminated, terminated)


def create_vector_environment(env: Environment) -> VectorEnvironment:
    """Return compiled dynamics for an unmodified classic-control task, or else Gymnasium's."""
    instance, reference = env.create_instance(), GymVectorEnvironment(env)
    cls = type(instance)
    task = _TASKS.get(cls.__name__) if cls.__module__.startswith("gymnasium.") else None
    if task is None or _get_scalar_attributes(instance) != _get_scalar_attributes(cls()):
        return reference
    compiled = CompiledVectorEnvironment(instance, task)
    return compiled if have_equal_dynamics(compiled, reference, env.action_space) else reference


def _get_scalar_attributes(instance: Any) -> dict[str, Any]:
    return {name: v for name, v in vars(instance).items() if isinstance(v, int | float | str)}


def have_equal_dynamics(
    compiled: VectorEnvironment, reference: VectorEnvironment, action_space: ActionSpace
) -> bool:
    """Return whether random actions give the same observations, rewards and terminations."""
    active, rng = np.arange(PROBE_EPISODES), np.random.default_rng(0)
    compiled.reset(active)
    reference.reset(active)
    for _ in range(PROBE_STEPS):
        actions = action_space.sample_actions(rng, ObservationBatch(active))
        actual, expected = compiled.step(active, actions), reference.step(active, actions)
        for name in ("done", "rewards", "observations"):
            values = np.ravel(getattr(actual, name)), np.ravel(getattr(expected, name))
            if not np.allclose(*values, atol=1e-4):
                return False
        if not len(active := active[~actual.done]):
            break
    return True
