"""The ConditionSet: candidate conditions, with their bitsets and symbol counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rulepress._utils.bitsets import EQUAL, pack_bits
from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression, count_symbols
from rulepress.induction.conditions.decoding import ConditionDecoder
from rulepress.induction.conditions.terms import Terms
from rulepress.rules.truth import TEST, evaluate_tests


@dataclass(frozen=True, eq=False)
class ConditionSet:
    """Each condition is a test record over `terms.columns`, or the negation of one.

    `candidates.create_candidate_conditions` builds the set for a greedy or local search, and
    `frequent.create_frequent_conditions` the set for mining.
    """

    terms: Terms
    tests: Array  # [condition]: TEST records
    negated: Array  # [condition]
    bitsets: Array  # [condition]: the rows in which it holds

    @classmethod
    def from_tests(cls, terms: Terms, tests: Array, negated: Array | None = None) -> Self:
        bitsets = evaluate_tests(terms.columns, tests)
        if negated is None:
            negated = np.zeros(len(tests), np.bool_)
        bitsets[negated] ^= -1
        bitsets[:, -1] &= pack_bits(np.ones((terms.row_count - 1) % 64 + 1, np.bool_))[0]
        return cls(terms, tests, negated, bitsets)

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def row_count(self) -> int:
        return self.terms.row_count

    def take(self, indices: Array | list[int]) -> Self:
        tests, negated, bitsets = self.tests[indices], self.negated[indices], self.bitsets[indices]
        return replace(self, tests=tests, negated=negated, bitsets=bitsets)

    @cached_property
    def expressions(self) -> list[Expression]:
        decode = ConditionDecoder(self.terms).decode_test
        return list(map(decode, self.tests.tolist(), self.negated.tolist(), strict=True))

    @cached_property
    def symbol_counts(self) -> Array:
        terms, left = self.terms, self.tests["left"] - 1
        counts = count_test_symbols(terms, self.tests, terms.symbol_counts)
        is_interval = (self.tests["kind"] == EQUAL) & ~terms.allows_equality[left]
        counts[is_interval] = list(map(count_symbols, self.take(is_interval).expressions))
        return counts


def count_test_symbols(terms: Terms, tests: Array, term_sizes: Array) -> Array:
    """Return each test's symbols. A float offset is counted even if it decodes to 0."""
    left, right = tests["left"] - 1, tests["right"] - 1
    # Between integers, the offsets -0.5 and 0.5 decode to `<` and `<=`.
    is_integer = terms.is_integer[left] & terms.is_integer[right]
    has_offset = np.abs(tests["offset"]) > 0.5 * is_integer
    right_side = np.where(right < 0, ~terms.is_boolean[left], term_sizes[right] + has_offset)
    return term_sizes[left] + right_side


def create_tests(left: int, right: int | None, kind: int, offsets: Array) -> Array:
    """Return tests of the term `left` against each offset, plus the term `right` if given."""
    tests = np.empty(len(offsets), TEST)
    tests["left"], tests["right"] = left + 1, 0 if right is None else right + 1
    tests["kind"], tests["offset"] = kind, offsets
    return tests


def find_separable_gaps(terms: Terms, term: int, values: Array) -> Array:
    """Return a mask of the gaps between the sorted `values` that are not rounding errors."""
    if terms.is_integer[term] or not terms.is_derived[term]:
        return np.ones(len(values) - 1, np.bool_)
    return np.diff(values) > 1e-12 * np.abs(values).max()
