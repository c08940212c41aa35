"""The operator table: everything that the parser, checker, evaluator and backends need.

To add a function, add one entry to `OPERATORS`, and any helper code to `HELPERS`.

A template refers to the operands as `{0}` and `{1}`, or as `{all}` (separated by commas) and
`{count}`. More than two operands are folded from the left, unless the template has `{all}`. Every
implementation is total: where `needs_divisor` makes the result undefined, it returns any number.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from rulepress._utils.limits import MAX_EXACT_INTEGER

type Kind = Literal["number", "text", "truth"]


class Precedence(IntEnum):
    OR = 1
    AND = 2
    NOT = 3
    COMPARISON = 4
    SUM = 5
    PRODUCT = 6
    NEGATION = 7
    CALL = 8


class SmtForm(NamedTuple):
    """An operator's exact result, in SMT-LIB. More than two operands are folded from the left."""

    real: str
    integer: str | None  # for integer operands; "" if it is `real`, None if it is not an integer
    bound: Callable[..., float]  # of the magnitude, from the operands' nonzero `low` and `high`
    # A "sum" and a "product" round to nearest, and only the latter underflows. A "floor" is exact
    # while it is small.
    rounding: Literal["none", "sum", "product", "floor"] = "none"


@dataclass(frozen=True)
class Operator:
    name: str
    ufunc: Callable[..., Any]  # of all the operands, as arrays
    c: str  # empty for the connectives and memberships, which each backend expands
    javascript: str
    python: str = ""  # empty if Python spells it as the rules file does
    precedence: Precedence = Precedence.CALL
    arity: tuple[int, int] = (2, 2)  # the minimum and maximum number of operands
    operand_kind: Kind | None = "number"  # None: numbers or text, all of one kind
    result_kind: Kind = "number"
    needs_divisor: bool = False  # undefined where the second operand is 0
    is_internal: bool = False  # only the lowering creates it
    smt: SmtForm | None = None  # without it, a proof assumes nothing about the function


