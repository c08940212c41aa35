"""The published clustering as a compiled triple loop: farthest-first, with value-first distance."""

import numba
import numpy as np

WILDCARD = -1


@numba.njit
def find_nearest_centroid(patterns, pattern_values, count, item, value):
    best, chosen = (np.inf, 0, 0), 0
    for centroid in range(count):
        mismatches = wildcards = 0
        for position in range(len(item)):
            if patterns[centroid, position] == WILDCARD:
                wildcards += 1
            elif patterns[centroid, position] != item[position]:
                mismatches += 1
        distance = ((pattern_values[centroid] - value) ** 2, mismatches, wildcards)
        if distance < best:
            best, chosen = distance, centroid
    return best, chosen


@numba.njit
def cluster_items(items, values, k, iterations):
    patterns, pattern_values = items[:k].copy(), values[:k].copy()
    for count in range(1, k):
        farthest, chosen = (-1.0, 0, 0), 0
        for i in range(len(items)):
            distance, _ = find_nearest_centroid(
                patterns, pattern_values, count, items[i], values[i]
            )
            if distance > farthest:
                farthest, chosen = distance, i
        patterns[count], pattern_values[count] = items[chosen], values[chosen]
    for _ in range(iterations):
        joins, sums, counts = patterns.copy(), np.zeros(k), np.zeros(k)
        for i in range(len(items)):
            _, centroid = find_nearest_centroid(patterns, pattern_values, k, items[i], values[i])
            for position in range(items.shape[1]):
                if counts[centroid] == 0:
                    joins[centroid, position] = items[i, position]
                elif joins[centroid, position] != items[i, position]:
                    joins[centroid, position] = WILDCARD
            sums[centroid] += values[i]
            counts[centroid] += 1
        for centroid in range(k):
            if counts[centroid] == 0:
                i = (7919 * centroid + 104_729 * int(counts.max())) % len(items)
                joins[centroid], sums[centroid], counts[centroid] = items[i], values[i], 1
        patterns, pattern_values = joins, sums / counts
    return patterns, pattern_values
