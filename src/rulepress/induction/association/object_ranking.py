"""Learn an ordered list of conjunctions that selects one of each state's candidates.

The first rule that matches a candidate decides the state, and selects the first candidate that it
matches. Each rule is the most precise on the candidates that no earlier rule matches, so the list
orders candidates by their probability of being best. Maximizing the share of states with a best
choice instead solves fewer Sokoban levels, because its rules undo each other.
"""

from collections.abc import Callable

import numpy as np

from rulepress._utils.bitsets import count_set_bits, pack_bits, unpack_bits
from rulepress._utils.types import Array

type Body = tuple[int, ...]  # sorted indices of conditions

BEAM_WIDTH = 8
MAX_LENGTH = 6
MIN_SUPPORT_COUNT, MIN_SUPPORT = 3, 0.001  # the share is of all states
PRIOR_ERRORS, FALLBACK_PRIOR_ERRORS = 20, 10
PRIOR_ERROR_RATE = (
    0.015  # of the unmatched best candidates; added to each rule's errors, to favor support
)
MIN_SCORE = 0.25  # of a rule that is learned from all states
LENGTH_PENALTY = 0.002  # of precision
FAILURE_PENALTY = 20  # errors added for each failed episode that a rule caused


class ObjectRanker:
    def __init__(
        self, bitsets: Array, states: Array, is_best: Array, count_failures: Callable[[Body], int]
    ) -> None:
        """`bitsets` has a bit for each candidate, and `states` their state numbers, ascending."""
        self.bitsets, self.states, self.is_best = bitsets, states, is_best
        self.count_failures, self.state_count = count_failures, int(states[-1]) + 1
        self._best_bits = pack_bits(is_best)

    def fit_rules(self, max_rules: int) -> list[Body]:
        bodies, is_open = list[Body](), np.ones(len(self.states), np.bool_)
        min_count = max(MIN_SUPPORT_COUNT, int(MIN_SUPPORT * self.state_count))
        while len(bodies) < max_rules and (
            body := self._grow_body(is_open, min_count, PRIOR_ERRORS, MIN_SCORE)
        ):
            bodies.append(body)
            is_open[self.match_body(body)] = False
        # The last rules serve only the states that are still undecided.
        while len(bodies) < max_rules:
            is_open &= ~np.isin(self.states, self.states[~is_open])
            if not (body := self._grow_body(is_open, MIN_SUPPORT_COUNT, FALLBACK_PRIOR_ERRORS, 0)):
                break
            bodies.append(body)
            is_open[self.match_body(body)] = False
        return bodies

    def match_body(self, body: Body, mask: Array | None = None) -> Array:
        """Return the indices of the matching candidates, among those in the bitset `mask`."""
        bits = np.bitwise_and.reduce(self.bitsets[list(body)])
        return np.flatnonzero(unpack_bits(bits if mask is None else bits & mask, len(self.states)))

    def _count_extensions(self, mask: Array, *subsets: Array) -> list[Array]:
        """For each of `subsets`, count by condition its candidates that match and are in `mask`."""
        words = np.flatnonzero(mask)
        matches = self.bitsets[:, words] & mask[words]
        return [count_set_bits(matches & subset[words]) for subset in subsets]

    def _grow_body(
        self, is_open: Array, min_count: int, prior_errors: float, min_score: float
    ) -> Body:
        """Beam search for the highest smoothed precision. Return () if no body has `min_count`."""
        beam: dict[Body, Array] = {(): pack_bits(is_open)}
        prior_errors += PRIOR_ERROR_RATE * np.count_nonzero(is_open & self.is_best)
        results = []
        for length in range(1, MAX_LENGTH + 1):
            counts = [self._count_extensions(mask, mask, self._best_bits) for mask in beam.values()]
            matched, correct = np.swapaxes(counts, 0, 1)
            scores = np.where(correct < min_count, -1, correct / (matched + prior_errors))
            parents, beam = list(beam.items()), {}
            seen = {
                (count_set_bits(m), count_set_bits(m & self._best_bits))
                for _, m in parents
                if length > 1
            }
            for flat_index in np.argsort(-scores, axis=None, kind="stable").tolist():
                entry = parent, condition = divmod(flat_index, len(self.bitsets))
                if scores[entry] < 0 or len(beam) == BEAM_WIDTH:
                    break
                if (key := (matched[entry], correct[entry])) not in seen:
                    seen.add(key)
                    body = tuple(sorted((*parents[parent][0], condition)))
                    beam[body] = parents[parent][1] & self.bitsets[condition]
                    errors = prior_errors + FAILURE_PENALTY * self.count_failures(body)
                    results.append((key[1] / (key[0] + errors) - LENGTH_PENALTY * length, body))
            if not beam:
                break
        score, body = max(results, default=(0, ()))
        return body if score >= min_score else ()
