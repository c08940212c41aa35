"""Frequent conditions, for mining: equalities and, on request, thresholds and comparisons."""

from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from rulepress._utils import limits
from rulepress._utils.bitsets import (
    EQUAL,
    LESS_EQUAL,
    LESS_THAN,
    count_set_bits,
    count_words,
    make_bit_mask,
)
from rulepress._utils.exceptions import InputError
from rulepress._utils.jit import compile_kernel
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.induction.conditions.condition_set import (
    ConditionSet,
    create_tests,
    find_separable_gaps,
)
from rulepress.induction.conditions.terms import Terms

NOT_A_BOUND, UPPER_BOUND, LOWER_BOUND = range(3)
MAX_THRESHOLDS = 15  # of one term
MAX_PAIRS = 256


def create_frequent_conditions(terms: Terms, min_count: int, *, comparisons: bool) -> ConditionSet:
    """Return the equalities that hold in at least `min_count` rows.

    For a float, an equality decodes to an interval around the value. `comparisons` adds bounds,
    and compares pairs of terms. A term's bounds of one kind are adjacent, in ascending order.
    """
    parts, condition_count = [], 0
    for part in _generate_conditions(terms, min_count, comparisons):
        parts.append(part)
        _validate_size(condition_count := condition_count + len(part), terms.row_count)
    return ConditionSet(
        terms,
        np.concatenate([part.tests for part in parts]),
        np.concatenate([part.negated for part in parts]),
        np.concatenate([part.bitsets for part in parts]),
    )


def get_subject_ids(conditions: ConditionSet) -> Array:
    """Return an identifier of the term, or pair of terms, that each condition tests."""
    return conditions.tests["left"] * (len(conditions.terms) + 1) + conditions.tests["right"]


def get_bound_kinds(conditions: ConditionSet) -> Array:
    is_bound = (conditions.tests["kind"] != EQUAL) & (conditions.tests["right"] == 0)
    return np.where(is_bound, np.where(conditions.negated, LOWER_BOUND, UPPER_BOUND), NOT_A_BOUND)


def find_wider_bounds(conditions: ConditionSet) -> Array:
    """Return the index of the next wider bound for each bound, and -1 for other conditions."""
    subjects, kinds, indices = (
        get_subject_ids(conditions),
        get_bound_kinds(conditions),
        np.arange(len(conditions)),
    )
    step = np.where(kinds == UPPER_BOUND, 1, -1) * (kinds != NOT_A_BOUND)
    other = np.clip(indices + step, 0, len(indices) - 1)
    is_same_kind = (subjects[other] == subjects) & (kinds[other] == kinds)
    return np.where(is_same_kind & (other != indices), other, -1)


def _validate_size(condition_count: int, row_count: int) -> None:
    if (
        condition_count * row_count > limits.MAX_MINING_BITS
        or condition_count > limits.MAX_MINING_CONDITIONS
    ):
        raise InputError(
            f"too many frequent conditions to mine with; raise {format_parameter('min_support')}"
        )


def _generate_conditions(terms: Terms, min_count: int, comparisons: bool) -> Iterator[ConditionSet]:
    for term, codes in enumerate(terms.rows.codes):
        counts = np.bincount(codes, minlength=len(terms.levels[term]))
        yield _create_equalities(terms, term, np.flatnonzero(counts >= min_count))
        if terms.is_ordered[term] and comparisons:
            yield _create_bounds(terms, term, counts)
    if comparisons:
        yield _create_comparisons(terms, min_count)


@compile_kernel
def _set_row_bits(codes: Array, bitset_indices: Array, bitsets: Array) -> None:
    for row in range(len(codes)):
        bitsets[bitset_indices[codes[row]], row >> 6] |= make_bit_mask(row)


def _create_equalities(terms: Terms, term: int, codes: Array) -> ConditionSet:
    """Fill all bitsets in one pass over the rows. Infrequent codes share a discarded bitset."""
    _validate_size(len(codes), terms.row_count)
    bitset_indices = np.full(len(terms.levels[term]), len(codes))
    bitset_indices[codes] = np.arange(len(codes))
    bitsets = np.zeros((len(codes) + 1, count_words(terms.row_count)), np.int64)
    _set_row_bits(terms.rows.codes[term], bitset_indices, bitsets)
    tests = create_tests(term, None, EQUAL, terms.levels[term][codes])
    return ConditionSet(terms, tests, np.zeros(len(codes), np.bool_), bitsets[:-1])


def _create_bounds(terms: Terms, term: int, counts: Array) -> ConditionSet:
    levels = terms.levels[term]
    codes = np.flatnonzero(find_separable_gaps(terms, term, levels))
    if len(codes) > MAX_THRESHOLDS:
        quantiles = np.arange(1, MAX_THRESHOLDS + 1) / (MAX_THRESHOLDS + 1) * terms.row_count
        ranks = np.searchsorted(counts.cumsum()[codes], quantiles).clip(max=len(codes) - 1)
        codes = codes[np.unique(ranks)]
    # A bound that admits one value would duplicate an equality.
    upper, lower = codes[codes != 0], codes[codes != len(levels) - 2]
    tests = create_tests(term, None, LESS_EQUAL, levels[np.concatenate([upper, lower])])
    return ConditionSet.from_tests(terms, tests, np.arange(len(tests)) >= len(upper))


def _create_comparisons(terms: Terms, min_count: int) -> ConditionSet:
    comparable = [
        term
        for term in range(len(terms))
        if len(terms.levels[term]) > 2 and terms.allows_comparison[term]
    ]
    tests, negated = [create_tests(0, None, EQUAL, np.zeros(0))], []
    for left, right in islice(combinations(comparable, 2), MAX_PAIRS):
        if terms.is_ordered[left] != terms.is_ordered[right]:
            continue
        forms = []
        if terms.allows_equality[left] and terms.allows_equality[right]:
            forms += [(EQUAL, False), (EQUAL, True)]
        if terms.is_ordered[left]:
            forms += [(LESS_THAN, False), (LESS_EQUAL, True)]
        for kind, is_negated in forms:
            tests.append(create_tests(left, right, kind, np.zeros(1)))
            negated.append(is_negated)
    conditions = ConditionSet.from_tests(terms, np.concatenate(tests), np.array(negated, np.bool_))
    counts = count_set_bits(conditions.bitsets)
    return conditions.take((min_count <= counts) & (counts < terms.row_count))
