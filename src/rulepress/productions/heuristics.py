"""Rewrite a production's operator preferences as attributes of the operators.

The kernel then evaluates a heuristic like any elaboration, and the agent decides how far to trust it.
"""

from collections.abc import Iterator
from dataclasses import replace

from rulepress.productions.nodes import Make, Production, Variable

# By precedence. `worse` and `better` are the two sides of a binary preference.
KINDS = ("required", "rejected", "worse", "best", "worst", "better", "highest", "indifferent")
EXCLUDING_KINDS = frozenset({"rejected", "worse", "worst"})
HIGHEST_ATTRIBUTE = (
    "numeric-highest"  # of the operators with the highest sum of numeric preferences
)
NUMERIC_SUFFIX = "*numeric"
_UNARY_KINDS = {
    "!": "required",
    "-": "rejected",
    "~": "rejected",
    ">": "best",
    "<": "worst",
    "=": "indifferent",
}
_BINARY_KINDS = {
    ">": ("better", "worse"),
    "<": ("worse", "better"),
    "=": ("indifferent", "indifferent"),
}


def is_operator_preference(action: object) -> bool:
    return isinstance(action, Make) and action.path == ("operator",)


def rewrite_preferences(production: Production, operators: set[Variable]) -> Production:
    """`operators` are the variables that its conditions bind to proposed operators."""
    actions = [
        rewritten
        for action in production.actions
        for rewritten in (
            _rewrite_action(action, production.name, operators)
            if isinstance(action, Make) and is_operator_preference(action)
            else [action]
        )
    ]
    return replace(production, actions=tuple(actions))


def _rewrite_action(action: Make, name: str, operators: set[Variable]) -> Iterator[Make]:
    operator, preference, referent = action.value, action.preference, action.referent
    assert isinstance(operator, Variable)
    if isinstance(referent, Variable) and referent in operators:
        for subject, kind in zip((operator, referent), _BINARY_KINDS[preference], strict=True):
            yield Make(subject, (f"{name}-{kind}",), "true")
    elif referent is not None:
        yield Make(operator, (name + NUMERIC_SUFFIX,), referent)
        yield Make(operator, (HIGHEST_ATTRIBUTE,), "false")  # the interpreter sets it
    elif preference != "+":
        yield Make(operator, (f"{name}-{_UNARY_KINDS[preference]}",), "true")
