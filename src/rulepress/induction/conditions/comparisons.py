"""The pairs of terms that conditions may compare."""

import numpy as np

from rulepress._utils.types import Array
from rulepress.induction.conditions.terms import Terms

MAX_SPAN_RATIO = 4
MIN_OVERLAP = 0.5  # of the smaller range
MAX_PAIRS = 1024
SCREENING_SAMPLE_SIZE = 512


def have_like_ranges(first: Array, second: Array) -> Array:
    """Whether two ranges mostly overlap. The first axis of each holds its minimum and maximum."""
    spans = first[-1] - first[0], second[-1] - second[0]
    narrow, wide = np.minimum(*spans), np.maximum(*spans)
    overlap = np.minimum(first[-1], second[-1]) - np.maximum(first[0], second[0])
    return (wide <= MAX_SPAN_RATIO * narrow) & (overlap >= MIN_OVERLAP * narrow)


def have_like_categories(first: Array, second: Array) -> bool:
    shared_count = len(np.intersect1d(first, second))
    return shared_count >= max(2, MIN_OVERLAP * min(len(first), len(second)))


def select_comparable_pairs(terms: Terms, targets: Array | None = None) -> Array:
    """Return rows of two term indices. Both terms are of the same kind, with like values.

    Beyond `MAX_PAIRS`, those are kept whose comparison best predicts `targets`, [target, row].
    """
    level_counts = np.array(list(map(len, terms.levels)))
    ranges = np.array([(levels.min(), levels.max()) for levels in terms.levels]).T
    kinds = terms.is_ordered + 2 * terms.is_integer + 4 * terms.is_flag
    indices = np.flatnonzero(terms.allows_comparison & (level_counts > 1))
    left, right = (indices[side] for side in np.triu_indices(len(indices), 1))
    with np.errstate(over="ignore"):
        is_like = have_like_ranges(ranges[:, left], ranges[:, right]) | ~terms.is_ordered[left]
    pairs = np.column_stack([left, right])[is_like & (kinds[left] == kinds[right])]
    if len(pairs) > MAX_PAIRS and targets is not None:
        pairs = pairs[np.sort(np.argsort(-_score_pairs(terms, pairs, targets))[:MAX_PAIRS])]
    pairs = pairs[:MAX_PAIRS]
    return pairs[
        [
            terms.is_ordered[first]
            or have_like_categories(terms.levels[first], terms.levels[second])
            for first, second in pairs.tolist()
        ]
    ]


def _score_pairs(terms: Terms, pairs: Array, targets: Array) -> Array:
    """Return the variance of `targets` that `<` or `==` explains for each pair, on a sample."""
    rows = slice(0, terms.row_count, 1 + terms.row_count // SCREENING_SAMPLE_SIZE)
    columns, sample = terms.columns[1:, rows].copy(), targets[:, rows].T.astype(np.float32)
    sample -= sample.mean(axis=0)
    scores = []
    for batch in np.array_split(pairs, 1 + len(pairs) // 4096):
        left, right = columns[batch[:, 0]], columns[batch[:, 1]]
        holds = np.stack([left < right, left == right]).astype(np.float32)
        counts = holds.sum(axis=2)
        explained = np.square(holds @ sample).sum(axis=2) / (1 + counts * (len(sample) - counts))
        scores.append(explained.max(axis=0))
    return np.concatenate(scores)
