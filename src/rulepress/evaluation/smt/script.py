"""Two SMT-LIB scripts that define the same names: in real arithmetic, and in float64.

A query is a Boolean name, so it can be put to either. Every name is generated: no text from a rules
file reaches the solver.
"""

from collections.abc import Iterable
from fractions import Fraction
from itertools import count

from rulepress.evaluation.proof_results import FLOAT64, REAL

TRUE, FALSE = "true", "false"


def format_rational(value: Fraction | float) -> str:
    """Return the exact value, as a term of sort Real."""
    numerator, denominator = abs(Fraction(value)).as_integer_ratio()
    code = f"{numerator}.0" if denominator == 1 else f"(/ {numerator}.0 {denominator}.0)"
    return f"(- {code})" if value < 0 else code


def negate(condition: str) -> str:
    return FALSE if condition == TRUE else TRUE if condition == FALSE else f"(not {condition})"


class Script:
    def __init__(self) -> None:
        self.commands: dict[str, list[str]] = {REAL: [], FLOAT64: []}
        self.has_rounding = False  # until it is set, what holds for reals holds for float64
        self._counter, self._names = count(), dict[tuple[str, str], str]()

    def add(self, command: str, arithmetic: str | None = None) -> None:
        """Append `command` to the script of `arithmetic`, or to both."""
        for key in self.commands if arithmetic is None else [arithmetic]:
            self.commands[key].append(command)

    def require(self, condition: str, arithmetic: str | None = None) -> None:
        self.add(f"(assert {condition})", arithmetic)

    def create_name(self) -> str:
        return f"v{next(self._counter)}"

    def declare(self, sort: str, arithmetic: str | None = None) -> str:
        self.add(f"(declare-const {(name := self.create_name())} {sort})", arithmetic)
        return name

    def declare_rounded(self, sort: str, real_code: str) -> str:
        """Return a name that is `real_code` for reals, and is unconstrained for float64."""
        name, self.has_rounding = self.declare(sort, FLOAT64), True
        self.add(f"(define-fun {name} () {sort} {real_code})", REAL)
        return name

    def define(self, sort: str, code: str, float64_code: str | None = None) -> str:
        """Return a name for a number. Equal codes share one name."""
        if (name := self._names.get((sort, code))) is None:
            name = self._names[sort, code] = self.create_name()
            self.add(f"(define-fun {name} () {sort} {code})", REAL)
            self.add(f"(define-fun {name} () {sort} {float64_code or code})", FLOAT64)
        return name

    def define_condition(self, code: str) -> str:
        """Return a Boolean constant that equals `code`. A check can assume it."""
        if code.startswith("v"):
            return code
        if (name := self._names.get(("Bool", code))) is None:
            name = self._names["Bool", code] = self.declare("Bool")
            self.require(f"(= {name} {code})")
        return name

    def conjoin(self, conditions: Iterable[str]) -> str:
        return self._connect("and", conditions, TRUE, FALSE)

    def disjoin(self, conditions: Iterable[str]) -> str:
        return self._connect("or", conditions, FALSE, TRUE)

    def _connect(self, operator: str, operands: Iterable[str], identity: str, zero: str) -> str:
        distinct = dict.fromkeys(operands)
        distinct.pop(identity, None)
        if zero in distinct:
            return zero
        if len(distinct) < 2:
            return next(iter(distinct), identity)
        return self.define_condition(f"({operator} {' '.join(sorted(distinct))})")
