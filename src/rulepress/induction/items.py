"""Items: vectors with a value, which the two pattern methods compress.

An item is a state of a value table, or a state and action of a Q-table. A *pattern* is a sorted
tuple of (position, other, code): the position holds `code` if `other` is CONSTANT, and otherwise
equals position `other`. Positions that it omits are wildcards.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.numbers import to_python_number

type Pattern = tuple[tuple[int, int, int], ...]
CONSTANT = -1
FREQUENCY_SAMPLE_SIZE = 50_000
SIGNIFICANCE_LEVEL = 0.05  # the probability of any spurious variable in a whole result


class ValuedPattern(NamedTuple):
    pattern: Pattern
    value: float
    item_count: int


@dataclass(frozen=True, eq=False)
class Items:
    codes: Array  # [position, item]; equal codes are equal constants, across positions too
    code_count: int
    values: Array
    weights: Array
    use_variables: bool

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> Self:
        codes = np.ascontiguousarray(self.codes[:, rows])
        return replace(self, codes=codes, values=self.values[rows], weights=self.weights[rows])

    def get_full_pattern(self, item: int) -> Pattern:
        return tuple(
            (index, CONSTANT, code) for index, code in enumerate(self.codes[:, item].tolist())
        )

    @cached_property
    def frequencies(self) -> Array:
        """[position, code]: the relative frequency, in a sample."""
        sample = self.codes
        if len(self) > FREQUENCY_SAMPLE_SIZE:  # random, as a stride can skip whole actions
            sample = sample[
                :, np.random.default_rng(0).integers(len(self), size=FREQUENCY_SAMPLE_SIZE)
            ]
        counts = np.array(
            [np.bincount(row, minlength=self.code_count) for row in sample], np.float32
        )
        return counts / sample.shape[1]

    def estimate_probability(self, position: int, other: int, code: int) -> float:
        """Return the probability of a condition, assuming independent positions."""
        if other == CONSTANT:
            return float(self.frequencies[position, code])
        return float(self.frequencies[position] @ self.frequencies[other])

    def join_items(self, rows: Array, pattern_count: int) -> Pattern:
        """Return the most specific pattern that matches the items `rows`."""
        codes = self.codes[:, rows]
        is_constant = (codes == codes[:, :1]).all(axis=1)
        pattern = [
            (index, CONSTANT, int(codes[index, 0]))
            for index in np.flatnonzero(is_constant).tolist()
        ]
        if self.use_variables:
            pattern += self.find_variables(
                codes, np.flatnonzero(~is_constant).tolist(), pattern_count
            )
        return tuple(sorted(pattern))

    def find_variables(
        self, codes: Array, varying: list[int], pattern_count: int
    ) -> list[tuple[int, int, int]]:
        """Return the significant equalities among the `varying` positions.

        The Bonferroni correction counts every pair of positions in `pattern_count` patterns.
        """
        test_count, count = pattern_count * len(varying) * (len(varying) - 1) / 2, codes.shape[1]
        return [
            (position, first, 0)
            for first, *others in find_equal_indices(codes, varying)
            for position in others
            if count >= 3
            and test_count * self.estimate_probability(position, first, 0) ** count
            <= SIGNIFICANCE_LEVEL
        ]

    def find_comparable_pairs(self) -> Array:
        """Return the pairs of positions that could share a variable."""
        seen = self.frequencies > 0
        common = seen.astype(np.float32) @ seen.T
        pairs = [
            (b, a)
            for a, b in combinations(range(len(seen)), 2)
            if common[a, b] > 1 and self.use_variables
        ]
        return np.array(pairs, np.int64).reshape(-1, 2)


def find_equal_indices(codes: Array, positions: list[int]) -> list[list[int]]:
    """Return the groups of `positions` that are equal to each other in every item."""
    groups = [positions]
    for part in (codes[:, :16], codes):  # a few items separate most positions
        by_values: dict[tuple[int, bytes], list[int]] = {}
        for group_index, group in enumerate(groups):
            for position in group:
                by_values.setdefault((group_index, part[position].tobytes()), []).append(position)
        groups = [group for group in by_values.values() if len(group) > 1]
    return groups


def round_value(value: float, error: float) -> int | float:
    """Round `value` to the digits that are significant given `error`; at most 12."""
    digits = (
        12 if error <= 0 or value == 0 else int(np.clip(np.log10(abs(value) / error) + 4, 3, 12))
    )
    return to_python_number(float(f"{value:.{digits}g}"))
