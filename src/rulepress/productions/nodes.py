"""Immutable syntax trees of Soar productions, and their text. Every constant is printed as data."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.types import Constant

# A letter followed by digits, such as x0, must be quoted: the kernel reads it as X0.
_UNQUOTED_SYMBOL = re.compile(r"(?![A-Za-z]\d+$)[A-Za-z][A-Za-z0-9_]*([-*][A-Za-z0-9_]+)*")


@dataclass(frozen=True, slots=True)
class Variable:
    name: str


class Test(NamedTuple):
    """A relation and its operand: a tuple of constants for `<<`, and () for `@+` and `@-`."""

    relation: str
    value: Variable | Constant | tuple[Constant, ...]


type Tests = tuple[Test, ...]  # all must hold


class Slot(NamedTuple):
    """`^path value`. An empty `value` matches any value."""

    path: tuple[Tests, ...]
    value: Tests
    negated: bool = False
    acceptable: bool = False


class Pattern(NamedTuple):
    kind: str  # "state", "impasse" or ""
    subject: Tests
    slots: tuple[Slot, ...]


class Negation(NamedTuple):
    conditions: tuple[Condition, ...]


type Condition = Pattern | Negation


class Call(NamedTuple):
    function: str
    arguments: tuple[Value, ...]


type Value = Variable | Constant | Call


class Make(NamedTuple):
    subject: Variable
    path: tuple[Value, ...]
    value: Value
    preference: str = "+"
    referent: Value | None = None


@dataclass(frozen=True)
class Production:
    name: str
    conditions: tuple[Condition, ...]
    actions: tuple[Make | Call, ...]
    flags: tuple[str, ...] = ()
    docstring: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    def __str__(self) -> str:
        """Format on one line, without the docstring."""
        parts = (
            *self.flags,
            *map(format_condition, self.conditions),
            "-->",
            *map(_format_action, self.actions),
        )
        return f"sp {{{format_symbol(self.name)} {' '.join(parts)}}}"


def format_symbol(value: Constant) -> str:
    """Format a constant so that Soar reads back the same value."""
    if isinstance(value, str):
        if _UNQUOTED_SYMBOL.fullmatch(validate_text(value)):
            return value
        return "|" + value.replace("\\", "\\\\").replace("|", "\\|") + "|"
    if isinstance(value, int) and is_soar_integer(value):
        return str(value)
    digits, separator, exponent = repr(float(value)).partition("e")
    return (digits if "." in digits else digits + ".0") + separator + exponent


def is_soar_integer(value: int) -> bool:
    return -(2**63) <= value < 2**63


def find_bound_variable(tests: Tests) -> Variable | None:
    variables = (value for relation, value in tests if relation in ("=", "$"))
    return next((value for value in variables if isinstance(value, Variable)), None)


def validate_text(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"{quote_value(text)} has a character that Soar cannot hold; rename it")
    return text


def iter_patterns(conditions: Iterable[Condition]) -> Iterator[Pattern]:
    for condition in conditions:
        if isinstance(condition, Pattern):
            yield condition
        else:
            yield from iter_patterns(condition.conditions)


def iter_tests(conditions: Iterable[Condition]) -> Iterator[Test]:
    for pattern in iter_patterns(conditions):
        yield from pattern.subject
        for slot in pattern.slots:
            yield from (test for tests in (*slot.path, slot.value) for test in tests)


def iter_constants(tests: Iterable[Test]) -> Iterator[Constant]:
    for _, value in tests:
        if not isinstance(value, Variable):
            yield from value if isinstance(value, tuple) else (value,)


def iter_calls(parts: Iterable[Make | Value | None]) -> Iterator[Call]:
    for part in parts:
        if isinstance(part, Call):
            yield part
            yield from iter_calls(part.arguments)
        elif isinstance(part, Make):
            yield from iter_calls((*part.path, part.value, part.referent))


def format_tests(tests: Tests) -> str:
    texts = list(map(_format_test, tests))
    return texts[0] if len(texts) == 1 else f"{{ {' '.join(texts)} }}" * bool(texts)


def _format_test(test: Test) -> str:
    relation, value = test
    if not isinstance(value, tuple):
        return f"{relation} {_format_value(value)}".removeprefix("= ")
    return f"<< {' '.join(map(format_symbol, value))} >>" if relation == "<<" else relation


def _join_path(steps: Iterable[str]) -> str:
    """Put spaces around a dot that could otherwise be read as part of a number."""
    first, *others = steps
    for step in others:
        is_ambiguous = step[0].isdigit() or first[-1].isdigit() or first[-1] in "+-"
        first += f" . {step}" if is_ambiguous else f".{step}"
    return first


def format_condition(condition: Condition) -> str:
    if isinstance(condition, Negation):
        return f"-{{ {' '.join(map(format_condition, condition.conditions))} }}"
    parts = [condition.kind, format_tests(condition.subject)]
    for slot in condition.slots:
        path = _join_path(map(format_tests, slot.path))
        parts += [f"{'-' * slot.negated}^{path}", format_tests(slot.value), "+" * slot.acceptable]
    return f"({' '.join(filter(None, parts))})"


def _format_action(action: Make | Call) -> str:
    if isinstance(action, Call):
        return _format_value(action)
    parts = [
        _format_value(action.subject),
        "^" + _join_path(map(_format_value, action.path)),
        _format_value(action.value),
    ]
    parts += [action.preference] * (action.preference != "+")
    parts += [] if action.referent is None else [_format_value(action.referent)]
    return f"({' '.join(parts)})"


def _format_value(value: Value) -> str:
    if isinstance(value, Call):
        name = (
            value.function
            if value.function in ("+", "-", "*", "/")
            else format_symbol(value.function)
        )
        return f"({' '.join([name, *map(_format_value, value.arguments)])})"
    return f"<{value.name}>" if isinstance(value, Variable) else format_symbol(value)
