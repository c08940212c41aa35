"""Validate that a production only elaborates or prefers operators, as knowledge must."""

from collections.abc import Iterable

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress.productions.heuristics import is_operator_preference, rewrite_preferences
from rulepress.productions.nodes import (
    Call,
    Make,
    Pattern,
    Production,
    Test,
    Value,
    Variable,
    find_bound_variable,
    format_symbol,
    iter_calls,
    iter_constants,
    iter_patterns,
)

# Soar passes an unknown function to `exec`, so only known pure functions are allowed.
PURE_FUNCTIONS = (
    "+", "-", "*", "/", "div", "mod", "abs", "min", "max", "sqrt", "sin", "cos", "atan2",
    "int", "float", "round-off", "concat", "strlen", "ifeq",
)  # fmt: skip
_RESERVED_ATTRIBUTES = (
    "operator",
    "io",
    "input-link",
    "output-link",
    "superstate",
    "smem",
    "epmem",
    "svs",
)
_OPERATOR_TEST = (Test("=", "operator"),)


def require_elaboration(production: Production) -> None:
    if error := _find_error(production):
        raise InputError(f"the production {quote_value(production.name)} {error}")


def _find_error(production: Production) -> str | None:
    for call in iter_calls(production.actions):
        if call.function not in PURE_FUNCTIONS:
            allowed = format_list(PURE_FUNCTIONS, 30)
            return f"calls {quote_value(call.function)}; knowledge may use only {allowed}"
    if flags := set(production.flags) - {":i-support", ":default"}:
        return f"is marked {min(flags)}; remove that, since knowledge only elaborates"
    if not production.actions:
        return "has no action; add one such as (<s> ^near true)"
    for action in production.actions:
        if isinstance(action, Call):
            return f"discards the result of {quote_value(action.function)}"
        if not all(isinstance(part, str) for part in action.path):
            return "must name each attribute that it creates with a string constant"
        if is_operator_preference(action):
            if error := _find_preference_error(action, get_operator_variables(production)):
                return error
        elif action.preference != "+" or set(action.path).intersection(_RESERVED_ATTRIBUTES):
            return (
                f"changes ^{format_symbol(str(action.path[0]))} or removes a value; knowledge only "
                "derives features and prefers proposed operators"
            )
    if not to_elaboration(production).actions:
        return "only proposes an operator; the agent proposes every action, so add a preference"
    for pattern in iter_patterns(production.conditions):
        if pattern.kind and any(
            s.path[0] == _OPERATOR_TEST and not s.acceptable for s in pattern.slots
        ):
            return "tests the selected operator; test a proposed one, with ^operator <o> +"
    return None


def _find_preference_error(action: Make, operators: set[Variable]) -> str | None:
    if action.value not in operators:
        return "proposes an operator or prefers an unbound one; test a proposed one, with ^operator <o> +"
    is_numeric = action.preference == "=" and not isinstance(action.referent, str)
    if not (action.referent is None or action.referent in operators or is_numeric):
        return "compares an operator with something that is not a proposed operator"
    return None


def get_operator_variables(production: Production) -> set[Variable]:
    """Return the variables that positive conditions bind to proposed operators."""
    return {
        variable
        for pattern in production.conditions
        if isinstance(pattern, Pattern)
        for slot in pattern.slots
        if slot.path == (_OPERATOR_TEST,) and slot.acceptable and not slot.negated
        if (variable := find_bound_variable(slot.value))
    }


def to_elaboration(production: Production) -> Production:
    return rewrite_preferences(production, get_operator_variables(production))


def get_tested_attributes(productions: Iterable[Production]) -> set[str] | None:
    """Return the tested attribute names, or None if a condition can match any attribute."""
    names: set[str] = set()
    for pattern in (p for production in productions for p in iter_patterns(production.conditions)):
        for tests in (tests for slot in pattern.slots for tests in slot.path):
            constant_tests = [
                t for t in tests if t.relation in ("=", "<<") and not isinstance(t.value, Variable)
            ]
            if not constant_tests:
                return None
            names.update(map(str, iter_constants(constant_tests)))
    return names


def get_created_attributes(productions: Iterable[Production]) -> dict[str, list[Value]]:
    """Map each attribute that an action creates to the values assigned to it."""
    created: dict[str, list[Value]] = {}
    for action in (
        action for production in productions for action in to_elaboration(production).actions
    ):
        assert isinstance(action, Make)
        for name in action.path:
            created.setdefault(str(name), []).append(action.value)
    return created
