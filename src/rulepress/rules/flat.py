"""Branches as conjunctions of simple comparisons, for the compiled kernels and packed C."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from rulepress.expressions.nodes import (
    Constant,
    Expression,
    Literal,
    Name,
    Operation,
    split_conjunction,
)
from rulepress.expressions.operators import COMPARISONS, MEMBERSHIPS
from rulepress.rules.program import Branch

MAX_DISJUNCTS = 32  # into which the disjunctions of one branch are expanded
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


class Comparison(NamedTuple):
    """`left operator right + offset`, or `left operator offset` if `right` is None."""

    left: Expression
    operator: str
    right: Expression | None
    offset: Constant


class FlatBranch(NamedTuple):
    comparisons: tuple[Comparison, ...]
    branch_index: int


def flatten_branches(branches: Sequence[Branch]) -> list[FlatBranch]:
    """Return flat branches of which the first that holds names the first branch that holds."""
    expand, flat_branches = cache(_expand_condition), []
    for index, branch in enumerate(branches):
        disjuncts: list[tuple[Comparison, ...]] = [()]
        for condition in branch.conditions:
            factors = expand(condition)
            if len(factors) * len(disjuncts) > MAX_DISJUNCTS:
                factors = _wrap_condition(condition)
            disjuncts = [disjunct + factor for disjunct in disjuncts for factor in factors]
        flat_branches += [FlatBranch(disjunct, index) for disjunct in disjuncts]
    return flat_branches


def find_conjunction(
    comparison: Comparison, definitions: Mapping[str, Expression]
) -> tuple[tuple[Comparison, ...], bool] | None:
    """If `comparison` tests a named or negated conjunction, return its members and if it is negated."""
    if comparison[1:] != ("!=", None, 0):
        return None
    body, is_negated = comparison.left, False
    if isinstance(body, Operation) and body.operator == "not":
        body, is_negated = body.operands[0], True
    if isinstance(body, Name):
        body = definitions.get(body.name, body)
    if not isinstance(body, Operation) or body.operator not in ("and", *MEMBERSHIPS, *COMPARISONS):
        return None
    if body.operator == "in":
        body, is_negated = Operation("not in", body.operands), not is_negated
    expanded = [(_expand_condition(operand), operand) for operand in split_conjunction(body)]
    members = (terms if len(terms) == 1 else _wrap_condition(node) for terms, node in expanded)
    return tuple(member for terms in members for member in terms[0]), is_negated


def make_comparison(left: Expression, operator: str, right: Expression) -> Comparison:
    match left, right:
        case _, Literal(value):
            return Comparison(left, operator, None, value)
        case Literal(value), _:
            return Comparison(right, _MIRRORED[operator], None, value)
        case _, Operation("+" | "-" as sign, (other, Literal(int() | float() as offset))):
            return Comparison(left, operator, other, offset if sign == "+" else -offset)
    return Comparison(left, operator, right, 0)


def _expand_condition(condition: Expression) -> list[tuple[Comparison, ...]]:
    match condition:
        case Operation("in", (left, *members)):
            return [(make_comparison(left, "==", member),) for member in members]
        case Operation("not in", (left, *members)):
            return [tuple(make_comparison(left, "!=", member) for member in members)]
        case Operation("or", operands):
            return [disjunct for operand in operands for disjunct in _expand_condition(operand)]
        case Operation(operator, (left, right)) if operator in COMPARISONS:
            return [(make_comparison(left, operator, right),)]
    return _wrap_condition(condition)


def _wrap_condition(condition: Expression) -> list[tuple[Comparison, ...]]:
    return [(Comparison(condition, "!=", None, 0),)]
