"""The transitions of a finite MDP, and exact computations on them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array

OCCUPANCY_BLOCK = 16  # steps that are summed at once
MAX_SWEEPS = 200_000
CONVERGENCE_TOLERANCE = 1e-14  # relative to the largest value


@dataclass(frozen=True, eq=False)
class MDPModel:
    """Transitions are sorted by pair, where a pair is `state * action_count + action`."""

    start_probabilities: Array  # [state]
    action_count: int
    pair: Array  # [transition]
    probability: Array
    reward: Array
    next_state: Array  # `len(self)` is the terminal state

    def __len__(self) -> int:
        return len(self.start_probabilities)

    @classmethod
    def from_transitions(
        cls, transitions: Mapping[int, Any], start_probabilities: Array, action_count: int
    ) -> Self:
        """Read `P[state][action]`: lists of (probability, next state, reward, terminated)."""
        count = len(start_probabilities)
        rows = [
            (state * action_count + action, probability, reward, count if terminated else target)
            for state in range(count)
            for action in range(action_count)
            for probability, target, reward, terminated in transitions[state][action]
            if probability > 0
        ]
        pair, probability, reward, target = np.array(rows, np.float64).T.copy()
        pair, target = pair.astype(np.int64), target.astype(np.int64)
        return cls(start_probabilities, action_count, pair, probability, reward, target)

    def apply_policy(self, actions: Array) -> MDPModel:
        """Return the Markov chain: the model whose only action in each state is `actions[state]`."""
        state, action = np.divmod(self.pair, self.action_count)
        selected = actions[state] == action
        columns = (state, self.probability, self.reward, self.next_state)
        return MDPModel(self.start_probabilities, 1, *(column[selected] for column in columns))

    def compute_action_values(self, values: Array, discount: float) -> Array:
        """Return the Bellman backup of `values`, with shape [state, action]."""
        terms = self.probability * (self.reward + discount * np.append(values, 0)[self.next_state])
        return np.bincount(self.pair, terms, len(self) * self.action_count).reshape(len(self), -1)

    def compute_optimal_values(
        self, discount: float, horizon: int | None = None, allowed: Array | None = None
    ) -> Array:
        """Run value iteration for `horizon` steps, or until convergence."""
        values = np.zeros(len(self))
        # The values of unreachable states may diverge.
        checked = self.find_reachable_states() if horizon is None else slice(None)
        penalty = 0 if allowed is None else np.where(allowed, 0, -np.inf)
        for sweep in range(MAX_SWEEPS if horizon is None else horizon):
            q, previous = self.compute_action_values(values, discount) + penalty, values
            values = np.maximum.reduce(q.T.copy())  # NumPy is slow along a short last axis
            change = np.abs(values - previous)[checked].max()
            if change <= CONVERGENCE_TOLERANCE * np.abs(values[checked]).max():
                return values
            if sweep % 1024 == 1023:
                progress.set_status(f"Value iteration: sweep {sweep + 1:,}")
        if horizon is None:
            raise InputError(
                f"value iteration did not converge in {MAX_SWEEPS:,} sweeps with "
                f"{format_parameter('discount', discount)}; use a smaller discount"
            )
        return values

    def compute_termination_probabilities(self, horizon: int) -> Array:
        """For a chain, return each state's probability of terminating within `horizon` steps."""
        indicator = replace(self, reward=1.0 * (self.next_state == len(self)))
        return indicator.compute_optimal_values(1, horizon)

    def compute_occupancy(self, discount: float | Array, horizon: int) -> Array:
        """For a chain, return the expected discounted visits to each state, for each `discount`."""
        distribution, discounts = self.start_probabilities, np.asarray(discount)[..., None]
        total = np.zeros((*np.shape(discount), len(self)))
        for start in range(0, horizon, OCCUPANCY_BLOCK):
            block = np.empty((min(OCCUPANCY_BLOCK, horizon - start), len(self)))
            for step in range(len(block)):
                block[step], flows = distribution, self.probability * distribution[self.pair]
                distribution = np.bincount(self.next_state, flows, len(self) + 1)[:-1]
            weights = discounts ** np.arange(start, start + len(block), dtype=np.float64)
            total += weights @ block
            if distribution.sum() * weights[..., -1].max() < 1e-12:
                break
        return total

    def find_reachable_states(self) -> Array:
        """Return a mask of the states in which an agent may have to act."""
        starts = np.flatnonzero(self.start_probabilities)
        return self._search_graph(starts, self.pair // self.action_count, self.next_state)

    def find_nonterminating_states(self) -> Array:
        """For a chain, return a mask of the states from which an episode may never terminate."""
        can_terminate = self._search_graph(np.array([len(self)]), self.next_state, self.pair)
        return self._search_graph(np.flatnonzero(~can_terminate), self.next_state, self.pair)

    def _search_graph(self, roots: Array, sources: Array, targets: Array) -> Array:
        """Return a mask of the non-terminal states that the edges connect `roots` to."""
        # Importing scipy.sparse.csgraph takes longer than solving a typical model.
        order = np.argsort(sources, kind="stable")
        offsets = np.searchsorted(sources[order], np.arange(len(self) + 2)).tolist()
        neighbors, stack = targets[order].tolist(), roots.tolist()
        reached = np.isin(np.arange(len(self) + 1), roots).tolist()
        while stack:
            state = stack.pop()
            for neighbor in neighbors[offsets[state] : offsets[state + 1]]:
                if not reached[neighbor]:
                    reached[neighbor] = True
                    stack.append(neighbor)
        return np.array(reached[:-1])
