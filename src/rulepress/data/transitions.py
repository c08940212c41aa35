"""Logged transitions, and their counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rulepress._utils import limits
from rulepress._utils.types import Array
from rulepress.data.actions import Action, encode_actions
from rulepress.data.columns import Column
from rulepress.data.features import States, normalize_label

# A transition is one integer: its state, its action, and 1 + its next state.
STATE_BITS, ACTION_BITS = 24, 14

# The meaning of a state that is reached but never acted in.
type SinkMeaning = Literal["unexplored", "terminal", "unknown"]


@dataclass(frozen=True, eq=False)
class TransitionBatch:
    """Consecutive rows of a log."""

    states: States
    actions: tuple[Action, ...]
    state: Array  # [step]
    action: Array
    reward: Array  # the return, if `next_state` is None
    next_state: Array | None  # -1 where it is terminal
    notes: tuple[str, ...]
    sinks: SinkMeaning = "unexplored"
    is_negated: bool = False  # the log holds costs
    weight: Array | None = None  # each row's count or probability; None is 1 for all


class TransitionCounts:
    """A log's distinct transitions, with the count and the reward sums of each.

    Memory grows with the distinct transitions, not with the steps. States and actions get ids in
    order of arrival.
    """

    def __init__(self, first: TransitionBatch, rest: Iterable[TransitionBatch] = ()) -> None:
        self.states, self.has_next_states = first.states, first.next_state is not None
        self.notes, self.sinks, self.is_negated = first.notes, first.sinks, first.is_negated
        self.state_ids = np.arange(len(first.states))  # [state]
        self._action_ids: dict[str, int] = {}
        self.keys = np.zeros(0, np.int64)
        self.counts, self.reward_sums, self.squared_reward_sums = np.zeros((3, 0))
        self._count_batch(first, self.state_ids)
        del first
        for batch in rest:
            self.add_batch(batch)

    def add_batch(self, batch: TransitionBatch) -> None:
        self._count_batch(batch, self._assign_state_ids(batch.states))

    def find_entered_states(self, states: States) -> Array:
        """For each of `states`, whether a nonterminal transition leads to it."""
        next_ids = self.next_state_ids
        return np.isin(self._find_state_ids(states) + 1, next_ids[next_ids > 0])

    def find_continuing_steps(self, batch: TransitionBatch) -> Array:
        """For each step of `batch`, whether its state and action have a nonterminal transition."""
        state_ids = self._find_state_ids(batch.states)[batch.state]
        action_ids = self._find_action_ids(batch.actions)
        pairs = state_ids << ACTION_BITS | action_ids[batch.action]  # negative if unknown
        return np.isin(pairs, self.keys[self.next_state_ids > 0] >> STATE_BITS)

    def _find_state_ids(self, states: States) -> Array:
        """Return -1 for a state that has no id."""
        merged, own_indices, indices = self._merge_states(states)
        state_ids = np.full(len(merged), -1)
        state_ids[own_indices] = self.state_ids
        return state_ids[indices]

    def _merge_states(self, states: States) -> tuple[States, Array, Array]:
        """Return the union, in which a category keeps the spelling that an earlier batch chose."""
        columns = states.to_columns()
        for index, (known, column) in enumerate(zip(self.states.features, columns, strict=False)):
            if known.categories and column.labels is not None:
                spellings = {normalize_label(label): label for label in known.categories}
                exact = set(known.categories)
                columns[index] = column.relabel(
                    [
                        t if t in exact else spellings.get(normalize_label(t), t)
                        for t in column.labels
                    ]
                )
        return self.states.union(columns)

    def _find_action_ids(self, actions: tuple[Action, ...]) -> Array:
        """Return -1 for an action that has no id in any spelling."""
        known = list(self._action_ids)
        codes = encode_actions(Column.from_texts("action", [*known, *map(str, actions)]))[1]
        action_ids = np.full(len(codes), -1)
        action_ids[codes[: len(known)]] = range(len(known))
        return action_ids[codes[len(known) :]]

    def _assign_state_ids(self, states: States) -> Array:
        self.states, old_indices, new_indices = self._merge_states(states)
        state_ids = np.full(len(self.states), -1)
        state_ids[old_indices] = self.state_ids
        state_ids[state_ids < 0] = np.arange(len(old_indices), len(state_ids))
        self.state_ids = state_ids
        return state_ids[new_indices]

    def _count_batch(self, batch: TransitionBatch, state_ids: Array) -> None:
        ids, action_ids = self._action_ids, self._find_action_ids(batch.actions)
        for index in np.flatnonzero(action_ids < 0):
            action_ids[index] = ids.setdefault(str(batch.actions[index]), len(ids))
        limits.require_at_most(len(self.states), limits.MAX_LOGGED_STATES, "states in a log")
        limits.require_at_most(len(ids), limits.MAX_ACTIONS, "actions")
        keys = (state_ids[batch.state] << ACTION_BITS | action_ids[batch.action]) << STATE_BITS
        if batch.next_state is not None:
            keys |= np.append(state_ids + 1, 0)[batch.next_state]
        keys, inverse = np.unique(keys, return_inverse=True)
        indices = np.searchsorted(self.keys, keys)
        is_known = self.keys.take(indices, mode="clip") == keys if len(self.keys) else indices > 0
        new_indices, known_indices = indices[~is_known], indices[is_known]
        limits.require_at_most(
            len(self.keys) + len(new_indices),
            limits.MAX_TRANSITIONS,
            "distinct transitions in a log",
        )

        def accumulate_sums(totals: Array, sums: Array) -> Array:
            totals[known_indices] += sums[is_known]
            return np.insert(totals, new_indices, sums[~is_known]) if len(new_indices) else totals

        weighted = batch.reward if batch.weight is None else batch.reward * batch.weight
        self.counts = accumulate_sums(self.counts, np.bincount(inverse, batch.weight))
        self.reward_sums = accumulate_sums(self.reward_sums, np.bincount(inverse, weighted))
        self.squared_reward_sums = accumulate_sums(
            self.squared_reward_sums, np.bincount(inverse, weighted * batch.reward)
        )
        if len(new_indices):
            self.keys = np.insert(self.keys, new_indices, keys[~is_known])

    def encode_actions(self) -> tuple[tuple[Action, ...], Array]:
        """Return the table's actions, and the index among them of each action id."""
        return encode_actions(Column.from_texts("action", list(self._action_ids)))

    @property
    def is_deterministic(self) -> bool:
        """Whether each state and action has one next state and one reward."""
        has_one_reward = np.allclose(
            self.squared_reward_sums * self.counts, self.reward_sums**2, 1e-9, 0
        )
        return has_one_reward and bool(np.diff(self.keys >> STATE_BITS).all())

    @property
    def pair_ids(self) -> Array:
        """[transition]: `state_id * action_count + action_id`, ascending."""
        pair_ids = self.keys >> (STATE_BITS + ACTION_BITS)
        pair_ids *= len(self._action_ids)
        pair_ids += (self.keys >> STATE_BITS) & ((1 << ACTION_BITS) - 1)
        return pair_ids

    @property
    def next_state_ids(self) -> Array:
        """[transition]: 1 + the next state's id, or 0 where it is terminal."""
        return self.keys.astype(np.uint32) & np.uint32((1 << STATE_BITS) - 1)
