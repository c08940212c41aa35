"""The kernels of compiled `predict`. `columns` is float64, of shape (columns, 64 * words).

Tests and literals are encoded as in `truth.py`. Indices are unsigned, which spares Numba the check
for negative ones.
"""

from typing import Any

import numpy as np

from rulepress._utils.bitsets import (
    EQUAL,
    LESS_EQUAL,
    LESS_THAN,
    add_where,
    compare_int16_word,
    compare_word,
    prefetch_byte,
)
from rulepress._utils.jit import compile_kernel
from rulepress._utils.types import Array

BLOCK_WORDS = 16
INT16_BOUND = 1 << 13  # the sum of a smaller value and an offset of twice this fits in int16
PREFETCH_BYTES = 2048
NO_OFFSET = -(1 << 15)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@compile_kernel
def gather_columns(matrix: Array, sources: Array, columns: Array) -> None:
    """Copy `matrix[:, sources[i]]` to `columns[i]`, in one sequential pass over the matrix."""
    row_bytes = matrix.shape[1] * matrix.itemsize
    # Of a wide row with few sources, most cache lines are never read.
    prefetched_bytes = row_bytes if row_bytes <= 64 * len(sources) else 0
    for row in range(len(matrix)):
        cells = matrix[row]
        for offset in range(0, prefetched_bytes, 64):
            prefetch_byte(cells, PREFETCH_BYTES + offset)
        for index in range(len(sources)):
            columns[index, row] = cells[sources[index]]


@compile_kernel
def convert_columns(columns: Array, bounds: Array, integers: Array, is_integer: Array) -> bool:
    """Return whether each column is below its bound in magnitude, or has the bound NaN.

    Each column that `is_integer` marks is copied to the int16 `integers`; the mark is cleared if
    a value is not an integer below INT16_BOUND in magnitude.
    """
    is_valid = True
    for index in range(len(bounds)):
        column, target, bound = columns[index], integers[index], bounds[index]
        if is_integer[index]:
            is_exact = True
            for row in range(len(column)):
                value = np.int32(column[row] if abs(column[row]) < INT16_BOUND else 0.0)
                is_exact &= value == column[row]
                target[row] = value
            is_integer[index] = is_exact
        if not is_integer[index] and not np.isnan(bound):
            for row in range(len(column)):
                is_valid &= abs(column[row]) < bound
    return is_valid


