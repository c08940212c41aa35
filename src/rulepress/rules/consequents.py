"""Parse and format consequents: the part of a rule after `then` or `else`."""

from collections.abc import Callable, Sequence
from typing import Any

from rulepress._utils.exceptions import InputError, quote_value, suggest_name
from rulepress.data.numbers import to_python_number
from rulepress.data.table import Action
from rulepress.expressions.nodes import (
    CandidateAction,
    Constant,
    Expression,
    Literal,
    Word,
    count_symbols,
)
from rulepress.expressions.parser import get_constant
from rulepress.expressions.printer import format_expression
from rulepress.expressions.quoting import format_constant, format_name
from rulepress.rules.rule import Assignments, Consequent, Outcome, Preference


class ActionResolver:
    """The actions that a file declares or, if it declares none, those that its rules name."""

    def __init__(self, declared: Sequence[Constant] | None) -> None:
        self.is_declared = declared is not None
        self.by_text = {str(action): action for action in declared or ()}

    def resolve_subject(self, part: Any) -> Action | CandidateAction:
        return CandidateAction() if part == Word("action") else self.resolve_action(part)

    def resolve_action(self, part: Any) -> Action:
        if not isinstance(part, Word | Literal):
            raise InputError("a set of actions is not allowed here")
        action = get_constant(part)
        if self.is_declared and str(action) not in self.by_text:
            suggestion = suggest_name(action, self.by_text)
            raise InputError(f"{quote_value(action)} is not on the 'actions' line; {suggestion}")
        return self.by_text.setdefault(str(action), action)


def parse_outcome(parts: tuple[Any, ...], actions: ActionResolver) -> Outcome:
    """Parse one action, or a set of actions."""
    if isinstance(parts, list):
        raise InputError(
            f"declare the output first, as in: output {format_name(parts[0][0])}: float"
        )
    if len(parts) > 1:
        raise InputError('a rule ends in one action; quote one that has spaces, as in "turn left"')
    if isinstance(parts[0], tuple):
        return tuple(dict.fromkeys(map(actions.resolve_action, parts[0])))
    return actions.resolve_action(parts[0])


def parse_outcome_or_candidate(parts: tuple[Any, ...], actions: ActionResolver) -> Consequent:
    return CandidateAction() if parts == (Word("action"),) else parse_outcome(parts, actions)


def parse_value(parts: tuple[Any, ...], actions: ActionResolver) -> Consequent:
    match parts:
        case (Literal(int() | float() as value),):
            return to_python_number(float(value))
    raise InputError("under 'select specific' a rule ends in a number, which is its value")


def parse_preference(parts: tuple[Any, ...], actions: ActionResolver) -> Consequent:
    match parts:
        case (Word("best" | "worst" as kind), action):
            return Preference(kind, actions.resolve_subject(action))
        case (action, Word("better"), Word("than"), other):
            return Preference("better", *map(actions.resolve_action, (action, other)))
    raise InputError(
        "under 'select preference' a rule ends in 'best A', 'worst A' or 'A better than B'"
    )


def format_consequent(
    consequent: Consequent, format_node: Callable[[Expression], str] = format_expression
) -> str:
    match consequent:
        case CandidateAction():
            return "action"
        case Assignments(names, expressions):
            pairs = zip(names, expressions, strict=True)
            return ", ".join(f"{format_name(n)} = {format_node(node)}" for n, node in pairs)
        case tuple():
            return f"{{{', '.join(map(format_constant, consequent))}}}"
        case Preference(kind, action, other):
            if other is None:
                return f"{kind} {format_consequent(action)}"
            return f"{format_consequent(action)} better than {format_constant(other)}"
    return format_constant(consequent)


def count_consequent_symbols(consequent: Consequent) -> int:
    if isinstance(consequent, Assignments):
        return len(consequent.names) + sum(map(count_symbols, consequent.expressions))
    if isinstance(consequent, Preference):
        return 2 if consequent.than is None else 4
    return len(consequent) if isinstance(consequent, tuple) else 1
