"""Learn a Table in an environment: by value iteration, Q-learning or Sarsa."""

from bisect import bisect_right
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.importing import guard_user_code
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.data.table import Table
from rulepress.envs.environment import Environment, to_feature_mapping
from rulepress.envs.model import MDPModel
from rulepress.envs.rollouts import require_finite_rewards
from rulepress.envs.spaces import Observations, copy_observation, flatten_observations
lazy from rulepress.rl import temporal

STEPS_PER_CALL = 1 << 22  # progress and interrupts are handled between calls of the kernel
TIE_TOLERANCE = 1e-11  # relative to the best value


def run_value_iteration(env: Environment, model: MDPModel, discount: float) -> Table:
    """Return the optimal Q-table. Unreachable states are unvisited."""
    q = model.compute_action_values(model.compute_optimal_values(discount), discount)
    best = q.max(axis=1, keepdims=True)
    q = np.where(best - q <= TIE_TOLERANCE * np.abs(best), best, q)
    q = np.where(model.find_reachable_states()[:, None], q, 0.0)
    return build_table(env, range(len(q)), q, learned=q.any(axis=1))


def learn_q_table(
    env: Environment,
    *,
    sarsa: bool,
    steps: int,
    discount: float,
    alpha: float | None,
    epsilon: float | None,
    seed: int,
) -> Table:
    """Run Q-learning or Sarsa. Untried actions are NaN. A rate of None follows its schedule."""
    rates = [-1 if rate is None else rate for rate in (alpha, epsilon)]
    state_count, action_count = env.state_count or 1024, len(env.discrete_actions.labels)
    limits.require_at_most(
        state_count * action_count, limits.MAX_CELLS, "pairs of state and action"
    )
    parameters = np.array([*rates, discount, sarsa, steps], np.float64)
    learner = temporal.LearnerState.create(state_count, action_count, parameters, seed)
    if env.model is None:
        observations, q, visits = _learn_in_gymnasium(env, learner, steps, seed)
    else:
        sampler = _create_sampler(env.model)
        for step in range(0, steps, STEPS_PER_CALL):
            progress.set_status(f"Learning: {step:,} of {steps:,} steps")
            count = min(STEPS_PER_CALL, steps - step)
            temporal.run_model_steps(learner, sampler, env.step_limit, count)
        observations, q, visits = range(state_count), learner.q, learner.visits
    require_finite_rewards(q, env)
    counts, q = visits.sum(axis=1), np.where(visits > 0, q, np.nan)
    return build_table(
        env, observations, q, visits=visits, weights=1.0 * counts, learned=counts > 0
    )


def build_table(env: Environment, observations: Observations, q: Array, **fields: Array) -> Table:
    """Return a Table in `env`. `q` and each of `fields` have a row for each observation."""
    states, rows = States.from_columns(env.apply_bins(env.get_feature_columns(observations)))
    if len(states) < len(rows):
        raise InputError(
            "the decoder gives several states the same features, so their values would conflict; "
            "add a feature that distinguishes them"
        )
    order = np.argsort(rows)
    ordered: dict[str, Any] = {name: values[order] for name, values in fields.items()}
    table = Table(states, env.actions, q=q[order], zeros_known=True, source=env.name, **ordered)
    return replace(table, environment=env)


def _create_sampler(model: MDPModel) -> temporal.TransitionSampler:
    starts, pair_count = np.flatnonzero(model.start_probabilities), len(model) * model.action_count
    rows = np.append(model.pair, np.full(len(starts), pair_count))
    totals = np.cumsum(np.append(model.probability, model.start_probabilities[starts]))
    offsets = np.searchsorted(rows, np.arange(pair_count + 2))
    targets = np.where(model.next_state == len(model), temporal.TERMINAL, model.next_state)
    cumulative = totals - np.append(0, totals)[offsets[rows]]
    return temporal.TransitionSampler(offsets, cumulative, model.reward, np.append(targets, starts))


def _learn_in_gymnasium(
    env: Environment, learner: temporal.LearnerState, steps: int, seed: int
) -> tuple[Observations, Array, Array]:
    """Return an observation of each state, the action values, and the visit counts."""
    (q, visits, counters, parameters), get_key = learner, _create_key_function(env)
    space, has_masks, step_limit = env.discrete_actions, env.has_action_masks, env.step_limit
    legal_actions = None
    state_indices: dict[Hashable, int] = {}
    examples: list[Any] = []

    def get_state_index(observation: Any) -> int:
        nonlocal q, visits
        index = state_indices.setdefault(get_key(observation), len(state_indices))
        if index == len(examples):
            examples.append(copy_observation(observation))
            if index == len(q):
                description = f"states (use fewer {format_parameter('bins')})"
                limits.require_at_most(index, limits.MAX_LEARNED_STATES, description)
                q, visits = (np.vstack([values, np.zeros_like(values)]) for values in (q, visits))
        return index

    with guard_user_code(env.name):
        instance, episode_step = env.create_instance(), 0
        for step in range(steps):
            if not episode_step:
                observation, info = instance.reset(seed=None if step else seed)
                state = get_state_index(observation)
                if has_masks:
                    legal_actions = np.flatnonzero(space.read_masks([info]))
                action = temporal.select_action(q, counters, parameters, state, legal_actions)
            observation, reward, terminated, truncated, info = instance.step(action + space.start)
            state = temporal.TERMINAL if terminated else get_state_index(observation)
            if has_masks:
                legal_actions = np.flatnonzero(space.read_masks([info]))
            action = temporal.update_values(
                q, visits, counters, parameters, float(reward), state, legal_actions
            )
            is_done = terminated or truncated or episode_step + 1 == step_limit
            episode_step = 0 if is_done else episode_step + 1
            if step % 16_384 == 0:
                progress.set_status(f"Learning: {step:,} of {steps:,} steps")
    return examples, q[: len(examples)], visits[: len(examples)]


def _create_key_function(env: Environment) -> Callable[[Any], Hashable]:
    """Return a function from one observation to a key that identifies its state."""
    space, decoder = env.prototype.observation_space, env.decoder
    all_edges = [
        env.bins[name].edges.tolist() if name in env.bins else None for name in env.feature_names
    ]

    def get_key(observation: Any) -> Hashable:
        row: Any
        if decoder is not None:
            row = to_feature_mapping(decoder(observation)).values()
        elif isinstance(observation, np.ndarray):
            row = observation.ravel().tolist()
        else:
            row = flatten_observations(space, [observation])[0].tolist()
        if env.bins:
            row = [
                value if edges is None else bisect_right(edges, value)
                for value, edges in zip(row, all_edges, strict=True)
            ]
        return tuple(row)

    return int if env.state_count and decoder is None else get_key
