"""The decision of a rule set in one state, as `predict` gives it, and its text."""

import shlex
from collections.abc import Mapping
from typing import Any

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Constant
from rulepress.expressions.quoting import format_constant

State = dict[str, Constant]


def predict_decision(rules: Any, state: State) -> Any:
    """Return an action, a tuple of actions, a value, or a dict of outputs; None for no action."""
    try:
        decision = rules.predict(state)
    except InputError:  # an export gives no action in an invalid state
        return None
    if not rules.outputs:
        return decision
    values = decision if isinstance(decision, list) else [decision]
    return dict(zip((output.name for output in rules.outputs), values, strict=True))


def list_actions(decision: Any) -> tuple[Any, ...]:
    return decision if isinstance(decision, tuple) else () if decision is None else (decision,)


def format_decision(decision: Any) -> str:
    if isinstance(decision, dict):
        return ", ".join(f"{name} = {value!r}" for name, value in decision.items())
    if isinstance(decision, tuple):
        return f"{{{', '.join(map(format_constant, decision))}}}"
    return "no action" if decision is None else format_constant(decision)


def format_state(state: Mapping[str, Any]) -> str:
    """Return the arguments of the `explain` command, quoted for a shell."""
    pairs = (f"{name}={value}" for name, value in state.items())
    return " ".join(shlex.quote(pair) if pair.isprintable() else repr(pair) for pair in pairs)
