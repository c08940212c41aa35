"""Declare a learner's parameters: each dataclass field carries its validator and help text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import (
    ParameterTypeError,
    format_parameter,
    validate_choice,
    validate_integer,
)

type Validator = Callable[[str, Any], Any]

EFFORT_LEVELS = {"low": 0.1, "default": 1.0, "normal": 1.0, "medium": 1.0, "high": 20.0}
MAX_EFFORT = 10_000


@dataclass(frozen=True)
class ParameterInfo:
    value_type: type  # of the command-line value: bool, int, float or str
    metavar: str
    help: str  # without the method's name; states the default only where that is None
    validate: Validator  # takes the name and the value, and returns the normalized value
    default: Any


def declare_parameter(
    default: Any, value_type: type, metavar: str, help: str, validate: Validator
) -> Any:
    info = ParameterInfo(value_type, metavar, help, validate, default)
    return field(default=default, metadata={"info": info})


def declare_flag(default: bool, help: str) -> Any:
    return declare_parameter(default, bool, "", help, _validate_flag)


def declare_count(default: int | None, help: str, maximum: float = float("inf")) -> Any:
    validate = partial(validate_integer, minimum=1, maximum=maximum)
    return declare_parameter(default, int, "N", help, validate)


def declare_choice(choices: tuple[str, ...], help: str) -> Any:
    """The first of `choices` is the default."""
    validate = partial(validate_choice, choices=choices)
    return declare_parameter(choices[0], str, "|".join(choices), help, validate)


def declare_effort() -> Any:
    help = "The search budget: low, default, high, or a multiple of the default."
    return declare_parameter(1.0, str, "LEVEL", help, parse_effort)


def declare_max_rules() -> Any:
    return declare_count(None, "Give the best result with at most N rules.")


def declare_constructed_features(default: bool | None, default_help: str = "") -> Any:
    help = f"Search for sums, products and other terms{default_help}."
    return declare_parameter(default, bool, "", help, _validate_flag)


def declare_variables() -> Any:
    return declare_flag(True, "Allow equalities between features, such as x == y.")


def parse_effort(name: str, value: object) -> float:
    """Return an effort level or number as a multiple of the default search budget."""
    text = str(value).lower()
    try:
        if 0 <= (multiple := float(EFFORT_LEVELS.get(text, text))) <= MAX_EFFORT:
            return multiple
    except ValueError:
        pass
    raise InputError(
        f"{format_parameter(name)} is {quote_value(value)}, but must be low, default, high, "
        f"or a multiple of the default from 0 to {MAX_EFFORT:,}"
    )


def _validate_flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise ParameterTypeError(f"{format_parameter(name)} is {value!r}, but must be a boolean")
    return bool(value)
