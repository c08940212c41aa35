"""Candidate conditions for a search that can negate them: thresholds, equalities, comparisons."""

import numpy as np

from rulepress._utils.bitsets import EQUAL, LESS_EQUAL, pack_bits
from rulepress._utils.types import Array
from rulepress.induction.conditions.comparisons import select_comparable_pairs
from rulepress.induction.conditions.condition_set import (
    ConditionSet,
    create_tests,
    find_separable_gaps,
)
from rulepress.induction.conditions.terms import Terms
from rulepress.rules.truth import TEST

MAX_CONSTANT_TESTS = 4096
MAX_PAIR_TESTS = 3072
OFFSET_SAMPLE_SIZE = 1024


def create_candidate_conditions(
    terms: Terms,
    *,
    comparisons: bool = True,
    targets: Array | None = None,
    required_tests: Array | None = None,
    focus_columns: Array | None = None,
    offset_columns: Array | None = None,
) -> ConditionSet:
    """Return conditions that split the rows in distinct ways, thinned to the limits above.

    The set always has `required_tests`, and the tests that separate the rows in `focus_columns`
    from adjacent values. The offsets of comparisons are the differences in `offset_columns`; by
    default, in a sample of the rows. Both have the layout of `terms.columns`. If there are too many
    pairs of terms, they are screened against `targets`, a [target, row] mask.
    """
    columns = terms.columns[:, : terms.row_count]
    if offset_columns is None:
        offset_columns = columns[:, :: 1 + terms.row_count // OFFSET_SAMPLE_SIZE]
    constant_tests, focus_tests = [], []
    for term in range(len(terms)):
        values = np.sort(terms.levels[term][np.flatnonzero(np.bincount(terms.rows.codes[term]))])
        constant_tests.append(_create_constant_tests(terms, term, values))
        if focus_columns is not None:
            centers = focus_columns[term + 1, : max(1, MAX_CONSTANT_TESTS // (4 * len(columns)))]
            focus_tests.append(_select_adjacent_tests(constant_tests[-1], values, centers))
    pairs = select_comparable_pairs(terms, targets) if comparisons else np.zeros((0, 2), np.int64)
    new_tests = np.concatenate(
        [
            _thin_tests(constant_tests, MAX_CONSTANT_TESTS),
            *focus_tests,
            _create_plain_comparisons(terms, pairs),
            _thin_tests(_create_offset_comparisons(terms, pairs, offset_columns), MAX_PAIR_TESTS),
        ]
    )
    tests = new_tests if required_tests is None else np.concatenate([new_tests, required_tests])
    conditions = ConditionSet.from_tests(terms, tests)

    kept = _find_distinct_splits(conditions.bitsets[: len(new_tests)], terms.row_count)
    present = set(tests[kept].tolist())
    for index, test in enumerate(tests[len(new_tests) :].tolist(), len(new_tests)):
        if test not in present:
            present.add(test)
            kept.append(index)
    return conditions.take(kept)


def _find_split_points(values: Array) -> Array:
    """Return a point in each gap. It avoids the middle, where an unseen grid point would lie."""
    points = values[:-1] * 0.5107 + values[1:] * 0.4893
    return np.where((values[:-1] <= points) & (points < values[1:]), points, values[:-1])


def _create_constant_tests(terms: Terms, term: int, values: Array) -> Array:
    if not terms.is_ordered[term]:
        return create_tests(term, None, EQUAL, values)
    thresholds = _find_split_points(values)[find_separable_gaps(terms, term, values)]
    constants = values[1:-1] if terms.allows_equality[term] else values[:0]
    return np.concatenate(
        [
            create_tests(term, None, LESS_EQUAL, thresholds),
            create_tests(term, None, EQUAL, constants),
        ]
    )


def _select_adjacent_tests(tests: Array, values: Array, centers: Array) -> Array:
    """Of one term's tests, return those at or next to the values `centers`."""
    ranks = np.searchsorted(values, tests["offset"], "right") - 1
    center_ranks = np.searchsorted(values, centers)
    is_below = np.isin(ranks + 1, center_ranks) & (tests["kind"] == LESS_EQUAL)
    return tests[np.isin(ranks, center_ranks) | is_below]


def _create_plain_comparisons(terms: Terms, pairs: Array) -> Array:
    """Return `a <= b` for each pair of numbers, `a < b` for integers, and `a == b` unless floats."""
    left = pairs[:, 0]
    tests = np.zeros((3, len(pairs)), TEST)
    tests["left"], tests["right"] = pairs.T + 1
    tests["kind"] = [[LESS_EQUAL], [LESS_EQUAL], [EQUAL]]
    tests["offset"][0], tests["offset"][1] = 0.5 * terms.is_integer[left], -0.5
    is_ordered, is_integer = terms.is_ordered[left], terms.is_integer[left]
    return tests[np.stack([is_ordered, is_ordered & is_integer, is_integer])]


def _create_offset_comparisons(terms: Terms, pairs: Array, sample: Array) -> list[Array]:
    """Return the comparisons with an offset, as one group for each pair of numbers."""
    groups = []
    for left, right in pairs[(terms.is_ordered & ~terms.is_flag)[pairs[:, 0]]].tolist():
        values = sample[[left + 1, right + 1]]
        with np.errstate(over="ignore", invalid="ignore"):
            differences = np.unique(values[0] - values[1])
            if terms.is_integer[left] and terms.is_integer[right]:
                offsets, constants = differences[:-1] + 0.5, differences[1:-1]
            else:
                # Differences on a decimal grid repeat only up to float32 rounding.
                is_separable = np.diff(differences) > 5e-7 * np.abs(values).max()
                spans_zero = (differences[:-1] <= 0) & (differences[1:] > 0)
                offsets = np.where(spans_zero, 0, _find_split_points(differences))[is_separable]
                constants = differences[:0]
        bounds = create_tests(left, right, LESS_EQUAL, offsets[np.isfinite(offsets)])
        groups.append(np.concatenate([bounds, create_tests(left, right, EQUAL, constants)]))
    return groups


def _thin_tests(groups: list[Array], max_count: int) -> Array:
    """Return about `max_count` tests: all of each small group, evenly spaced ones of the others."""
    sizes = sorted(len(group) for group in groups)
    remaining = quota = max_count
    for index, size in enumerate(sizes):
        quota = max(2, remaining // (len(sizes) - index))
        if size > quota:
            break
        remaining -= size
    samples = [
        group[((np.arange(quota) + 0.5) * len(group) / quota).astype(int)]
        if len(group) > quota
        else group
        for group in groups
    ]
    return np.concatenate([np.zeros(0, TEST), *samples])


def _find_distinct_splits(bitsets: Array, row_count: int) -> list[int]:
    """Return the index of the first bitset of each nontrivial partition of the rows."""
    all_rows = pack_bits(np.ones(row_count, np.bool_))
    normalized = ((bitsets ^ -(bitsets[:, :1] & 1)) & all_rows).view(np.uint32)
    multipliers = np.random.default_rng(0).integers(1, 1 << 63, normalized.shape[1], np.uint64)
    hashes = normalized @ multipliers
    first = np.unique(hashes, return_index=True)[1]
    return np.sort(first[hashes[first] != 0]).tolist()
