"""Numbers and the operators on them, as SMT terms that track their magnitude and NaN."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, reduce
from typing import NamedTuple

from rulepress._utils.limits import MAX_EXACT_INTEGER
from rulepress.evaluation.proof_results import FLOAT64
from rulepress.evaluation.smt.rounding import MAX_FLOAT, Mean, RoundingModel, format_within
from rulepress.evaluation.smt.script import FALSE, TRUE, Script, format_rational, negate
from rulepress.expressions.operators import OPERATORS


class Term(NamedTuple):
    code: str
    sort: str  # "Bool", "Int" or "Real"; a text is an Int
    high: float = 1  # an upper bound on the magnitude
    is_nan: str = FALSE
    constant: float | None = None

    @property
    def low(self) -> float:
        """A lower bound on a nonzero magnitude."""
        return abs(self.constant or 0) or (math.ulp(0) if self.sort == "Real" else 1)

    def format_as(self, sort: str) -> str:
        code = f"(ite {self.code} 1 0)" if self.sort == "Bool" else self.code
        return f"(to_real {code})" if sort == "Real" != self.sort else code


def _get_common_sort(terms: Sequence[Term]) -> str:
    return "Real" if any(term.sort == "Real" for term in terms) else "Int"


class TermBuilder:
    def __init__(self) -> None:
        self.script = Script()
        self.rounding = RoundingModel(self.script)
        self._declare_function = cache(self._create_function)
        self._results: dict[tuple[str, tuple[Term, ...]], Term] = {}

    def make_number(self, value: float) -> Term:
        """For reals, a float is its shortest decimal. That keeps the order of floats and integers."""
        if (value := float(value)) != value:
            return Term("0", "Int", 0, TRUE)
        if value.is_integer() and abs(value) <= MAX_EXACT_INTEGER:
            code = f"(- {-int(value)})" if value < 0 else str(int(value))
            return Term(code, "Int", abs(value), constant=value)
        codes = format_rational(Fraction(repr(value))), format_rational(value)
        return Term(self.script.define("Real", *codes), "Real", abs(value), constant=value)

    def compare(self, operator: str, left: Term, right: Term) -> str:
        if operator == "!=":
            return negate(self.compare("==", left, right))
        if operator == "==":  # bounds propagate faster than equalities
            return self.script.conjoin(self.compare(bound, left, right) for bound in ("<=", ">="))
        for term, other in ((left, right), (right, left)):
            rounding = self.rounding.roundings.get(term.code)
            if other.constant is not None and rounding and rounding.exact != rounding.result:
                self.rounding.add_threshold(term.code, other.constant)
        sort = _get_common_sort([left, right])
        code = f"({operator} {left.format_as(sort)} {right.format_as(sort)})"
        return self.script.conjoin(
            [self.script.define_condition(code), negate(left.is_nan), negate(right.is_nan)]
        )

    def select(self, cases: Sequence[tuple[str, Term]], default: Term) -> Term:
        """Return the term of the first case whose condition holds."""
        result = default
        for condition, term in reversed(cases):
            sort, is_nan = _get_common_sort([term, result]), result.is_nan
            code = f"(ite {condition} {term.format_as(sort)} {result.format_as(sort)})"
            if term.is_nan != is_nan:
                is_nan = self.script.define_condition(f"(ite {condition} {term.is_nan} {is_nan})")
            result = Term(self.script.define(sort, code), sort, max(term.high, result.high), is_nan)
        return result

    def apply(self, name: str, operands: Sequence[Term]) -> Term:
        """Return the result of an arithmetic operator. Equal calls share one rounding."""
        if len(operands) > 2 and OPERATORS[name].smt:
            return reduce(lambda left, right: self.apply(name, [left, right]), operands)
        if name in ("+", "*"):
            operands = sorted(operands, key=lambda term: term.code)
        if (key := (name, tuple(operands))) not in self._results:
            encode = self._encode_mean if name == "mean_at_minimum" else self._encode_operator
            self._results[key] = encode(name, operands)
        return self._results[key]

    def _encode_operator(self, name: str, operands: Sequence[Term]) -> Term:
        script, form = self.script, OPERATORS[name].smt
        is_nan = script.disjoin(term.is_nan for term in operands)
        if form is None:
            return self._encode_uninterpreted(name, operands, is_nan)
        high, largest = form.bound(*operands), max(term.high for term in operands)
        high = math.inf if math.isnan(high) else high
        is_finite = max(high, largest) <= MAX_FLOAT
        sort = _get_common_sort(operands) if form.integer is not None and is_finite else "Real"
        template = form.integer if sort == "Int" and form.integer else form.real
        code = template.format(*(term.format_as(sort) for term in operands))
        is_small = (largest if form.rounding == "floor" else high) < MAX_EXACT_INTEGER
        if form.rounding == "none" or (sort == "Int" and is_small):
            return Term(script.define(sort, code), sort, high, is_nan)
        result = self.rounding.round_term(code, sort, form.rounding, high)
        if largest > MAX_FLOAT:
            # As in inf - inf and inf * 0, NaN needs an infinite operand and a finite `result`.
            codes = [term.code for term in operands if term.high > MAX_FLOAT]
            premise = f"(not (and {' '.join(format_within(c, 'max_float') for c in codes)}))"
            if form.rounding != "floor":
                premise = f"(and {premise} {format_within(result, 'max_float')})"
            self.rounding.require(
                f"(=> {(flag := script.declare_rounded('Bool', FALSE))} {premise})"
            )
            is_nan = script.disjoin([is_nan, flag])
        return Term(result, sort, high, is_nan)

    def _encode_uninterpreted(self, name: str, operands: Sequence[Term], is_nan: str) -> Term:
        script, arguments = self.script, " ".join(term.format_as("Real") for term in operands)
        value, flag = (
            f"({self._declare_function(name, ('Real',) * len(operands), sort)} {arguments})"
            for sort in ("Real", "Bool")
        )
        self.rounding.require(f"(= {(flag_name := script.declare_rounded('Bool', FALSE))} {flag})")
        is_nan = script.disjoin([is_nan, flag_name])
        return Term(script.define("Real", value), "Real", math.inf, is_nan)

    def _create_function(self, key: object, domain: tuple[str, ...], sort: str) -> str:
        name = self.script.create_name()
        self.script.add(f"(declare-fun {name} ({' '.join(domain)}) {sort})")
        return name

    def _encode_mean(self, name: str, operands: Sequence[Term]) -> Term:
        """The operands alternate between integer keys and constant values."""
        script, keys, values = self.script, operands[::2], operands[1::2]
        if len(values) == 1:
            return values[0]
        minimum, mean = Term(script.declare("Int"), "Int"), script.declare("Real")
        script.require(script.conjoin(self.compare("<=", minimum, key) for key in keys))
        flags = [self.compare(">=", minimum, key) for key in keys]
        script.require(script.disjoin(flags))
        deviations = (
            f"(ite {flag} (- {value.format_as('Real')} {mean}) 0.0)"
            for flag, value in zip(flags, values, strict=True)
        )
        script.require(f"(= 0.0 (+ {' '.join(deviations)}))")
        total = len(values) * max(value.high for value in values)
        if _get_common_sort(values) == "Int" and total < MAX_EXACT_INTEGER:
            return Term(self.rounding.round_term(mean, "Real", "sum", total), "Real", total)
        result, constants = (
            script.declare_rounded("Real", mean),
            [v.constant or 0.0 for v in values],
        )
        function = self._declare_function(tuple(constants), ("Bool",) * len(flags), "Real")
        arguments = " ".join(flags)
        script.require(f"(= {result} ({function} {arguments}))", FLOAT64)
        script.require(f"(=> ((_ at-most 1) {arguments}) (= {result} {mean}))", FLOAT64)
        if 2 * total <= MAX_FLOAT:
            radius = format_rational(2 * math.ulp(total))
            script.require(format_within(f"(- {result} {mean})", radius), FLOAT64)
        self.rounding.means.append(Mean(result, flags, constants))
        return Term(result, "Real", 2 * total)
