"""Score candidate terms by their best single split of each target."""

from collections.abc import Sequence

import numpy as np

from rulepress._utils.jit import compile_kernel
from rulepress._utils.types import Array
from rulepress.induction.features.targets import Target

SCREENING_BINS = 128


class SplitScreen:
    """Targets in flat arrays, with at most `max_rows` rows of each."""

    def __init__(
        self, targets: Sequence[Target], max_rows: int, bin_count: int = SCREENING_BINS
    ) -> None:
        # The sample is in random order, so that a prefix is a random subset.
        row_lists = [target.rows[:max_rows] for target in targets]
        self.rows, positions = np.unique(np.concatenate(row_lists), return_inverse=True)
        self.target_count = len(targets)
        self._positions = positions.astype(np.int32)
        self._starts = np.cumsum([0, *map(len, row_lists)])
        self._signed_weights = np.concatenate([t.signed_weights[:max_rows] for t in targets])
        self._histogram = np.empty((bin_count, 2))
        self._bins = np.empty(len(self.rows), np.int32)

    def score(self, values: Array) -> tuple[Array, Array]:
        """`values` is [candidate, row of `self.rows`]. Returns two arrays [candidate, target].

        The first is the share of the class variance that the best split explains, which detects
        weak signals. The second is the weight of the errors that remain after the best split.
        """
        scores, errors = np.empty((2, len(values), self.target_count))
        _score_candidates(
            np.ascontiguousarray(values, np.float64),
            self._positions,
            self._starts,
            self._signed_weights,
            self._bins,
            self._histogram,
            scores,
            errors,
        )
        return scores, errors


@compile_kernel
def _score_candidates(
    values: Array,
    positions: Array,
    starts: Array,
    signed_weights: Array,
    bins: Array,
    histogram: Array,
    scores: Array,
    errors: Array,
) -> None:
    for candidate in range(len(values)):
        column = values[candidate]
        low, high, is_integer = column[0], column[0], True
        for row in range(len(column)):
            low = min(low, column[row])
            high = max(high, column[row])
            is_integer &= column[row] == np.floor(column[row])
        span = high - low
        is_exact = is_integer and span < len(histogram)
        scale = 1.0 if is_exact else (len(histogram) - 1) / span
        if not 0 < span < 1e300:
            low, span, scale = 0.0, 0.0, 0.0
        bin_count = min(int(span * scale) + 2, len(histogram))
        for row in range(len(column)):
            scaled = (column[row] - low) * scale
            bins[row] = int(scaled) if 0 <= scaled < bin_count else 0  # NaN goes to bin 0
        for target in range(len(starts) - 1):
            for index in range(bin_count):
                histogram[index, 0] = histogram[index, 1] = 0.0
            total, total_weight = 0.0, 0.0
            for index in range(starts[target], starts[target + 1]):
                signed, code = signed_weights[index], bins[positions[index]]
                histogram[code, 0] += signed
                histogram[code, 1] += abs(signed)
                total += signed
                total_weight += abs(signed)
            baseline = total * total / total_weight
            best_variance, best_margin, below, below_weight = baseline, abs(total), 0.0, 0.0
            for index in range(bin_count):
                if histogram[index, 1] == 0:
                    continue
                below += histogram[index, 0]
                below_weight += histogram[index, 1]
                for is_equality in range(2 if is_exact else 1):
                    part = histogram[index, 0] if is_equality else below
                    weight = histogram[index, 1] if is_equality else below_weight
                    rest, rest_weight = total - part, total_weight - weight
                    if rest_weight > 1e-9 * total_weight:
                        variance = part * part / weight + rest * rest / rest_weight
                        best_variance = max(best_variance, variance)
                        best_margin = max(best_margin, abs(part) + abs(rest))
            scores[candidate, target] = (best_variance - baseline) / (
                total_weight - baseline + 1e-300
            )
            errors[candidate, target] = (total_weight - best_margin) / 2
