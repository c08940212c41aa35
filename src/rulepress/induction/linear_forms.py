"""Convert between expressions and sums of operands with integer weights."""

from collections.abc import Iterable
from functools import reduce
from math import gcd

from rulepress.data.numbers import to_python_number
from rulepress.expressions.nodes import Expression, Literal, Operation, make_operation

type LinearForm = dict[Expression, int]

MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def split_sum(expression: Expression) -> LinearForm:
    """Return each operand's weight, with like operands collected."""
    match expression:
        case Operation("+" | "-" as operator, (left, right)):
            return combine_forms([(left, 1), (right, 1 if operator == "+" else -1)])
        case Operation("*", (Literal(int(weight)), operand)):
            return combine_forms([(operand, weight)])
    return {expression: 1}


def combine_forms(weighted: Iterable[tuple[Expression, int]]) -> LinearForm:
    form: LinearForm = {}
    for expression, factor in weighted:
        for operand, weight in split_sum(expression).items():
            form[operand] = form.get(operand, 0) + factor * weight
    return {operand: weight for operand, weight in form.items() if weight}


def normalize_form(form: LinearForm) -> LinearForm:
    """Divide by the common divisor, and make at least half of the weights positive."""
    divisor = gcd(*form.values()) * (-1 if sum(w // abs(w) for w in form.values()) < 0 else 1)
    return {operand: weight // divisor for operand, weight in form.items()}


def make_sum(form: LinearForm, constant: float = 0) -> Expression:
    """Write the positive operands first, so that no leading minus is needed."""
    parts: list[tuple[bool, Expression]] = [
        (weight < 0, operand if abs(weight) == 1 else _scale(operand, abs(weight)))
        for operand, weight in form.items()
    ]
    if constant or not parts:
        parts.append((constant < 0, Literal(to_python_number(abs(constant)))))
    (is_negative, first), *rest = sorted(parts, key=lambda part: part[0])
    if is_negative:
        first = _negate(first)
    return reduce(
        lambda total, part: make_operation("-" if part[0] else "+", total, part[1]), rest, first
    )


def make_comparison(term: Expression, operator: str, value: float) -> Expression:
    """Write `term operator value` without a minus: `a < b + 2`."""
    form = split_sum(term)
    left = {operand: weight for operand, weight in form.items() if weight > 0}
    right = {operand: -weight for operand, weight in form.items() if weight < 0}
    if not left or (right and value < 0):
        return make_operation(MIRRORED[operator], make_sum(right), make_sum(left, -value))
    return make_operation(operator, make_sum(left), make_sum(right, value))


def has_both_signs(term: Expression) -> bool:
    """Whether a comparison of `term` with 0 needs no constant."""
    weights = split_sum(term).values()
    return bool(weights) and min(weights) < 0 < max(weights)


def _scale(operand: Expression, weight: int) -> Expression:
    return make_operation("*", Literal(weight), operand)


def _negate(operand: Expression) -> Expression:
    if isinstance(operand, Literal) and not isinstance(operand.value, str):
        return Literal(-operand.value)
    return make_operation("negate", operand)