def _fold(ufunc: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: reduce(ufunc, operands)


def _are_small_integers(*arrays: Any) -> bool:
    return all(
        bool(((np.floor(array) == array) & (np.abs(array) < MAX_EXACT_INTEGER // 2)).all())
        for array in arrays
    )


def _floor_divide(a: Any, b: Any) -> Any:
    """For small integers, the rounded quotient has the same floor, and is several times faster."""
    return np.floor(a / b) if _are_small_integers(b, a) else np.floor_divide(a, b)


def _modulo(a: Any, b: Any) -> Any:
    return a - np.floor(a / b) * b if _are_small_integers(b, a) else np.mod(a, b)


def _is_member(value: Any, *members: Any) -> Any:
    if len(members) > 16:
        return np.isin(value, members)
    return reduce(np.logical_or, (value == member for member in members))


def _mean_at_minimum(*operands: Any) -> Any:
    """For the operands `key, value, key, value, ...`: the mean value at the minimum key."""
    minimum = reduce(np.minimum, operands[::2])
    flags = [key == minimum for key in operands[::2]]
    return sum(map(np.multiply, flags, operands[1::2], strict=True)) / sum(flags)


def _define_logic(name: str, ufunc: Any, precedence: Precedence, arity: Any) -> Operator:
    return Operator(name, ufunc, "", "", "", precedence, arity, "truth", "truth")


def _define_comparison(name: str, ufunc: Any, operand_kind: Kind | None = "number") -> Operator:
    is_membership = name.endswith("in")
    code, arity = ("", (2, _UNBOUNDED)) if is_membership else (f"{{0}} {name} {{1}}", (2, 2))
    return Operator(
        name, ufunc, code, code, "", Precedence.COMPARISON, arity, operand_kind, "truth"
    )


_UNBOUNDED = 2**31
_UNARY, _VARIADIC = (1, 1), (2, 64)
_TABLE = (
    _define_logic("or", _fold(np.logical_or), Precedence.OR, (2, _UNBOUNDED)),
    _define_logic("and", _fold(np.logical_and), Precedence.AND, (2, _UNBOUNDED)),
    _define_logic("not", np.logical_not, Precedence.NOT, _UNARY),
    _define_comparison("==", np.equal, None),
    _define_comparison("!=", np.not_equal, None),
    _define_comparison("<", np.less),
    _define_comparison("<=", np.less_equal),
    _define_comparison(">", np.greater),
    _define_comparison(">=", np.greater_equal),
    _define_comparison("in", _is_member, None),
    _define_comparison("not in", lambda *operands: ~_is_member(*operands), None),
    Operator(
        "+",
        np.add,
        "({0} + {1})",
        "({0} + {1})",
        precedence=Precedence.SUM,
        smt=SmtForm("(+ {0} {1})", "", lambda a, b: a.high + b.high, "sum"),
    ),
    Operator(
        "-",
        np.subtract,
        "({0} - {1})",
        "({0} - {1})",
        precedence=Precedence.SUM,
        smt=SmtForm("(- {0} {1})", "", lambda a, b: a.high + b.high, "sum"),
    ),
    Operator(
        "*",
        np.multiply,
        "rp_multiply({0}, {1})",
        "({0} * {1})",
        precedence=Precedence.PRODUCT,
        smt=SmtForm("(* {0} {1})", "", lambda a, b: a.high * b.high, "product"),
    ),
    Operator(
        "/",
        np.divide,
        "({0} / {1})",
        "({0} / {1})",
        precedence=Precedence.PRODUCT,
        needs_divisor=True,
        smt=SmtForm("(/ {0} {1})", None, lambda a, b: a.high / b.low, "product"),
    ),
    Operator(
        "//",
        _floor_divide,
        c="rp_floor_divide({0}, {1})",
        javascript="_floorDivide({0}, {1})",
        smt=SmtForm(
            "(to_real (to_int (/ {0} {1})))",
            "(ite (> {1} 0) (div {0} {1}) (div (- {0}) (- {1})))",
            lambda a, b: a.high / b.low * 1.001 + 1,
            "floor",
        ),
        precedence=Precedence.PRODUCT,
        needs_divisor=True,
    ),
    Operator(
        "%",
        _modulo,
        c="rp_modulo({0}, {1})",
        javascript="_modulo({0}, {1})",
        smt=SmtForm(
            "(- {0} (* {1} (to_real (to_int (/ {0} {1})))))",
            "(ite (> {1} 0) (mod {0} {1}) (- (mod (- {0}) (- {1}))))",
            lambda a, b: b.high,
            "sum",
        ),
        precedence=Precedence.PRODUCT,
        needs_divisor=True,
    ),
    Operator(
        "negate",
        np.negative,
        "(-({0}))",
        "(-({0}))",
        "",
        Precedence.NEGATION,
        _UNARY,
        smt=SmtForm("(- {0})", "", lambda a: a.high),
    ),
    Operator(
        "abs",
        np.abs,
        "rp_abs({0})",
        "Math.abs({0})",
        arity=_UNARY,
        smt=SmtForm("(ite (< {0} 0) (- {0}) {0})", "", lambda a: a.high),
    ),
    Operator(
        "sign",
        np.sign,
        "rp_sign({0})",
        "Math.sign({0})",
        "_sign({0})",
        arity=_UNARY,
        smt=SmtForm(
            "(ite (< {0} 0) (- 1.0) (ite (> {0} 0) 1.0 0.0))",
            "(ite (< {0} 0) (- 1) (ite (> {0} 0) 1 0))",
            lambda a: 1,
        ),
    ),
    Operator(
        "min",
        _fold(np.minimum),
        c="rp_min({0}, {1})",
        javascript="Math.min({all})",
        python="_min({all})",
        smt=SmtForm("(ite (< {0} {1}) {0} {1})", "", lambda a, b: max(a.high, b.high)),
        arity=_VARIADIC,
    ),
    Operator(
        "max",
        _fold(np.maximum),
        c="rp_max({0}, {1})",
        javascript="Math.max({all})",
        python="_max({all})",
        smt=SmtForm("(ite (> {0} {1}) {0} {1})", "", lambda a, b: max(a.high, b.high)),
        arity=_VARIADIC,
    ),
    Operator(
        "mean_at_minimum",
        _mean_at_minimum,
        c="rp_mean_at_minimum({count}, (const double[]){{{all}}})",
        javascript="_meanAtMinimum([{all}])",
        python="_mean_at_minimum([{all}])",
        arity=(2, _UNBOUNDED),
        is_internal=True,
    ),
)
OPERATORS = {operator.name: operator for operator in _TABLE}

# By backend, then by function name. A helper may call only those before it. NaN, which only an
# overflow can produce, propagates through every function as it does in NumPy.
HELPERS = {
    "python": {
        "_sign": "def _sign(x):\n    return (x > 0) - (x < 0) if x == x else x",
        "_min": "def _min(*values):\n    return min(values, key=lambda x: (x == x, x))",
        "_max": "def _max(*values):\n    return max(values, key=lambda x: (x != x, x))",
        "_mean_at_minimum": """def _mean_at_minimum(pairs):
    minimum, total = min(pairs[::2]), 0.0
    for key, value in zip(pairs[::2], pairs[1::2]):
        if key == minimum:
            total += value
    return total / pairs[::2].count(minimum)""",
    },
    "javascript": {
        "_modulo": """function _modulo(a, b) {
  const remainder = a % b;
  return remainder !== 0 && remainder < 0 !== b < 0 ? remainder + b : remainder;
}""",
        "_floorDivide": """function _floorDivide(a, b) {
  const remainder = a % b, quotient = (a - remainder) / b - (remainder !== 0 && remainder < 0 !== b < 0);
  return Math.floor(quotient) + (quotient - Math.floor(quotient) > 0.5);
}""",
        "_meanAtMinimum": """function _meanAtMinimum(pairs) {
  let minimum = Infinity, total = 0, count = 0;
  for (let i = 0; i < pairs.length; i += 2) {
    if (pairs[i] < minimum) [minimum, total, count] = [pairs[i], 0, 0];
    if (pairs[i] === minimum) [total, count] = [total + pairs[i + 1], count + 1];
  }
  return total / count;
}""",
    },
    "c": {
        "rp_abs": "static double rp_abs(double a) { return a < 0 ? -a : a; }",
        "rp_sign": "static double rp_sign(double a) { return a > 0 ? 1 : a < 0 ? -1 : a; }",
        "rp_min": "static double rp_min(double a, double b) { return a < b || a != a ? a : b; }",
        "rp_max": "static double rp_max(double a, double b) { return a > b || a != a ? a : b; }",
        "rp_multiply": """/* Volatile prevents a fused multiply-add, which rounds differently. */
static double rp_multiply(double a, double b) { volatile double product = a * b; return product; }""",
        "rp_remainder": """/* fmod, by exact subtractions. */
static double rp_remainder(double a, double b) {
    double remainder = rp_abs(a), divisor = rp_abs(b), multiple = divisor;
    if (!(divisor > 0 && remainder * 0 == 0)) return a * 0 + b * 0;
    if (remainder < divisor) return a;
    while (multiple + multiple <= remainder) multiple += multiple;
    for (; multiple >= divisor; multiple /= 2) if (remainder >= multiple) remainder -= multiple;
    return a < 0 ? -remainder : remainder;
}""",
        "rp_modulo": """static double rp_modulo(double a, double b) {
    double remainder = rp_remainder(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}""",
        "rp_floor_divide": """static double rp_floor_divide(double a, double b) {
    double remainder = rp_remainder(a, b);
    double quotient = (a - remainder) / b - (remainder != 0 && (remainder < 0) != (b < 0));
    double lower = quotient * 0 == 0 ? quotient - rp_modulo(quotient, 1) : quotient;
    return quotient - lower > 0.5 ? lower + 1 : lower;
}""",
        "rp_mean_at_minimum": """static double rp_mean_at_minimum(long size, const double pairs[]) {
    double minimum = pairs[0], total = 0;
    long i, count = 0;
    for (i = 0; i < size; i += 2) {
        if (pairs[i] < minimum) minimum = pairs[i], total = 0, count = 0;
        if (pairs[i] == minimum) total += pairs[i + 1], count++;
    }
    return total / count;
}""",
    },
}

CONNECTIVES = ("and", "or", "not")
MEMBERSHIPS = ("in", "not in")
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


def is_function(name: str) -> bool:
    """Return whether a rules file calls the operator as `name(...)`."""
    operator = OPERATORS.get(name)
    return (
        operator is not None and operator.precedence == Precedence.CALL and not operator.is_internal
    )
