"""The terms and consequents that a search may use, encoded for the growth kernel."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.regret_list import kernels
from rulepress.induction.regret_list.model import (
    Condition,
    Consequent,
    ListRule,
    Term,
    TermKind,
    UseCounts,
    count_list_symbols,
)
from rulepress.induction.regret_list.sample import Sample

MAX_BEAM_WIDTH = 4
DEFAULT_MAX_CONDITIONS = 8
_OPERATOR_MASKS = {
    TermKind.CONTINUOUS: 0b0011,
    TermKind.INTEGER: 0b1111,
    TermKind.CATEGORY: 0b1100,
    TermKind.FLAG: 0b0100,
    TermKind.BOOLEAN: 0b0100,
}


@dataclass(frozen=True)
class SizeLimits:
    max_rules: float = inf
    max_symbols: float = inf
    max_conditions: int = DEFAULT_MAX_CONDITIONS

    @property
    def bounds_list(self) -> bool:
        return min(self.max_rules, self.max_symbols) < inf

    def admits(self, sample: Sample, rules: Sequence[ListRule]) -> bool:
        return len(rules) <= self.max_rules and self.count_free_symbols(sample, rules) >= 0

    def count_free_symbols(self, sample: Sample, rules: Sequence[ListRule]) -> float:
        """Return `max_symbols` minus the size of `rules` with their knowledge and the legality."""
        if self.max_symbols == inf:
            return inf
        terms = frozenset(condition.term for rule in rules for condition in rule.all_conditions)
        return self.max_symbols - count_list_symbols(rules) - sample.count_shared_symbols(terms)


class SearchSpace:
    """Immutable, so that searches on several threads can share it."""

    def __init__(
        self,
        sample: Sample,
        terms: Iterable[Term],
        consequents: Iterable[Consequent],
        limits: SizeLimits,
    ) -> None:
        self.sample, self.limits = sample, limits
        self.terms = [
            term
            for term in dict.fromkeys(terms)
            if len(sample.get_encoding(term).levels) > 1
            # A definition that fits in no list would displace the terms that do.
            and limits.admits(sample, [ListRule((Condition(term, "==", 0),), 0), ListRule((), 0)])
        ]
        self.consequents = [
            consequent
            for consequent in dict.fromkeys(consequents)
            if isinstance(consequent, int) or len(consequent) <= limits.max_conditions
        ]
        outcomes = list(map(sample.get_outcome, self.consequents))
        self.consequent_indices = {key: index for index, key in enumerate(self.consequents)}
        # [consequent, state], and a last row for the states that no rule decides.
        self.costs = np.stack([*(outcome.costs for outcome in outcomes), sample.fallback_costs])
        self.applicable = np.stack([outcome.applicable for outcome in outcomes])
        self.codes = np.empty((len(sample), len(self.terms)), np.uint16)
        self.term_table = np.empty((len(self.terms), 5), np.int64)
        self.level_count = 0
        for index, term in enumerate(self.terms):
            levels, self.codes[:, index], is_exact = sample.get_encoding(term)
            zero_ends = np.searchsorted(levels, 0) - 1, np.searchsorted(levels, 0, "right") - 1
            self.term_table[index] = (
                self.level_count,
                len(levels),
                _OPERATOR_MASKS[term.kind if is_exact else TermKind.CONTINUOUS],
                *(zero_ends if term.has_both_signs else (-1, -1)),
            )
            self.level_count += len(levels)
        self._term_indices = {term: index for index, term in enumerate(self.terms)}
        self._unused_sizes = np.array([_get_sizes(t, 0) for t in self.terms]).reshape(-1, 2, 4)

    def create_buffers(self) -> kernels.GrowthBuffers:
        shape, max_length = (2, MAX_BEAM_WIDTH), self.limits.max_conditions
        return kernels.GrowthBuffers(
            np.empty((*shape, len(self.sample) + 1), np.int32),
            np.empty(shape, np.int64),
            np.empty((*shape, max_length, 3), np.int64),
            np.empty(shape),
            np.zeros((MAX_BEAM_WIDTH, kernels.CANDIDATE_WIDTH)),
            np.empty(2 * self.level_count),
            np.empty((max_length, 3), np.int64),
        )

    def get_condition_sizes(self, use_counts: UseCounts) -> Array:
        """[term, is the constant 0, operator]: the size that one more condition adds."""
        sizes = self._unused_sizes.copy()
        for term, use_count in use_counts.items():
            if term in self._term_indices:
                sizes[self._term_indices[term]] = _get_sizes(term, use_count)
        return sizes

    def decode_condition(self, term_index: int, operator_index: int, code: int) -> Condition:
        term, operator = self.terms[term_index], kernels.OPERATORS[operator_index]
        if operator in ("<=", ">"):
            if code == self.term_table[term_index, kernels.LAST_NONPOSITIVE]:
                return Condition(term, operator, 0)
            if code == self.term_table[term_index, kernels.LAST_NEGATIVE]:
                return Condition(term, "<" if operator == "<=" else ">=", 0)
        return Condition(term, operator, float(self.sample.get_encoding(term).levels[code]))


def _get_sizes(term: Term, use_count: int) -> list[list[float]]:
    return [
        [sizes[name] for name in kernels.OPERATORS] for sizes in term.condition_sizes[use_count]
    ]
