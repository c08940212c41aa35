"""Kernels of Q-learning and Sarsa. One update serves the compiled loop and Gymnasium's."""

from typing import NamedTuple

import numpy as np

from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array

# Indices into `LearnerState.counters`.
RNG_STATE, STEP, STATE, ACTION, EPISODE_STEP = range(5)
# Indices into `LearnerState.parameters`. A negative ALPHA or EPSILON selects the schedule.
ALPHA, EPSILON, DISCOUNT, SARSA, STEPS = range(5)
TERMINAL = -1  # in place of the next state
FINAL_EPSILON = 0.05
EXPLORATION_FRACTION = 0.5  # the fraction of the steps over which epsilon falls from 1
MIN_ALPHA = 0.001


class LearnerState(NamedTuple):
    q: Array  # [state, action]
    visits: Array
    counters: Array
    parameters: Array

    @classmethod
    def create(
        cls, state_count: int, action_count: int, parameters: Array, seed: int
    ) -> LearnerState:
        counters = np.zeros(5, np.uint64)
        counters[RNG_STATE] = np.random.SeedSequence(seed).generate_state(1, np.uint64)[0] | 1
        shape = state_count, action_count
        return cls(np.zeros(shape), np.zeros(shape, np.int64), counters, parameters)


class TransitionSampler(NamedTuple):
    """A model in a layout for sampling. The last row of transitions is the start distribution."""

    offsets: Array  # [pair]: the index of its first transition
    cumulative: Array  # [transition]: the cumulative probability within its row
    reward: Array
    next_state: Array


@compile_subroutine
def _draw_uniform(counters: Array) -> float:
    """Xorshift64*."""
    bits = counters[RNG_STATE]
    bits ^= bits >> np.uint64(12)
    bits ^= bits << np.uint64(25)
    bits ^= bits >> np.uint64(27)
    counters[RNG_STATE] = bits
    return ((bits * np.uint64(0x2545F4914F6CDD1D)) >> np.uint64(11)) / 2.0**53


@compile_subroutine
def _find_greedy_action(q: Array, state: int, start: int, legal_actions: Array | None) -> int:
    """Ties go to `start`, so that an untrained agent acts randomly."""
    best = start
    for index in range(q.shape[1] if legal_actions is None else len(legal_actions)):
        action = index if legal_actions is None else legal_actions[index]
        if q[state, action] > q[state, best]:
            best = action
    return best


@compile_kernel
def select_action(
    q: Array, counters: Array, parameters: Array, state: int, legal_actions: Array | None
) -> int:
    """Select an epsilon-greedy action among `legal_actions` (None: all), and record it with `state`."""
    epsilon = parameters[EPSILON]
    if epsilon < 0:
        epsilon = max(
            FINAL_EPSILON, 1 - counters[STEP] / (EXPLORATION_FRACTION * parameters[STEPS])
        )
    if legal_actions is None:  # resolved at compile time
        action = int64(_draw_uniform(counters) * q.shape[1])
    else:
        action = legal_actions[int64(_draw_uniform(counters) * len(legal_actions))]
    if _draw_uniform(counters) >= epsilon:
        action = _find_greedy_action(q, state, action, legal_actions)
    counters[STATE], counters[ACTION] = state, action
    return action


@compile_kernel
def update_values(
    q: Array,
    visits: Array,
    counters: Array,
    parameters: Array,
    reward: float,
    next_state: int,
    legal_actions: Array | None,
) -> int:
    """Apply the TD update for the recorded state and action, and select the next action."""
    state, action, next_action, target = int64(counters[STATE]), int64(counters[ACTION]), 0, reward
    counters[STEP] += np.uint64(1)
    if next_state != TERMINAL:
        next_action = select_action(q, counters, parameters, next_state, legal_actions)
        target += (
            parameters[DISCOUNT]
            * q[
                next_state,
                next_action
                if parameters[SARSA]
                else _find_greedy_action(q, next_state, next_action, legal_actions),
            ]
        )
    visits[state, action] += 1
    alpha = parameters[ALPHA]
    if alpha < 0:
        alpha = max(MIN_ALPHA, 1 / np.sqrt(visits[state, action]))
    q[state, action] += alpha * (target - q[state, action])
    return next_action


@compile_subroutine
def _draw_transition(sampler: TransitionSampler, counters: Array, row: int) -> int:
    low, high = sampler.offsets[row], sampler.offsets[row + 1] - 1
    if low < high:
        sample = _draw_uniform(counters)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if sample < sampler.cumulative[middle] else (middle + 1, high)
    return low


@compile_kernel
def run_model_steps(
    learner: LearnerState,
    sampler: TransitionSampler,
    step_limit: int,
    steps: int,
) -> None:
    """Take `steps` more steps in a model."""
    q, visits, counters, parameters = learner
    for _ in range(steps):
        if counters[EPISODE_STEP] == 0:
            select_action(
                q,
                counters,
                parameters,
                sampler.next_state[_draw_transition(sampler, counters, q.size)],
                None,
            )
        sample = _draw_transition(
            sampler, counters, int64(counters[STATE]) * q.shape[1] + int64(counters[ACTION])
        )
        update_values(
            q,
            visits,
            counters,
            parameters,
            sampler.reward[sample],
            sampler.next_state[sample],
            None,
        )
        episode_step = int64(counters[EPISODE_STEP]) + 1
        counters[EPISODE_STEP] = (
            0
            if sampler.next_state[sample] == TERMINAL or episode_step == step_limit
            else episode_step
        )
