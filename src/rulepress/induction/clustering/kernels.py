"""Kernels that assign each item to its nearest centroid.

Items are packed into words, several positions to a word, so that one XOR compares them all. A
distance is a float and an integer. The float is the value error; the integer holds the mismatch
count, the wildcard count and the centroid's index, so one comparison orders by all three.
"""

from typing import NamedTuple

import numpy as np

from rulepress._utils.bitsets import popcount
from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array

BLOCK_SIZE = 512  # items that stay in the cache while every centroid is tried
WILDCARD_SHIFT, MISMATCH_SHIFT = 32, 48
MEMBER_SAMPLE_SIZE = 16


class PackedItems(NamedTuple):
    words: Array  # [word, item]
    codes: Array  # [position, item]
    values: Array
    weights: Array
    low_bits: int  # every bit of each lane but its highest
    high_bits: int
    tolerance: float
    value_first: bool


class Centroids(NamedTuple):
    words: Array  # [centroid, word]: its constants
    masks: Array  # [centroid, word]: the lanes that hold a constant
    equal_positions: Array  # [centroid, position]: the position that it must equal, or -1
    wildcards: Array
    values: Array


class ClusterTotals(NamedTuple):
    """One chunk's contribution to each centroid's join."""

    all_ones: Array  # [centroid, word]: the bits set in all members
    any_ones: Array  # [centroid, word]: those set in some
    sums: Array  # [centroid]: weighted value, and weight
    counts: Array
    members: Array  # [centroid]: its first few items


@compile_kernel
def pack_words(codes: Array, lane_width: int, start: int, stop: int, words: Array) -> None:
    lane_count = 64 // lane_width
    for position in range(len(codes)):
        word, row = words[position // lane_count, start:stop], codes[position, start:stop]
        shift = lane_width * (position % lane_count)
        for i in range(len(row)):
            word[i] |= int64(row[i]) << shift


@compile_subroutine
def _update_distances(
    items: PackedItems,
    centroids: Centroids,
    centroid: int,
    start: int,
    errors: Array,
    ranks: Array,
    scratch: Array,
) -> None:
    """Lower the distances of a block of items to those from `centroid`, where it is nearer."""
    count, low, high = len(errors), items.low_bits, items.high_bits
    for i in range(count):
        scratch[i] = 0
    for word in range(len(items.words)):
        packed, constants, mask = (
            items.words[word, start:],
            centroids.words[centroid, word],
            centroids.masks[centroid, word],
        )
        for i in range(count):
            different = (packed[i] ^ constants) & mask
            scratch[i] += popcount((((different & low) + low) | different) & high)
    for position in range(len(items.codes)):
        if centroids.equal_positions[centroid, position] >= 0:
            column, other = (
                items.codes[position, start:],
                items.codes[centroids.equal_positions[centroid, position], start:],
            )
            for i in range(count):
                scratch[i] += column[i] != other[i]
    values, value = items.values[start:], centroids.values[centroid]
    base = (centroids.wildcards[centroid] << WILDCARD_SHIFT) | centroid
    tolerance, value_first = items.tolerance, items.value_first
    for i in range(count):
        error = abs(values[i] - value)
        error = error if error > tolerance else 0.0
        rank = (scratch[i] << MISMATCH_SHIFT) | base
        pattern_distance, old_pattern_distance = rank >> WILDCARD_SHIFT, ranks[i] >> WILDCARD_SHIFT
        by_value = (error < errors[i]) | (
            (error == errors[i]) & (pattern_distance < old_pattern_distance)
        )
        by_pattern = (pattern_distance < old_pattern_distance) | (
            (pattern_distance == old_pattern_distance) & (error < errors[i])
        )
        nearer = by_value if value_first else by_pattern
        errors[i] = error if nearer else errors[i]
        ranks[i] = rank if nearer else ranks[i]


@compile_kernel
def find_farthest_item(
    items: PackedItems,
    centroids: Centroids,
    newest: int,
    start: int,
    stop: int,
    tie_seed: int,
    errors: Array,
    ranks: Array,
    scratch: Array,
) -> tuple[float, float, int, int]:
    """Update the distances with the centroid `newest`, and find the item that is now farthest.

    Returns its two distance components in order of precedence, a tie-breaker, and its index.
    """
    best = (-1.0, -1.0, 0, 0)
    for block in range(start, stop, BLOCK_SIZE):
        end = min(block + BLOCK_SIZE, stop)
        _update_distances(
            items, centroids, newest, block, errors[block:end], ranks[block:end], scratch
        )
        for item in range(block, end):
            mismatches = float(ranks[item] >> MISMATCH_SHIFT)
            first, second = (
                (errors[item], mismatches) if items.value_first else (mismatches, errors[item])
            )
            tie_breaker = ((item + tie_seed) * 0x2545F491 & 0x7FFFFFFF) * (
                (item ^ tie_seed) | 1
            ) & 0x7FFFFFFF
            wins_tie = (first == best[0]) & (
                (second > best[1]) | ((second == best[1]) & (tie_breaker > best[2]))
            )
            if (first > best[0]) | wins_tie:
                best = (first, second, tie_breaker, item)
    return best


@compile_kernel
def assign_items(
    items: PackedItems,
    centroids: Centroids,
    start: int,
    stop: int,
    nearest: Array,
    totals: ClusterTotals,
    errors: Array,
    ranks: Array,
    scratch: Array,
) -> int:
    """Assign each item to its nearest centroid, and return the number that changed cluster."""
    moved_count = 0
    for block in range(start, stop, BLOCK_SIZE):
        count = min(BLOCK_SIZE, stop - block)
        for i in range(count):
            errors[i], ranks[i] = np.inf, 1 << 62
        for centroid in range(len(centroids.values)):
            _update_distances(
                items, centroids, centroid, block, errors[:count], ranks[:count], scratch
            )
        for i in range(count):
            item, centroid = block + i, ranks[i] & 0xFFFFFFFF
            moved_count += nearest[item] != centroid
            nearest[item] = centroid
            for word in range(len(items.words)):
                totals.all_ones[centroid, word] &= items.words[word, item]
                totals.any_ones[centroid, word] |= items.words[word, item]
            totals.sums[centroid, 0] += items.weights[item] * items.values[item]
            totals.sums[centroid, 1] += items.weights[item]
            if totals.counts[centroid] < MEMBER_SAMPLE_SIZE:
                totals.members[centroid, totals.counts[centroid]] = item
            totals.counts[centroid] += 1
    return moved_count
