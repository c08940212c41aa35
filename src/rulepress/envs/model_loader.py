"""Load the model in an environment's transition table `P`, if `step` agrees with it."""

from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.envs.model import MDPModel

START_SAMPLE_SIZE = 20_000
START_CHECK_SIZE = 2000
PROBE_STEPS = 300  # under a random policy, and again under a greedy one


def load_model(base_env: Any, state_count: int, action_count: int) -> MDPModel | None:
    if getattr(base_env, "fickle_passenger", False):  # Taxi's `P` omits this option
        return None
    step_classes = [cls for cls in type(base_env).__mro__ if "step" in vars(cls)]
    is_builtin = [cls.__module__.startswith("gymnasium.envs.") for cls in step_classes]
    if any(is_builtin) and not is_builtin[0]:  # a subclass overrides `step`, but inherits `P`
        return None
    starts = _get_start_probabilities(base_env, state_count)
    model = MDPModel.from_transitions(base_env.P, starts, action_count)
    policies: list[Array | None] = [None]
    if not is_builtin[0]:
        values = model.compute_optimal_values(0.99, PROBE_STEPS)
        policies.append(model.compute_action_values(values, 0.99).argmax(axis=1))
    return model if all(_probe_transitions(base_env, action_count, p) for p in policies) else None


def _probe_transitions(base_env: Any, action_count: int, policy: Array | None) -> bool:
    """Return whether each step under `policy`, or under random actions, is listed in `P`."""
    state, rng = base_env.reset(seed=0)[0], np.random.default_rng(0)
    for random_action in rng.integers(action_count, size=PROBE_STEPS).tolist():
        action = random_action if policy is None else int(policy[state])
        next_state, reward, terminated, truncated, _ = base_env.step(action)
        expected = [tuple(transition[1:]) for transition in base_env.P[state][action]]
        if truncated or (next_state, reward, terminated) not in expected:
            return False
        state = base_env.reset()[0] if terminated else next_state
    return True


def _get_start_probabilities(base_env: Any, state_count: int) -> Array:
    def count_starts(sample_size: int) -> Array:
        return np.bincount([base_env.reset()[0] for _ in range(sample_size)], minlength=state_count)

    base_env.reset(seed=0)
    declared = getattr(base_env, "initial_state_distrib", getattr(base_env, "isd", None))
    if declared is not None:
        probabilities = np.asarray(declared, np.float64).reshape(state_count)
        if base_env.reset.__module__.startswith("gymnasium."):
            return probabilities
        expected = probabilities * START_CHECK_SIZE
        deviation = np.abs(count_starts(START_CHECK_SIZE) - expected)
        if (deviation <= 6 * np.sqrt(expected) + 3 * (expected > 0)).all():
            return probabilities
    counts = count_starts(START_SAMPLE_SIZE)
    if np.count_nonzero(counts) > 1:
        progress.warn(f"The start distribution is estimated from {START_SAMPLE_SIZE:,} resets.")
    return counts / START_SAMPLE_SIZE
