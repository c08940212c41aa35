"""The size of conditions in symbols, and the preferences between conditions of equal size."""

from collections import Counter

import numpy as np

from rulepress._utils.bitsets import EQUAL, LESS_EQUAL
from rulepress._utils.types import Array
from rulepress.induction.conditions.condition_set import count_test_symbols
from rulepress.induction.conditions.decoding import Test
from rulepress.induction.conditions.terms import Terms
from rulepress.induction.decision_list.encoding import CONJUNCTION

# In symbols.
INEQUATION_PENALTY = 1 / 32
COMPARISON_PENALTY = 1 / 16
OFFSET_PENALTY = 1 / 4
DEFINITION_PENALTY = 1  # shared by the uses of a conjunction


def compute_test_sizes(terms: Terms, tests: Array, uses: Counter[Test]) -> tuple[Array, Array]:
    """Return each test's symbols, and those that it saves after another test of its group.

    A group has the same terms and kind. Its bounds print as `1 < x <= 4`, and its inequations as
    `x not in {1, 3}`. A conjunction counts as its name, and so does a term that `uses` has twice.
    """
    sizes, discounts = np.ones(len(tests), np.int64), np.zeros(len(tests), np.int64)
    is_simple = tests["kind"] != CONJUNCTION
    simple = tests[is_simple]
    term = simple["left"] - 1
    term_uses = np.zeros(len(terms) + 1, np.int64)
    for (left, _, kind, _), use_count in uses.items():
        term_uses[left * (kind != CONJUNCTION)] += use_count
    term_sizes = np.where(term_uses[1:] > 1, 1, terms.symbol_counts)
    # Equalities of a category merge across rules later, so its inequations get no advantage here.
    can_merge = (simple["right"] == 0) & ~terms.is_boolean[term] & terms.is_ordered[term]
    can_merge &= (simple["kind"] == EQUAL) | (
        terms.allows_comparison[term] & (term_sizes[term] == 1)
    )
    sizes[is_simple] = count_test_symbols(terms, simple, term_sizes)
    discounts[is_simple] = can_merge * term_sizes[term]
    return sizes, discounts


def compute_penalties(tests: Array, uses: Counter[Test]) -> Array:
    """Return [negated, test]: prefer a threshold to an inequation, a constant to a term, and so on."""
    has_offset = np.abs(tests["offset"]) > 0.5
    penalties = (COMPARISON_PENALTY + OFFSET_PENALTY * has_offset) * (tests["right"] > 0)
    is_conjunction = tests["kind"] == CONJUNCTION
    penalties[is_conjunction] = [
        DEFINITION_PENALTY / uses[test] for test in tests[is_conjunction].tolist()
    ]
    return np.stack([penalties, penalties + INEQUATION_PENALTY * (tests["kind"] == EQUAL)])


def describe_groups(tests: Array, discounts: Array) -> Array:
    """Return `SearchSpace.groups` for `tests`, in which the members of a group are adjacent."""
    keys = np.column_stack([tests["left"], tests["right"], tests["kind"]])
    is_start = np.diff(keys, axis=0, prepend=-1).any(axis=1)
    borders, group = np.append(np.flatnonzero(is_start), len(tests)), np.cumsum(is_start) - 1
    is_bound = tests["kind"] == LESS_EQUAL
    return np.column_stack([borders[group], borders[group + 1], discounts, is_bound])
