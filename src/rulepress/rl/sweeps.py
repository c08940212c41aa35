"""Value iteration on a log's transitions, in place, alternating the sweep direction."""

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.jit import compile_kernel
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array

MAX_SWEEPS = 100_000
CONVERGENCE_TOLERANCE = 1e-11  # relative to the largest value


@compile_kernel
def _run_sweep(
    rewards: Array,
    offsets: Array,
    weights: Array,
    next_ids: Array,
    values: Array,
    q: Array,
    reverse: bool,
) -> float:
    """Return the largest change. `values[0]` is the terminal value; a state's index is its id + 1."""
    state_count, action_count = rewards.shape
    change = 0.0
    for step in range(state_count):
        state, best = state_count - 1 - step if reverse else step, -np.inf
        for action in range(action_count):
            pair, value = state * action_count + action, rewards[state, action]
            for index in range(offsets[pair], offsets[pair + 1]):
                value += weights[index] * values[next_ids[index]]
            q[state, action] = value
            if value > best:  # false for the NaN of an untried action
                best = value
        if best > -np.inf:
            change = max(change, abs(best - values[state + 1]))
            values[state + 1] = best
    return change


def run_value_iteration(
    rewards: Array, offsets: Array, weights: Array, next_ids: Array
) -> tuple[Array, Array]:
    """Return Q and V. A pair's transitions start at `offsets[pair]`; `weights` are their
    probabilities times the discount."""
    values, q = np.zeros(len(rewards) + 1), np.empty_like(rewards)
    untried = np.isnan(rewards).all(axis=1)
    known, unknown = 1 + np.flatnonzero(~untried), 1 + np.flatnonzero(untried)
    for sweep in range(MAX_SWEEPS):
        change = _run_sweep(rewards, offsets, weights, next_ids, values, q, sweep % 2 == 1)
        if len(unknown):
            # Valuing these at 0 would attract the policy wherever rewards are negative.
            values[unknown] = values[known].min()
        if sweep and change <= CONVERGENCE_TOLERANCE * max(values.max(), -values.min()):
            return q, values
        progress.set_status(f"Value iteration: sweep {sweep + 1:,}")
    raise InputError(
        f"value iteration did not converge in {MAX_SWEEPS:,} sweeps; use a smaller "
        + format_parameter("discount")
    )
