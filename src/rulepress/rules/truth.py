"""Kernels that evaluate tests on states, and find the first rule that matches.

A *test* is a record of `TEST`: it compares `columns[left]` with `columns[right] + offset`, in the
way that `kind` says; the list learner uses LESS_EQUAL and EQUAL, as false and true.
Column 0 is all zeros, so `right == 0` compares a feature with a constant. A
*literal* is `2 * test`, or `2 * test + 1` for its negation. `columns` is float64 of shape
(features + 1, states), padded with zeros to whole words.
"""

import numpy as np

from rulepress._utils.bitsets import (
    EQUAL,
    LESS_EQUAL,
    LESS_THAN,
    clear_lowest_bit,
    compare_word,
    find_lowest_bit,
)
from rulepress._utils.jit import compile_kernel
from rulepress._utils.types import Array

TEST = np.dtype([("left", "i8"), ("right", "i8"), ("kind", "i8"), ("offset", "f8")])


@compile_kernel
def _fill_truth(columns: Array, tests: Array, first: int, truth: Array) -> None:
    # Blocks of states stay in the cache while every test reads them.
    for block in range(0, truth.shape[1], 16):
        words = range(block, min(block + 16, truth.shape[1]))
        for index in range(truth.shape[0]):
            test, row = tests[index], truth[index]
            left, right, offset = columns[test["left"]], columns[test["right"]], test["offset"]
            if test["kind"] == LESS_EQUAL:
                for word in words:
                    row[word] = compare_word(LESS_EQUAL, left, right, 64 * (first + word), offset)
            elif test["kind"] == EQUAL:
                for word in words:
                    row[word] = compare_word(EQUAL, left, right, 64 * (first + word), offset)
            else:
                for word in words:
                    row[word] = compare_word(LESS_THAN, left, right, 64 * (first + word), offset)


def evaluate_tests(columns: Array, tests: Array, start: int = 0, stop: int | None = None) -> Array:
    """Return each test's bitset over states `start:stop`. Bits past the last state are arbitrary."""
    truth = np.empty((len(tests), columns[0, start:stop].size // 64), np.int64)
    _fill_truth(columns, tests, start // 64, truth)
    return truth


@compile_kernel
def _fill_rule_indices(
    truth: Array,
    literals: Array,
    lengths: Array,
    actions: Array,
    applicable: Array,
    rule_indices: Array,
) -> None:
    for word in range(truth.shape[1]):
        undecided = -1
        for rule in range(len(lengths)):
            matched = undecided & applicable[actions[rule], word]
            for literal in literals[rule, : lengths[rule]]:
                matched &= truth[literal >> 1, word] ^ -(literal & 1)
                if not matched:
                    break
            undecided ^= matched
            while matched:
                rule_indices[word * 64 + find_lowest_bit(matched)] = rule
                matched = clear_lowest_bit(matched)
            if not undecided:
                break


def find_matching_rules(
    truth: Array, literals: Array, lengths: Array, actions: Array, applicable: Array
) -> Array:
    """Return each state's first matching, applicable rule, or the number of rules."""
    rule_indices = np.full(truth.shape[1] * 64, len(lengths), np.int32)
    _fill_rule_indices(truth, literals, lengths, actions, applicable, rule_indices)
    return rule_indices