@compile_kernel
def find_branches(
    columns: Array,
    integers: Array,
    is_integer: Array,
    tests: Array,
    integer_offsets: Array,
    literals: Array,
    stops: Array,
    conjunction_count: int,
    truth: Array,
    branches: Array,
) -> None:
    """Store each state's first branch whose literals all hold, or the number of branches.

    Row `i` has `literals[stops[i - 1] : stops[i]]`. The first `conjunction_count` rows are numbered
    after the tests, and later rows may use them as literals; the others are the branches.
    `truth` is scratch space: a row for each
    literal, one for each bit of the result, and two for the matched and the undecided states. A test
    on integer columns reads `integers`, with `<=` in place of `<`, unless its entry in
    `integer_offsets` is NO_OFFSET.
    """
    branch_count, undecided, matched = len(stops) - conjunction_count, truth[-1], truth[-2]
    planes = truth[2 * (len(tests) + conjunction_count) : -2]
    for first_word in range(0, columns.shape[1] // 64, BLOCK_WORDS):
        word_count = min(BLOCK_WORDS, columns.shape[1] // 64 - first_word)
        start = 64 * first_word
        for index in range(len(tests)):
            test, row, negated_row = tests[index], truth[2 * index], truth[2 * index + 1]
            left, right, offset = columns[test["left"]], columns[test["right"]], test["offset"]
            int_left, int_right = integers[test["left"]], integers[test["right"]]
            int_offset = integer_offsets[index]
            use_integers = is_integer[test["left"]] and is_integer[test["right"]]
            # One loop for each kind: a test inside the loop would compute all three comparisons.
            if use_integers and int_offset != NO_OFFSET:
                if test["kind"] == EQUAL:
                    for word in range(word_count):
                        row[word] = compare_int16_word(
                            EQUAL, int_left, int_right, start + 64 * word, int_offset
                        )
                else:
                    for word in range(word_count):
                        row[word] = compare_int16_word(
                            LESS_EQUAL, int_left, int_right, start + 64 * word, int_offset
                        )
            elif test["kind"] == LESS_EQUAL:
                for word in range(word_count):
                    row[word] = compare_word(LESS_EQUAL, left, right, start + 64 * word, offset)
            elif test["kind"] == EQUAL:
                for word in range(word_count):
                    row[word] = compare_word(EQUAL, left, right, start + 64 * word, offset)
            else:
                for word in range(word_count):
                    row[word] = compare_word(LESS_THAN, left, right, start + 64 * word, offset)
            for word in range(BLOCK_WORDS):
                negated_row[word] = ~row[word]
        for word in range(BLOCK_WORDS):
            undecided[word] = -1
        for plane in range(len(planes)):
            for word in range(BLOCK_WORDS):
                planes[plane, word] = 0
        position = np.uint32(0)
        for conjunction in range(conjunction_count):
            result = 2 * (len(tests) + conjunction)
            for word in range(BLOCK_WORDS):
                matched[word] = -1
            for index in range(position, stops[conjunction]):
                row = truth[literals[index]]
                for word in range(BLOCK_WORDS):
                    matched[word] &= row[word]
            position = stops[conjunction]
            for word in range(BLOCK_WORDS):
                truth[result, word], truth[result + 1, word] = matched[word], ~matched[word]
        for branch in range(branch_count + 1):
            for word in range(BLOCK_WORDS):
                matched[word] = undecided[word]
            if branch < branch_count:
                for index in range(position, stops[conjunction_count + branch]):
                    row = truth[literals[index]]
                    for word in range(BLOCK_WORDS):
                        matched[word] &= row[word]
                position = stops[conjunction_count + branch]
            for word in range(BLOCK_WORDS):
                undecided[word] ^= matched[word]
            for plane in range(len(planes)):
                if branch >> plane & 1:
                    for word in range(BLOCK_WORDS):
                        planes[plane, word] |= matched[word]
        block = branches[64 * first_word : 64 * (first_word + word_count)]
        for state in range(len(block)):
            block[state] = 0
        for plane in range(len(planes)):
            increment: Any = np.int32(1 << plane)
            for word in range(word_count):
                add_where(block, 64 * word, planes[plane, word], increment)


@compile_kernel
def hash_keys(columns: Array, key_columns: Array, is_float: Array, hashes: Array) -> None:
    """Hash each state's key. A float feature is rounded to float32, so that an alias collides."""
    for row in range(len(hashes)):
        hashes[row] = 0
    for index in range(len(key_columns)):
        column, should_round = columns[key_columns[index]], is_float[index]
        for row in range(len(hashes)):
            value = np.float64(np.float32(column[row])) if should_round else column[row]
            bits = np.float64(value + 0.0).view(np.uint64) ^ hashes[row]
            hashes[row] = (bits ^ (bits >> np.uint64(32))) * _MULTIPLIER


@compile_kernel
def find_exceptions(
    columns: Array,
    key_columns: Array,
    is_float: Array,
    shift: Array,
    starts: Array,
    entries: Array,
    outcomes: Array,
    hashes: Array,
    result: Array,
) -> None:
    """Store each state's exception outcome, or -1.

    Bucket `i` has `entries[starts[i] : starts[i + 1]]`; an entry has a level and an alias a feature.
    """
    hash_keys(columns, key_columns, is_float, hashes)
    for row in range(len(hashes)):
        bucket, outcome = hashes[row] >> shift[0], -1
        for entry in range(starts[bucket], starts[bucket + np.uint64(1)]):
            is_match = True
            for index in range(len(key_columns)):
                value = columns[key_columns[index], row]
                is_match &= (value == entries[entry, index, 0]) | (
                    value == entries[entry, index, 1]
                )
            if is_match:
                outcome = outcomes[entry]
        result[row] = outcome
