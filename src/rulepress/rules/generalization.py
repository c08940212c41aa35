"""How much of a table's value a list keeps in states that it was not fitted to."""

from dataclasses import dataclass
from typing import NamedTuple


class CurvePoint(NamedTuple):
    symbols: int
    value_share: float


@dataclass(frozen=True)
class Generalization:
    """Measured on a list that was fitted in the same way without the held-out states.

    A value share is 1 for the best action in every state, and 0 for the worst.

    Attributes
    ----------
    held_out_states : int
    value_share : float
        Of the list alone, without exceptions.
    constant_value_share : float
        Of the best constant action.
    has_structure : bool
        Whether some list is significantly better than that action.
    curve : tuple of CurvePoint
        The value share of each size that was tried.
    """

    held_out_states: int
    value_share: float
    constant_value_share: float
    has_structure: bool
    curve: tuple[CurvePoint, ...]
