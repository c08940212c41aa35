"""Methods: rules that match the world by a join, and whose action is a sequence of steps."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rulepress.expressions.quoting import format_constant
from rulepress.pro5.language.printer import LINE_WIDTH, format_comment, format_term, format_value
from rulepress.relations.literals import VIA, Binding, Literal, Variable
from rulepress.relations.routes import Link

_PREDICATE = re.compile(r"[^\W\d_]\w*(?:-\w+)*")


class MethodStep(NamedTuple):
    verb: str  # get or do, with one literal; or find, with a conjunction
    literals: tuple[Literal, ...]


@dataclass(frozen=True)
class Method:
    goal: Literal | None  # None for a reflex, which applies under every goal
    conditions: tuple[Literal, ...]
    steps: tuple[MethodStep, ...]
    value: float = 0.0
    comment: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    @property
    def subgoals(self) -> list[Literal]:
        return [step.literals[0] for step in self.steps if step.verb == "get"]

    @property
    def literals(self) -> list[Literal]:
        """The conditions, and the literals of all steps."""
        return [*self.conditions, *(literal for step in self.steps for literal in step.literals)]

    def substitute(self, binding: Binding) -> Method:
        return replace(
            self,
            goal=self.goal and self.goal.substitute(binding),
            conditions=tuple(literal.substitute(binding) for literal in self.conditions),
            steps=tuple(
                MethodStep(verb, tuple(literal.substitute(binding) for literal in literals))
                for verb, literals in self.steps
            ),
        )


def format_literal(literal: Literal, is_nested: bool = False) -> str:
    predicate, terms, positive, modality = literal
    wrappers = ["Not"] * (not positive) + modality.split()
    is_identifier = _PREDICATE.fullmatch(predicate) and predicate != "Not"
    name = predicate if is_identifier else format_constant(predicate, None)
    if not (terms or wrappers or is_nested) and format_term(predicate) == name:
        return name
    groups = [terms[: len(terms) // 2], terms[len(terms) // 2 :]] if modality == VIA else [terms]
    text = ", ".join(f"{name}({', '.join(map(format_term, group))})" for group in groups)
    return "".join(f"{wrapper}(" for wrapper in wrappers) + text + ")" * len(wrappers)


def format_method(method: Method) -> str:
    steps = [f"{verb}({', '.join(map(format_literal, body))})" for verb, body in method.steps]
    conditions = _format_call("w(find(", map(format_literal, method.conditions), "))")
    arguments = [
        conditions if method.conditions else "w()",
        f"w(a({format_literal(method.goal)}))" if method.goal else "w()",
        _format_call("steps(", steps, ")"),
        *([format_value(method.value)] if method.value else []),
    ]
    is_short = sum(len(argument) + 2 for argument in arguments) + 5 <= LINE_WIDTH
    separator = ", " if is_short else ",\n     "
    return f"{format_comment(method.comment)}rule({separator.join(arguments)});\n"


def format_link(link: Link) -> str:
    arguments = [
        format_literal(link.source),
        format_literal(link.target),
        f"find({', '.join(map(format_literal, link.conditions))})",
        link.cost.name if isinstance(link.cost, Variable) else format_value(link.cost),
    ]
    return f"link({', '.join(arguments)});\n"


def describe_method(method: Method) -> str:
    """Return a sentence such as `To make Lit(y): find Wired(x, y), get Power, then Press(x).`"""
    steps = [MethodStep("find", method.conditions)] * bool(method.conditions) + [*method.steps]
    phrases = [
        f"{verb} {' and '.join(map(format_literal, literals))}".removeprefix("do ")
        for verb, literals in steps
    ]
    if len(phrases) > 1:
        phrases[-1] = f"then {phrases[-1]}"
    prefix = f"To make {format_literal(method.goal)}" if method.goal else "Whenever possible"
    return f"{prefix}: {', '.join(phrases)}."


def _format_call(opening: str, items: Iterable[str], closing: str) -> str:
    """Join `items` with commas, wrapping lines at `LINE_WIDTH`."""
    indent, lines = " " * (len("rule(") + len(opening)), list[str]()
    for item in items:
        if lines and len(indent) + len(lines[-1]) + len(item) + 5 <= LINE_WIDTH:
            lines[-1] += f", {item}"
        else:
            lines.append(item)
    return opening + f",\n{indent}".join(lines) + closing
