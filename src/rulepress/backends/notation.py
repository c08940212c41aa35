"""Patterns in the notation of the paper that introduced them: `(100,1,*):-2`."""

from collections.abc import Iterator
from itertools import count, product

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import format_parameter
from rulepress.expressions.nodes import CandidateAction, Expression, Literal, Name, Operation
from rulepress.expressions.quoting import format_constant
from rulepress.rules.rule import Rule
from rulepress.rules.ruleset import RuleSet


def format_pattern_notation(rules: RuleSet) -> str:
    """One pattern a line. Its positions are the features, any definitions, and then the action."""
    if rules.select != "specific":
        raise InputError(
            "only patterns have this notation; extract with "
            f"{format_parameter('method', 'patterns')} or {format_parameter('method', 'clusters')}"
        )
    positions: list[Expression] = [Name(name) for name in rules.symbol_table.types]
    positions += [*map(CandidateAction, rules.attributes)]
    positions += [CandidateAction()] * bool(rules.actions)
    return "".join(
        f"({','.join(_format_cells(rule, positions, rules))}):{rule.conclusion}\n"
        for rule in rules.rules
    )


def _iter_variable_names() -> Iterator[str]:
    return ("".join(letters) for length in count(1) for letters in product("XYZW", repeat=length))


def _split_center(distance: Expression) -> tuple[Expression, object]:
    """Return the term and the center of the interval `abs(term - center) <= radius`."""
    match distance:
        case Operation("-" | "+" as operator, (term, Literal(center))):
            return term, center if operator == "-" else f"-{center}"
    return distance, 0


def _format_cells(rule: Rule, positions: list[Expression], rules: RuleSet) -> list[str]:
    cells, variable_names = dict.fromkeys(positions, "*"), _iter_variable_names()
    for condition in rule.conditions:
        match condition:
            case Name() | Operation("not", (Name(),)):
                truth = isinstance(condition, Name)
                cells[condition.operands[0] if isinstance(condition, Operation) else condition] = (
                    str(int(truth))
                )
            case Operation("==", (left, Literal(value))) if cells.get(left) == "*":
                resembles_variable = isinstance(value, str) and not value.strip("XYZW")
                cells[left] = format_constant(value, None if resembles_variable else ())
            case Operation("==", (left, right)) if left in cells and cells.get(right) == "*":
                cells[left] = cells[right] = (
                    next(variable_names) if cells[left] == "*" else cells[left]
                )
            case Operation("<" | "<=" | ">" | ">=" as operator, (left, Literal(value))) if (
                cells.get(left) == "*"
            ):
                cells[left] = f"{operator}{value}"
            case Operation("<=", (Operation("abs", (inner,)), Literal())) if (
                cells.get((center := _split_center(inner))[0]) == "*"
            ):
                cells[center[0]] = f"~{center[1]}"
            case _:
                raise InputError(
                    f"{quote_value(rules.symbol_table.format(condition))} is not part of a pattern"
                )
    return list(cells.values())
