"""Equal-width bins over continuous features. The outermost bins are unbounded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array
from rulepress.data.numbers import parse_number, to_python_number
from rulepress.envs.spaces import Axis

MAX_INFERRED_COUNT = 200  # of bins that are assumed to span the observation space
UNBOUNDED = 1e30  # some spaces give the largest float32 for infinity


@dataclass(frozen=True)
class Bins:
    size: int
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.size}:{to_python_number(self.low)}:{to_python_number(self.high)}"

    @cached_property
    def edges(self) -> Array:
        """The lower edge of each bin except the first."""
        return self._compute_points(np.arange(1, self.size))

    @cached_property
    def centers(self) -> Array:
        return self._compute_points(np.arange(self.size) + 0.5)

    def _compute_points(self, steps: Array) -> Array:
        span = self.high - self.low
        return np.array(
            [_round_to_scale(self.low + step * span / self.size, span) for step in steps]
        )

    def find_indices(self, values: Array) -> Array:
        return np.searchsorted(self.edges, values, "right")

    @classmethod
    def from_centers(cls, centers: Array, axis: Axis) -> Bins | None:
        """Infer the bins from a sorted subset of their centers; None if the spacing is uneven."""
        if -UNBOUNDED < axis.low < axis.high < UNBOUNDED:
            fractions = (centers - axis.low) / (axis.high - axis.low)
            for size in (
                range(2, MAX_INFERRED_COUNT) if 0 < fractions[0] <= fractions[-1] < 1 else ()
            ):
                if np.abs(fractions * size % 1 - 0.5).max() < 1e-4:
                    return cls(size, axis.low, axis.high)
        span = centers[-1] - centers[0]
        gap_count = round(span / np.diff(centers).min()) if span else 0
        width = span / gap_count if gap_count else 1.0
        steps = (centers - centers[0]) / width
        if gap_count >= limits.MAX_BINS or np.abs(steps - np.rint(steps)).max() > 1e-3:
            return None
        bounds = (
            _round_to_scale(bound, span + width)
            for bound in (centers[0] - width / 2, centers[-1] + width / 2)
        )
        return cls(gap_count + 1, *bounds)


def _round_to_scale(number: float, scale: float) -> float:
    """Round to about seven digits of `scale`, the precision of a float32 observation."""
    return round(float(number), 7 - math.ceil(math.log10(scale))) + 0.0


def parse_bins(specification: Any, axes: Sequence[Axis]) -> dict[str, Bins]:
    """Parse one count, or a count or `count:low:high` for each continuous feature."""
    axes = [axis for axis in axes if not axis.is_integer]
    parts: Any = (
        specification.split(",")
        if isinstance(specification, str)
        else specification
        if np.iterable(specification)
        else [specification]
    )
    parts = list(parts) * (len(axes) if len(parts) == 1 else 1)
    if not axes:
        raise InputError(
            f"{format_parameter('bins')} is for continuous observations, and these are not"
        )
    if len(parts) != len(axes):
        names = format_list(axis.name for axis in axes)
        raise InputError(
            f"{format_parameter('bins')} has {len(parts)} parts, but must have one, or one each for {names}"
        )
    return {axis.name: _parse_axis_bins(part, axis) for part, axis in zip(parts, axes, strict=True)}


def _parse_axis_bins(part: Any, axis: Axis) -> Bins:
    texts = part.split(":") if isinstance(part, str) else np.atleast_1d(part).astype(str).tolist()
    numbers = [number for number in map(parse_number, texts) if number is not None]
    if len(numbers) != len(texts) or len(numbers) not in (1, 3) or numbers[0] % 1 != 0:
        raise InputError(
            f"{format_parameter('bins')} has {quote_value(part)}, which is neither a count nor count:low:high"
        )
    size, low, high = (*numbers, axis.low, axis.high)[:3]
    if not 1 <= size <= limits.MAX_BINS:
        raise InputError(
            f"{format_parameter('bins')} has {size:g} bins, but must have from 1 to {limits.MAX_BINS:,}"
        )
    if not -UNBOUNDED < low < high < UNBOUNDED:
        raise InputError(
            f"{quote_value(axis.name)} ranges from {low:g} to {high:g}; "
            f"give {format_parameter('bins')} a finite, increasing "
            "range for it, as count:low:high"
        )
    return Bins(int(size), low, high)
