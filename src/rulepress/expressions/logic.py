"""Constant folding of conditions, and the condition under which an expression is undefined."""

from collections.abc import Iterable

from rulepress.expressions.nodes import (
    Expression,
    Literal,
    Lookup,
    Operation,
    get_children,
    make_operation,
    replace_children,
)
from rulepress.expressions.operators import OPERATORS

TRUE: Expression = make_operation("==", Literal(0), Literal(0))
FALSE: Expression = make_operation("!=", Literal(0), Literal(0))


def make_and(operands: Iterable[Expression]) -> Expression:
    return _make_connective("and", operands, TRUE, FALSE)


def make_or(operands: Iterable[Expression]) -> Expression:
    return _make_connective("or", operands, FALSE, TRUE)


def make_not(operand: Expression) -> Expression:
    return FALSE if operand == TRUE else TRUE if operand == FALSE else Operation("not", (operand,))


def _make_connective(
    operator: str, operands: Iterable[Expression], identity: Expression, absorbing: Expression
) -> Expression:
    distinct = dict.fromkeys(operands)
    distinct.pop(identity, None)
    if absorbing in distinct:
        return absorbing
    return (
        Operation(operator, (*distinct,)) if len(distinct) > 1 else next(iter(distinct), identity)
    )


def fold_constants(node: Expression) -> Expression:
    """Replace comparisons of literals by TRUE or FALSE, and simplify the connectives above them."""
    operands = tuple(map(fold_constants, get_children(node)))
    if not isinstance(node, Operation):
        return replace_children(node, operands)
    match node.operator:
        case "and":
            return make_and(operands)
        case "or":
            return make_or(operands)
        case "not":
            return make_not(operands[0])
    operator = OPERATORS[node.operator]
    values = [operand.value for operand in operands if isinstance(operand, Literal)]
    if operator.result_kind != "truth" or len(values) < len(operands):
        return Operation(node.operator, operands)
    numbers = [values.index(v) if isinstance(v, str) else float(v) for v in values]
    return TRUE if operator.ufunc(*numbers) else FALSE


def build_failure_condition(node: Expression) -> Expression:
    """Return the condition under which evaluating `node` divides by 0 or indexes out of range.

    `and` and `or` short-circuit. The bodies of the definitions that `node` names are not examined.
    """
    operands = get_children(node)
    failures = list(map(build_failure_condition, operands))
    if isinstance(node, Lookup):
        indices = map(Literal, range(len(node.members)))
        failures.append(fold_constants(make_operation("not in", node.index, *indices)))
    elif isinstance(node, Operation) and OPERATORS[node.operator].needs_divisor:
        failures.append(fold_constants(make_operation("==", operands[1], Literal(0))))
    elif isinstance(node, Operation) and node.operator in ("and", "or"):
        for index, failure in enumerate(failures):
            if index and failure != FALSE:
                guards = (
                    operands[:index] if node.operator == "and" else map(make_not, operands[:index])
                )
                failures[index] = make_and([*map(fold_constants, guards), failure])
    return make_or(failures)
