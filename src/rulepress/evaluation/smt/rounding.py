"""Constraints that every float64 rounding satisfies, stated over the reals.

They admit every float64 execution and some others, so an unsatisfiable query is a proof. When the
solver returns one of the others, `refine` adds constraints that exclude it.
"""

import math
import sys
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from itertools import compress, pairwise
from operator import add
from typing import NamedTuple

from rulepress._utils.limits import MAX_EXACT_INTEGER
from rulepress.evaluation.proof_results import FLOAT64
from rulepress.evaluation.smt.script import Script, format_rational, negate

type ValueReader = Callable[[str, str], Fraction]  # from a name and its sort; a truth is 0 or 1

MAX_FLOAT = sys.float_info.max
MAX_EXACT_FLOOR = 2**48  # `a // b` rounds twice, which is corrected only for a small quotient
_CONSTANTS = {
    "max_float": Fraction(MAX_FLOAT),
    "overflow": Fraction(2**1024 - 2**970),  # the smallest magnitude that rounds to infinity
    # Its product with any nonzero float overflows, and any float divided by it rounds to 0.
    "infinity": Fraction(2**2100),
    "relative_error": Fraction(1, 2**53),
    "underflow_error": Fraction(1, 2**1075),
}


class Rounding(NamedTuple):
    """`result` is the float64 nearest to `exact`. An input is its own rounding."""

    exact: str
    result: str
    sort: str


class Mean(NamedTuple):
    """`result` is the float64 mean of the `values` whose flags hold, added in order."""

    result: str
    flags: Sequence[str]
    values: Sequence[float]


def format_magnitude(code: str) -> str:
    return f"(ite (< {code} 0) (- {code}) {code})"


def format_within(code: str, radius: str) -> str:
    return f"(and (<= {code} {radius}) (>= {code} (- {radius})))"


def round_to_float(value: Fraction) -> float:
    """Return the nearest finite float."""
    return float(max(-_CONSTANTS["max_float"], min(_CONSTANTS["max_float"], value)))


class RoundingModel:
    def __init__(self, script: Script) -> None:
        self.script, self.roundings, self.means = script, dict[str, Rounding](), list[Mean]()
        self._lemmas: set[str] = set()
        for name, value in _CONSTANTS.items():
            script.add(f"(define-fun {name} () Real {format_rational(value)})", FLOAT64)

    def require(self, lemma: str) -> None:
        if lemma not in self._lemmas:
            self._lemmas.add(lemma)
            self.script.require(lemma, FLOAT64)

    def add_input(self, name: str, sort: str) -> None:
        self.require(format_within(name, "max_float" if sort == "Real" else str(2**53 - 1)))
        self.roundings[name] = Rounding(name, name, sort)

    def round_term(self, code: str, sort: str, kind: str, bound: float) -> str:
        """Return the float64 result for the exact result `code`, whose magnitude is within `bound`."""
        result, exact = self.script.declare_rounded(sort, code), self.script.declare(sort, FLOAT64)
        self.require(f"(= {exact} {code})")
        error = f"(- {result} {exact})"
        if kind == "floor":
            self._require_exact_below(exact, result, MAX_EXACT_FLOOR, MAX_EXACT_FLOOR // 2)
            return result
        self.roundings[result] = Rounding(exact, result, sort)
        if sort == "Int":
            self._require_exact_below(exact, result, MAX_EXACT_INTEGER, MAX_EXACT_INTEGER)
            self.require(format_within(error, str(int(math.ulp(bound)) // 2)))
            return result
        radius = f"(* relative_error {format_magnitude(exact)})"
        if kind == "product":
            radius = f"(+ underflow_error {radius})"
            self.require(f"(=> (>= {exact} 0) (>= {result} 0))")
            self.require(f"(=> (<= {exact} 0) (<= {result} 0))")
        if bound <= MAX_FLOAT:
            self.require(format_within(error, radius))
        else:
            self.require(
                f"(ite (>= {exact} overflow) (= {result} infinity) "
                f"(ite (<= {exact} (- overflow)) (= {result} (- infinity)) "
                f"(and {format_within(error, radius)} {format_within(result, 'max_float')})))"
            )
        return result

    def _require_exact_below(self, exact: str, result: str, limit: int, minimum: int) -> None:
        self.require(
            f"(ite (> {exact} {limit}) (>= {result} {minimum}) "
            f"(ite (< {exact} (- {limit})) (<= {result} (- {minimum})) (= {result} {exact})))"
        )

    def add_threshold(self, name: str, value: float) -> None:
        """If `name` is a rounded result, state exactly when it is below, at or above `value`."""
        rounding = self.roundings.get(name)
        if rounding is None or not abs(value) < MAX_FLOAT:
            return
        if rounding.sort == "Int" and abs(value) < MAX_EXACT_INTEGER:
            return
        wins_ties = value / math.ulp(value) % 2 == 0
        for direction, operator in ((-math.inf, "<"), (math.inf, ">")):
            neighbor = math.nextafter(value, direction)
            midpoint = format_rational((Fraction(value) + Fraction(neighbor)) / 2)
            self.require(
                f"(ite ({operator}{'' if wins_ties else '='} {rounding.exact} {midpoint}) "
                f"({operator}= {name} {format_rational(neighbor)}) "
                f"(not ({operator} {name} {format_rational(value)})))"
            )

    def refine(self, read_value: ValueReader) -> bool:
        """Exclude the roundings in a model that float64 does not make. Return whether any were."""
        lemma_count, points = len(self._lemmas), []
        for rounding in self.roundings.values():
            exact, result = (read_value(name, rounding.sort) for name in rounding[:2])
            points.append((abs(exact), abs(result), rounding))
            if result != (nearest := round_to_float(exact)):
                for value in {nearest, round_to_float(result)}:
                    self.add_threshold(rounding.result, value)
        for (exact, result, lower), (next_exact, next_result, upper) in pairwise(sorted(points)):
            if result > next_result or (exact == next_exact and result != next_result):
                self._require_monotonic(lower, upper)
                self._require_monotonic(upper, lower)
        for result_name, flags, values in self.means:
            truths = [read_value(flag, "Bool") for flag in flags]
            selected = list(compress(values, truths))
            mean = reduce(add, selected) / len(selected)  # `sum` would compensate its errors
            if math.isfinite(mean) and read_value(result_name, "Real") != mean:
                literals = (f if t else negate(f) for f, t in zip(flags, truths, strict=True))
                equality = f"(= {result_name} {format_rational(mean)})"
                self.require(f"(=> (and {' '.join(literals)}) {equality})")
        return len(self._lemmas) > lemma_count

    def _require_monotonic(self, lower: Rounding, upper: Rounding) -> None:
        """Rounding preserves the order of magnitudes."""
        premise, conclusion = (
            f"(<= {format_magnitude(a)} {format_magnitude(b)})"
            for a, b in zip(lower[:2], upper[:2], strict=True)
        )
        self.require(f"(=> {premise} {conclusion})")
