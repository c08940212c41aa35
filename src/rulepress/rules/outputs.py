"""Parse, check and format `output` lines, and the assignments that rules make to outputs."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from rulepress._utils import limits
from rulepress._utils.exceptions import InputError, prefix_errors, quote_value, suggest_name
from rulepress.data.numbers import to_python_number
from rulepress.data.outputs import Output
from rulepress.expressions.nodes import Expression, Literal, make_operation
from rulepress.expressions.quoting import format_name
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.rules.rule import Assignments
lazy from rulepress.expressions.parser import Statement


def parse_outputs(statements: Sequence[Statement]) -> tuple[Output, ...]:
    outputs: dict[str, Output] = {}
    for statement in statements:
        names, kind, low, high = statement.parts
        with prefix_errors(f"line {statement.line}"):
            if kind not in ("int", "float"):
                raise InputError(f"an output is int or float, not {quote_value(kind)}")
            if low > high:
                raise InputError(f"the lower bound {low:g} exceeds the upper bound {high:g}")
            is_exact = all(
                b.is_integer() and abs(b) < limits.MAX_EXACT_INTEGER for b in (low, high)
            )
            if kind == "int" and not is_exact:
                raise InputError("an int output needs integer bounds, as in: int from 0 to 4")
            for name in names:
                if name in outputs:
                    raise InputError(f"the output {quote_value(name)} is declared twice")
                outputs[name] = Output(name, low, high, kind == "int")
    limits.require_at_most(len(outputs), limits.MAX_OUTPUTS, "outputs")
    return tuple(outputs.values())


def parse_assignments(
    parts: Any, outputs: Sequence[Output], symbol_table: SymbolTable
) -> Assignments:
    """`parts` is a list of (name, expression) pairs. Every output must have exactly one."""
    names = [output.name for output in outputs]
    if not isinstance(parts, list):
        raise InputError(
            f"with 'output' lines, a rule ends in {format_name(names[0])} = EXPRESSION"
        )
    expressions = {}
    for name, node in parts:
        if name not in names:
            raise InputError(f"unknown output {quote_value(name)}; {suggest_name(name, names)}")
        if name in expressions:
            raise InputError(f"the output {quote_value(name)} is assigned twice")
        expressions[name] = symbol_table.check_expression(node)
        if symbol_table.infer_type(expressions[name]).kind == "text":
            raise InputError(f"the output {quote_value(name)} must be a number, not text")
    if missing := [name for name in names if name not in expressions]:
        raise InputError(f"this rule does not assign the output {quote_value(missing[0])}")
    return Assignments(tuple(names), tuple(expressions[name] for name in names))


def format_output_lines(outputs: Sequence[Output]) -> Iterator[str]:
    for (low, high, is_integer), group in groupby(outputs, lambda output: output[1:]):
        bounds = "".join(
            f" {word} {to_python_number(float(bound))!r}"
            for word, bound in (("from", low), ("to", high))
            if math.isfinite(bound)
        )
        names = ", ".join(format_name(output.name) for output in group)
        yield f"output {names}: {'int' if is_integer else 'float'}{bounds}"


def build_bounded_expression(node: Expression, output: Output) -> Expression:
    """Clip `node` to the output's bounds, and round an integer half up."""
    for operator, bound in (("max", output.low), ("min", output.high)):
        if math.isfinite(bound):
            node = make_operation(operator, node, Literal(float(bound)))
    if output.is_integer:
        node = make_operation("//", make_operation("+", node, Literal(0.5)), Literal(1))
    return node
