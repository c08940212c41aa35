"""Format expressions, with the fewest parentheses that preserve their structure."""

from collections.abc import Callable, Sequence

from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Lookup,
    Name,
    Operation,
    Word,
)
from rulepress.expressions.operators import MEMBERSHIPS, OPERATORS, Precedence
from rulepress.expressions.quoting import format_constant, format_name


def render_expression(
    node: Expression, format_node: Callable[[Expression], str | None], min_precedence: int = 0
) -> str:
    """Render the operators in the syntax that rules and Python share.

    `format_node` returns the text of every leaf, and may return that of any other node.
    """
    if (text := format_node(node)) is not None:
        return text
    assert isinstance(node, Operation)
    operator, (first, *others) = node.operator, node.operands
    precedence = OPERATORS[operator].precedence

    def render(operand: Expression, min_precedence: int = 0) -> str:
        return render_expression(operand, format_node, min_precedence)

    if precedence == Precedence.CALL:
        text = f"{operator}({', '.join(map(render, node.operands))})"
    elif operator in MEMBERSHIPS:
        text = f"{render(first, precedence + 1)} {operator} {{{', '.join(map(render, others))}}}"
    elif not others:
        text = ("not " if operator == "not" else "-") + render(first, precedence)
    else:
        left = render(first, precedence + (precedence <= Precedence.COMPARISON))
        text = f" {operator} ".join([left, *(render(other, precedence + 1) for other in others)])
    return f"({text})" if precedence < min_precedence else text


def format_expression(node: Expression, min_precedence: int = 0) -> str:
    """Return the text for a rules file. A category that needs no quotes arrives as a Word."""
    return render_expression(node, _format_leaf, min_precedence)


def format_conjunct(node: Expression) -> str:
    return format_expression(node, Precedence.NOT)


def find_ranges(conditions: Sequence[Expression]) -> dict[int, Expression]:
    """Find each `x <= 4` that directly follows a `1 < x`. Return its `x`, by its index."""
    ranges: dict[int, Expression] = {}
    for index in range(1, len(conditions)):
        match conditions[index - 1]:
            case Operation("<" | "<=", (Literal(), Name() as middle)):
                match conditions[index]:
                    case Operation("<" | "<=", (left, Literal())) if left == middle:
                        ranges[index] = middle
    return ranges


def join_conjuncts(conditions: Sequence[Expression], texts: Sequence[str]) -> str:
    """Join the `texts` of a rule's conditions with `and`, and print a range as `1 < x <= 4`."""
    ranges = find_ranges(conditions)
    return "".join(
        text.removeprefix(format_expression(ranges[index]))
        if index in ranges
        else " and " * bool(index) + text
        for index, text in enumerate(texts)
    )


def _format_leaf(node: Expression) -> str | None:
    match node:
        case Literal(value):
            return format_constant(value, None)
        case Word(text):
            return text
        case Name(name):
            return format_name(name)
        case CandidateAction(attribute):
            return "action" if attribute is None else f"action.{attribute}"
        case Lookup(family, index, members):
            collection = family or f"[{', '.join(map(format_name, members))}]"
            return f"{collection}[{format_expression(index)}]"
    return None
