"""Format facts, rules and goals as text that parses back to equal objects."""

import re

from rulepress.expressions.quoting import format_constant
from rulepress.pro5.language.terms import (
    ANY_PATTERN,
    ANYTIME,
    ANYWHERE,
    CAN,
    EMPTY_CLAUSE,
    KEYWORDS,
    NOT,
    REGISTERS,
    SIMPLE,
    SLOT_COUNT,
    Action,
    Rule,
    SemanticFact,
    Term,
    Terms,
    Variable,
    Wildcard,
)

LINE_WIDTH = 100
_NAME = re.compile(r"\w+")


def format_term(term: Term) -> str:
    if isinstance(term, Wildcard):
        return term.value
    if isinstance(term, Variable):
        return term.name
    if isinstance(term, int):
        return str(term)
    is_identifier = _NAME.fullmatch(term) and term[0].isalpha() and not term[0].islower()
    return term if is_identifier and term != "PLS" else format_constant(term, None)


def format_clause(clause: Terms, parenthesized: bool = False) -> str:
    """Return the shortest form. In a two-clause proposition it must be `parenthesized`."""
    time, location, subject, predicate, *objects = clause
    if time in (NOT, CAN) and location == ANYWHERE:
        return f"{time}({format_clause((ANYTIME, *clause[1:]))})"
    if (time, location) == (ANYTIME, ANYWHERE):
        arguments = [subject, *objects]
        while arguments and arguments[-1] == 0:
            arguments.pop()
        if arguments and isinstance(predicate, str) and predicate not in (NOT, CAN):
            is_identifier = (
                len(predicate) > 1
                and _NAME.fullmatch(predicate)
                and predicate[0].isalpha()
                and predicate[0].islower()
            )
            name = (
                predicate if is_identifier and predicate not in KEYWORDS else format_term(predicate)
            )
            return f"{name}({', '.join(map(format_term, arguments))})"
        if len(arguments) < 2:
            clause = (*arguments, predicate)
    text = ", ".join(map(format_term, clause))
    return f"c({text})" if parenthesized else text


def format_register(register: str, terms: Terms) -> str:
    if terms[0] == SIMPLE and terms[7:] == EMPTY_CLAUSE:
        return f"{register}({format_clause(terms[1:7])})"
    first, second = format_clause(terms[1:7], True), format_clause(terms[7:], True)
    return f"{register}({format_term(terms[0])}, {first}, {second})"


def format_registers(pattern: Terms) -> str:
    parts = (pattern[index : index + SLOT_COUNT] for index in range(0, len(pattern), SLOT_COUNT))
    return ", ".join(
        format_register(register, terms)
        for register, terms in zip(REGISTERS, parts, strict=True)
        if terms != ANY_PATTERN[:SLOT_COUNT]
    )


def format_argument(action: Action) -> str:
    if not action.terms:
        return ""
    if action.verb == "do":
        return format_clause(action.terms)
    return format_register(action.register, action.terms)


def format_comment(comment: str) -> str:
    return "".join(f"// {line}".rstrip() + "\n" for line in comment.splitlines())


def format_value(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def format_statement(statement: SemanticFact | Rule) -> str:
    comments = format_comment(statement.comment)
    if isinstance(statement, SemanticFact):
        return f"{comments}k({format_register('e', statement.terms)});\n"
    action = statement.action
    parts = [
        f"w({format_registers(statement.state)})",
        f"w({format_registers(statement.goal)})",
        f"{action.verb}({format_argument(action)})" if action.terms else action.verb,
        *([format_value(statement.value)] if statement.value else []),
    ]
    separator = ", " if sum(map(len, parts)) + 2 * len(parts) + 5 <= LINE_WIDTH else ",\n     "
    return f"{comments}rule({separator.join(parts)});\n"
