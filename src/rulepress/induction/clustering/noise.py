"""Estimate the difference below which two noisy values count as equal."""

import numpy as np

from rulepress._utils.types import Array

SAMPLE_SIZE = 256
MAX_LEVELS = 24


def estimate_value_tolerance(values: Array) -> float:
    """Learned values cluster around a few levels. The tolerance follows from the deviation from them."""
    sample = np.sort(values[:: 1 + len(values) // (64 * SAMPLE_SIZE)])
    rounding_error = 1e-9 * float(
        np.median(np.abs(sample)) + np.spacing(np.abs(sample).max()) * 1e3
    )
    if np.count_nonzero(np.diff(sample) > rounding_error) <= len(sample) // 2 or len(sample) < 8:
        return rounding_error
    sample = sample[
        np.linspace(0, len(sample) - 1, min(SAMPLE_SIZE, len(sample))).round().astype(int)
    ]
    groups = _cluster_values(sample - np.median(sample))
    if len(groups) == 1:
        return float(np.ptp(sample)) / 64
    deviation = np.sqrt(
        sum(group.var() * len(group) for group in groups) / (len(sample) - len(groups))
    )
    gap = np.median(np.diff([group.mean() for group in groups]))
    return float(max(min(6 * deviation, 0.6 * gap), rounding_error))


def _cluster_values(sample: Array) -> list[Array]:
    """Cluster sorted values by exact one-dimensional k-means, with k from an information criterion."""
    count = len(sample)
    sums, squares = (np.concatenate([[0], np.cumsum(powers)]) for powers in (sample, sample**2))
    sizes = np.arange(count + 1) - np.arange(count + 1)[:, None]  # [start, stop]
    squared_errors = squares - squares[:, None] - (sums - sums[:, None]) ** 2 / np.maximum(sizes, 1)
    squared_errors[sizes <= 0] = np.inf
    min_errors, starts, options = squared_errors[0], list[Array](), []
    for levels in range(1, min(MAX_LEVELS, count // 4) + 1):
        boundaries = [count]
        for start in reversed(starts):
            boundaries.append(start[boundaries[-1]])
        groups = np.split(sample, boundaries[:0:-1])
        means, fractions = np.array([(group.mean(), len(group) / count) for group in groups]).T
        variance = max(min_errors[count], squares[count] * 1e-14) / (count - levels)
        densities = (
            np.exp(-0.5 * (sample[:, None] - means) ** 2 / variance) @ fractions / np.sqrt(variance)
        )
        options.append((levels * np.log(count) / 2 - np.log(densities + 1e-300).sum(), groups))
        extended = min_errors[:, None] + squared_errors
        starts.append(extended.argmin(axis=0))
        min_errors = extended.min(axis=0)
    return min(options, key=lambda option: option[0])[1]
