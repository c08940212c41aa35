"""S-expressions with line numbers, and the PDDL syntax that domains and problems share."""

import math
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rulepress._utils.exceptions import InputError, format_list, quote_value
from rulepress._utils.limits import MAX_NESTING

MAX_CHARACTERS = 64 << 20
REQUIREMENTS = (":strips", ":typing", ":negative-preconditions", ":equality", ":action-costs")
_UNSUPPORTED_FORMS = {
    "or": ":disjunctive-preconditions",
    "imply": ":disjunctive-preconditions",
    "exists": ":existential-preconditions",
    "forall": ":universal-preconditions",
    "when": ":conditional-effects",
    "preference": ":preferences",
    "oneof": ":non-deterministic",
    "probabilistic": ":probabilistic-effects",
    **dict.fromkeys(
        ("<", ">", "<=", ">=", "assign", "increase", "decrease", "scale-up", "scale-down"),
        ":numeric-fluents",
    ),
}
# A list without nested lists is one token, which halves the time to read a large problem.
_TOKEN = re.compile(r"\([^()\n]*+\)|[()\n]|[^\s()]++")


class Expression(list[Any]):
    """The items between two parentheses: lower-case names and nested expressions."""

    __slots__ = ("line",)
    line: int

    def create_error(self, message: str) -> InputError:
        return InputError(f"line {self.line}: {message}")

    @property
    def head(self) -> str:
        return self[0] if self and isinstance(self[0], str) else ""

    def get_expression(self, index: int, description: str) -> Expression:
        if index >= len(self) or not isinstance(self[index], Expression):
            found = quote_value(self[index]) if index < len(self) else "nothing"
            raise self.create_error(f"expected {description} in parentheses, but found {found}")
        return self[index]

    def get_name(self, index: int, description: str) -> str:
        if index >= len(self) or not isinstance(self[index], str):
            raise self.create_error(f"expected {description}")
        return self[index]


def parse_definition(text: str, kind: str) -> tuple[str, list[Expression]]:
    """Return the name and the sections of `(define (KIND NAME) ...)`."""
    root = _parse_expressions(text)
    definition = root.get_expression(0, f"define ({kind} NAME) ...")
    if len(root) > 1:
        extra = root[1] if isinstance(root[1], Expression) else definition
        raise extra.create_error("text follows the end of (define ...); check the parentheses")
    header = definition.get_expression(1, f"{kind} NAME")
    if definition.head != "define" or header.head != kind:
        raise header.create_error(
            f"expected (define ({kind} NAME) ...), but found {quote_value(header.head)}"
        )
    sections = [definition.get_expression(i, "a section") for i in range(2, len(definition))]
    for section in sections:
        for index in range(1, len(section)) if section.head == ":requirements" else ():
            if (name := section.get_name(index, "a requirement")) not in REQUIREMENTS:
                raise section.create_error(
                    f"the requirement {quote_value(name)} is not supported; "
                    f"supported are {format_list(REQUIREMENTS)}"
                )
    return header.get_name(1, f"the name of the {kind}"), sections


def parse_typed_list(parent: Expression, start: int) -> list[tuple[str, tuple[str, ...]]]:
    """Return each name of `a b - type c` with its alternative types."""
    entries: list[tuple[str, tuple[str, ...]]] = []
    names, index = list[str](), start
    while index < len(parent):
        name = parent.get_name(index, "a name or '- TYPE', not a list in parentheses")
        index += 1
        if name[0] != "-":
            names.append(name)
            continue
        if name != "-":
            types = [name[1:]]
        elif index < len(parent) and getattr(either := parent[index], "head", "") == "either":
            types = [either.get_name(i, "a type") for i in range(1, max(len(either), 2))]
        else:
            types = [parent.get_name(index, "a type after '-'")]
        index += name == "-"
        entries += [(typed_name, tuple(types)) for typed_name in names]
        names = []
    return entries + [(name, ("object",)) for name in names]


def iter_conjuncts(expression: Expression) -> Iterator[Expression]:
    if expression.head == "and":
        for index in range(1, len(expression)):
            yield from iter_conjuncts(expression.get_expression(index, "a literal"))
    elif expression:
        yield expression


def split_negation(expression: Expression) -> tuple[Expression, bool]:
    """Return the atom of a literal, and whether the literal is positive."""
    if expression.head != "not":
        return expression, True
    if len(expression) > 2 or expression.get_expression(1, "an atom").head in ("and", "not"):
        raise expression.create_error("'not' takes exactly one atom")
    return expression[1], False


def reject_unsupported_form(expression: Expression) -> None:
    if requirement := _UNSUPPORTED_FORMS.get(expression.head):
        raise expression.create_error(
            f"{quote_value(expression.head)} needs {requirement}, which is not supported"
        )


def parse_cost(parent: Expression, item: str | Sequence[Any]) -> float:
    try:
        if isinstance(item, str) and 0 <= (cost := float(item)) < math.inf:
            return cost
    except ValueError:
        pass
    raise parent.create_error(f"expected a non-negative number, but found {quote_value(item)}")


def _parse_expressions(text: str) -> Expression:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"too many characters: the limit is {MAX_CHARACTERS:,}")
    text = re.sub(r";[^\n]*", "", re.sub(r"\r\n?", "\n", text)).lower()
    current, line = Expression(), 1
    current.line, parents = line, []
    for token in _TOKEN.findall(text):
        if token == "\n":
            line += 1
        elif token[0] == "(":
            child = Expression(map(sys.intern, token[1:-1].split()))
            child.line = line
            current.append(child)
            if token == "(":
                parents.append(current)
                current = child
                if len(parents) > MAX_NESTING:
                    raise child.create_error(f"too many nested lists: the limit is {MAX_NESTING}")
        elif token != ")":
            current.append(sys.intern(token))
        elif parents:
            current = parents.pop()
        else:
            raise InputError(f"line {line}: this ')' has no matching '('")
    if parents:
        raise current.create_error("a '(' on this line is never closed")
    return current
