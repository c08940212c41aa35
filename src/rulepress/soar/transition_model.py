"""A tabular model of observed transitions, with directed exploration and value iteration."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rulepress._utils.types import Array

TERMINAL = -1  # the successor of a transition that ends the episode
MAX_SWEEPS = 5000
TIE_TOLERANCE = 1e-11  # relative to the largest absolute reward

type ActionFilter = Callable[[int], Iterable[int]]  # from a state to the actions to consider


@dataclass(slots=True)
class TransitionTotals:
    count: int = 0
    reward: float = 0.0
    duration: float = 0.0  # in steps


class TransitionModel:
    """States are numbered in the order of their first visit. Each has its own action count."""

    def __init__(self) -> None:
        self.indices: dict[Hashable, int] = {}
        self.transitions: list[list[dict[int, TransitionTotals]]] = []  # [state][action][successor]
        self.visits: list[list[int]] = []  # [state][action]
        self.is_deterministic = True
        self._plan: dict[int, int] = {}  # the action for each state on the path to a target

    def __len__(self) -> int:
        return len(self.visits)

    def add_state(self, key: Hashable, action_count: int) -> int:
        """Return the index of the state `key`, adding the state if it is new."""
        state = self.indices.setdefault(key, len(self))
        if state == len(self):
            self.transitions.append([{} for _ in range(action_count)])
            self.visits.append([0] * action_count)
        return state

    def add_transition(
        self,
        state: int,
        action: int,
        successor: int,
        new: TransitionTotals,
        *,
        may_reward_vary: bool = False,
    ) -> None:
        """With `may_reward_vary`, a different reward does not make the model stochastic."""
        outcomes = self.transitions[state][action]
        totals = outcomes.setdefault(successor, TransitionTotals())
        difference = totals.reward * new.count - new.reward * totals.count
        is_reward_random = not may_reward_vary and abs(difference) > 1e-9 * abs(totals.reward)
        if len(outcomes) > 1 or is_reward_random:
            self.is_deterministic = False
        totals.count += new.count
        totals.reward += new.reward
        totals.duration += new.duration
        self.visits[state][action] += new.count

    def iter_transitions(self) -> Iterator[tuple[int, int, int, TransitionTotals]]:
        for state, actions in enumerate(self.transitions):
            for action, outcomes in enumerate(actions):
                for successor, totals in outcomes.items():
                    yield state, action, successor, totals

    def plan_exploration(
        self, state: int, min_visits: int, get_actions: ActionFilter
    ) -> int | None:
        """Return the first action toward the nearest pair with fewer than `min_visits`, or None."""
        if state in self._plan:
            return self._plan.pop(state)
        self._plan = {}
        parents: dict[int, tuple[int, int] | None] = {state: None, TERMINAL: None}
        queue = deque([state])
        while queue:
            current = queue.popleft()
            actions, visits = list(get_actions(current)), self.visits[current]
            if actions and visits[next_action := min(actions, key=visits.__getitem__)] < min_visits:
                while (parent := parents[current]) is not None:
                    current, next_action = parent
                    self._plan[current] = next_action
                return self._plan.pop(state, next_action)
            for action in actions:
                for successor in self.transitions[current][action].keys() - parents.keys():
                    parents[successor] = current, action
                    queue.append(successor)
        return None

    def clear_plan(self) -> None:
        self._plan = {}

    def find_reachable_states(self, starts: Iterable[int], get_actions: ActionFilter) -> set[int]:
        """The result includes TERMINAL if an episode can end."""
        return _find_closure(starts, lambda state: self._get_successors(state, get_actions))

    def find_terminating_states(self, get_actions: ActionFilter) -> set[int]:
        predecessors = defaultdict(list)
        for state in range(len(self)):
            for successor in self._get_successors(state, get_actions):
                predecessors[successor].append(state)
        return _find_closure([TERMINAL], predecessors.__getitem__) - {TERMINAL}

    def _get_successors(self, state: int, get_actions: ActionFilter) -> list[int]:
        actions = () if state == TERMINAL else get_actions(state)
        return [successor for action in actions for successor in self.transitions[state][action]]

    def compute_regrets(self, discount: float, step_cost: float = 0) -> list[Array]:
        """Return each action's regret by state, or NaN if it is untried.

        A state with no tried action has the lowest possible value. `step_cost` is relative to the
        largest absolute reward, and `discount` must be below 1.
        """
        offsets = np.cumsum([0, *map(len, self.visits)])
        visits = np.array([count for counts in self.visits for count in counts], np.float64)
        rows = [
            (offsets[state] + action, successor, t.count, t.reward / t.count, t.duration / t.count)
            for state, action, successor, t in self.iter_transitions()
        ]
        table = np.array(rows, np.float64).reshape(-1, 5).T
        (pairs, successors), (counts, rewards, durations) = table[:2].astype(np.intp), table[2:]
        rewards = rewards / (np.abs(rewards).max(initial=0) or 1) - step_cost * durations
        probabilities = counts / visits[pairs]
        immediate = np.where(
            visits, np.bincount(pairs, probabilities * rewards, len(visits)), np.nan
        )
        factors, lowest = (
            probabilities * discount**durations,
            rewards.min(initial=0) / (1 - discount),
        )
        values = np.append(np.full(len(self), lowest), 0.0)  # the last is that of TERMINAL
        q = immediate
        for _ in range(MAX_SWEEPS if len(self) else 0):
            q = immediate + np.bincount(pairs, factors * values[successors], len(visits))
            previous, values = values, values.copy()
            values[:-1] = np.fmax(np.fmax.reduceat(q, offsets[:-1]), lowest)
            if np.abs(values - previous).max() < TIE_TOLERANCE / 100:
                break
        regrets = np.repeat(values[:-1], np.diff(offsets)) - q
        regrets[regrets < TIE_TOLERANCE] = 0
        return [regrets[start:end] for start, end in pairwise(offsets)]


def _find_closure(starts: Iterable[int], get_neighbors: Callable[[int], Sequence[int]]) -> set[int]:
    visited = set(stack := list(starts))
    while stack:
        neighbors = set(get_neighbors(stack.pop())) - visited
        visited |= neighbors
        stack += neighbors
    return visited
