"""Compare lists with the teacher, and select one from a curve of size against return."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from rulepress._utils.types import Array
from rulepress.induction.linear.model import LinearList

DEFAULT_RELATIVE_SLACK = 0.05  # of the teacher's return
SUFFICIENT_RELATIVE_SLACK = 0.02  # within this, a list needs no further rule
# The fraction of the teacher's return that a symbol must gain, below and above that return.
SYMBOL_COST, SURPLUS_SYMBOL_COST = 0.004, 0.005
MISMATCH_PENALTY = 20  # in symbols, times the probability that a list does not match
CERTAIN_ERROR_COUNT = 3  # standard errors; selection among many lists biases an estimate
NEGLIGIBLE_LOSS = 0.02  # of the best list's gain over random play


class ScoredList(NamedTuple):
    rule_list: LinearList
    symbols: int
    mean_return: float  # estimated on the validation seeds
    standard_error: float = 0.0  # of its difference from the teacher's


@dataclass(frozen=True)
class Target:
    teacher_return: float
    random_return: float
    slack: float | None

    @property
    def scale(self) -> float:
        """The teacher's return, but at most its gain over random play, which ignores an offset."""
        return min(abs(self.teacher_return), abs(self.teacher_return - self.random_return))

    @property
    def required_return(self) -> float:
        """The teacher's return, less an explicit `slack` and the floating-point error."""
        return self.teacher_return - (self.slack or 0) - 1e-9 * abs(self.teacher_return)

    @property
    def sufficient_return(self) -> float:
        """The return at which a list needs no further rule."""
        return self.required_return - SUFFICIENT_RELATIVE_SLACK * self.scale * (self.slack is None)

    @property
    def min_return(self) -> float:
        """The lowest return that matches."""
        return self.required_return - DEFAULT_RELATIVE_SLACK * self.scale * (self.slack is None)

    def normalize_return(self, mean_return: float) -> float:
        """Return 0 for random play, and 1 for the teacher."""
        teacher_gain = max(self.teacher_return - self.random_return, 1e-12)
        return (mean_return - self.random_return) / teacher_gain

    def is_sufficient(self, scored: ScoredList) -> bool:
        return scored.mean_return - scored.standard_error >= self.sufficient_return

    def is_certain_match(self, scored: ScoredList) -> bool:
        return scored.mean_return - CERTAIN_ERROR_COUNT * scored.standard_error >= self.min_return

    def compute_score(self, scored: ScoredList) -> float:
        """Return the value of a matching list, in symbols. With `slack`, only its size matters."""
        if self.slack is not None or not self.scale:
            return -scored.symbols
        gain = (scored.mean_return - self.teacher_return) / self.scale
        estimate = NormalDist(scored.mean_return, scored.standard_error + 1e-12 * self.scale)
        return (
            gain / (SURPLUS_SYMBOL_COST if gain > 0 else SYMBOL_COST)
            - MISMATCH_PENALTY * estimate.cdf(self.min_return)
            - scored.symbols
        )

    def select_list(self, lists: Sequence[ScoredList]) -> ScoredList:
        """Return the best list that matches, or else the smallest of those with the highest return."""
        if matching := [scored for scored in lists if scored.mean_return >= self.min_return]:
            sufficient = [other for other in lists if other.mean_return >= self.sufficient_return]
            return max(
                (scored for scored in matching if not _is_longer_than_any(scored, sufficient)),
                key=lambda scored: (self.compute_score(scored), scored.mean_return),
            )
        best_return = max(map(get_mean_return, lists))
        min_return = best_return - NEGLIGIBLE_LOSS * abs(best_return - self.random_return)
        return find_pareto_front([scored for scored in lists if scored.mean_return >= min_return])[
            0
        ]


def _is_longer_than_any(scored: ScoredList, others: Sequence[ScoredList]) -> bool:
    """Return whether it has both more rules and more symbols than one of `others`."""
    return any(
        len(scored.rule_list) > len(other.rule_list) and scored.symbols > other.symbols
        for other in others
    )


def get_mean_return(scored: ScoredList) -> float:
    return scored.mean_return


def compute_standard_error(values: Array) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values)))


def find_pareto_front(lists: Sequence[ScoredList]) -> list[ScoredList]:
    """Return the lists whose return exceeds that of every smaller list, by increasing size."""
    front: list[ScoredList] = []
    for scored in sorted(lists, key=lambda scored: (scored.symbols, -scored.mean_return)):
        if not front or scored.mean_return > front[-1].mean_return:
            front.append(scored)
    return front
