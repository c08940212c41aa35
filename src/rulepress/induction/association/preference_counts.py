"""Count the preferences that rules assert in each state, to score adding or removing a rule.

The kernel resolves preferences for one state at a time, as the `preference` selector does for
columns.
"""

from typing import NamedTuple

import numpy as np

from rulepress._utils.bitsets import clear_lowest_bit, find_lowest_bit, pack_bits
from rulepress._utils.jit import compile_kernel, compile_subroutine
from rulepress._utils.types import Array

BEST, WORST, DOMINATED = range(3)
CORRECT, WRONG, PARTIAL_CREDIT = range(3)


class Assertion(NamedTuple):
    """A rule's preference for one action, in some states."""

    states: Array  # a bitset
    kind: int
    action: int


@compile_subroutine
def _resolve_preferences(counts: Array, legal: Array, acceptable: Array) -> tuple[int, int, float]:
    """Return the number of remaining candidates, the last of them, and their acceptable fraction."""
    best_rank = candidate_count = acceptable_count = 0
    chosen = -1
    for action in range(len(legal)):
        if legal[action] and not counts[action, DOMINATED]:
            rank = 1 + 2 * (counts[action, BEST] > 0) + (counts[action, WORST] == 0)
            if rank > best_rank:
                best_rank, candidate_count, acceptable_count = rank, 0, 0
            if rank == best_rank:
                candidate_count, acceptable_count, chosen = (
                    candidate_count + 1,
                    acceptable_count + acceptable[action],
                    action,
                )
    return candidate_count, chosen, acceptable_count / max(candidate_count, 1)


@compile_kernel
def _update_counts(
    counts: Array, legal: Array, acceptable: Array, chosen: Array, fractions: Array,
    states: Array, kind: int, action: int, change: int, totals: Array,
) -> None:  # fmt: skip
    for word in range(len(states)):
        members = states[word]
        while members:
            state = word * 64 + find_lowest_bit(members)
            members = clear_lowest_bit(members)
            counts[state, action, kind] += change
            candidate_count, last, fraction = _resolve_preferences(
                counts[state], legal[state], acceptable[state]
            )
            for sign in (-1, 1):
                if sign > 0:
                    chosen[state], fractions[state] = last if candidate_count == 1 else -1, fraction
                if chosen[state] < 0:
                    totals[PARTIAL_CREDIT] += sign * fractions[state]
                else:
                    totals[CORRECT if fractions[state] else WRONG] += sign


class PreferenceCounts:
    def __init__(self, acceptable: Array, legal: Array | None) -> None:
        self.acceptable = np.ascontiguousarray(acceptable)
        self.legal = np.ones_like(self.acceptable) if legal is None else np.ascontiguousarray(legal)
        self.counts = np.zeros((*acceptable.shape, 3), np.int16)
        self.choices, self.fractions = (
            np.full(len(acceptable), -1, np.int32),
            np.zeros(len(acceptable)),
        )
        self.add_rule([Assertion(pack_bits(np.ones(len(acceptable), np.bool_)), BEST, 0)], 0)

    def add_rule(self, rule: list[Assertion], change: int) -> Array:
        """Add a rule (`change` = 1) or remove it (-1).

        Returns the change in the counts of correct and wrong states, and in the partial credit: the
        sum over undecided states of the acceptable fraction of their candidates.
        """
        totals = np.zeros(3)
        for assertion in rule:
            _update_counts(
                self.counts,
                self.legal,
                self.acceptable,
                self.choices,
                self.fractions,
                *assertion,
                change,
                totals,
            )
        return totals

    def find_wrong_states(self) -> Array:
        return (self.choices >= 0) & (self.fractions == 0)
