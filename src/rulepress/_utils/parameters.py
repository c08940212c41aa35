"""Name and validate parameters. Messages use the Python name, unless the CLI installs its own."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from numbers import Integral, Real

from rulepress._utils.exceptions import InputError, format_list

type ParameterFormatter = Callable[[str, object], str]


class ParameterTypeError(InputError, TypeError):
    """A parameter has the wrong type."""


def _format_keyword(name: str, value: object) -> str:
    return name if value is None else f"{name}={value!r}"


# Not a context variable: worker threads must format parameters as their caller does.
_formatters: list[ParameterFormatter] = [_format_keyword]


@contextmanager
def use_parameter_formatter(formatter: ParameterFormatter) -> Iterator[None]:
    _formatters.append(formatter)
    try:
        yield
    finally:
        _formatters.remove(formatter)


def format_parameter(name: str, value: object = None) -> str:
    """Return `max_rules` or `zeros='untried'`; in the CLI, the equivalent flag."""
    return _formatters[-1](name, value)


def validate_integer(name: str, value: object, minimum: int = 0, maximum: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise ParameterTypeError(f"{format_parameter(name)} is {value!r}, but must be an integer")
    _validate_range(name, int(value), "an integer", minimum, maximum)
    return int(value)


def validate_number(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise ParameterTypeError(f"{format_parameter(name)} is {value!r}, but must be a number")
    _validate_range(name, float(value), "a finite number", minimum, maximum)
    return float(value)


def validate_choice[Choice](name: str, value: Choice, choices: Collection[Choice]) -> Choice:
    if value not in tuple(choices):
        raise InputError(
            f"{format_parameter(name)} is {value!r}, but must be one of {format_list(choices)}"
        )
    return value


def _validate_range(name: str, value: float, kind: str, minimum: float, maximum: float) -> None:
    if minimum <= value <= maximum and abs(value) != math.inf:
        return
    lower = f" from {minimum:,}" if minimum > -math.inf else ""
    upper = f" up to {maximum:,}" if maximum < math.inf else ""
    raise InputError(f"{format_parameter(name)} is {value}, but must be {kind}{lower}{upper}")
