"""The dimensions of a numeric action: continuous, multi-discrete or multi-binary."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array


class Output(NamedTuple):
    """One dimension of an action. Its value is clipped to the bounds, and an integer is rounded."""

    name: str
    low: float = -math.inf
    high: float = math.inf
    is_integer: bool = False


def create_output_names(count: int) -> list[str]:
    return ["u"] if count == 1 else [f"u{index}" for index in range(count)]


def get_bounds(outputs: Sequence[Output]) -> tuple[Array, Array]:
    low, high = np.array([(output.low, output.high) for output in outputs], np.float64).T.copy()
    return low, high


def match_outputs(outputs: Sequence[Output], expected: Sequence[Output]) -> list[int] | None:
    """Return the index in `outputs` of each expected one: by name, or else in order, or None."""
    names, others = ([output.name.casefold() for output in side] for side in (outputs, expected))
    if len(names) != len(others):
        return None
    if sorted(names) == sorted(set(others)):
        return [names.index(name) for name in others]
    is_reordered = any(a != b and a in others for a, b in zip(names, others, strict=True))
    return None if is_reordered else list(range(len(names)))
