"""Record where an agent's working memory holds each feature and action of its dump.

The record is text of Soar conditions, which `backends.soar.replacement` parses again.
"""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

from rulepress._utils.types import Constant
from rulepress.io.formats._soar_constraints import AttributeDomain, Constraint
from rulepress.io.formats._soar_graph import ConditionGraph, Constraints, KeyedStep, Node, Path
from rulepress.productions.nodes import Make, Variable, format_symbol, format_tests

MAX_OPERATOR_DEPTH = 3
MAX_STATE_DEPTH = 4
VALUE = "<value>"


def format_variable(path: Path) -> str:
    """Name an object after its path, such as <jug_3>. Different paths get different names."""
    steps = (re.sub(r"[^A-Za-z0-9_-]", lambda match: f"%{ord(match[0])}%", step) for step in path)
    return f"<{'*'.join(steps)}>"


def format_path_conditions(path: Path, test: str, subject: str = "<s>", prefix: Path = ()) -> str:
    """Return conditions that apply `test` at the end of `path`. `prefix` is the subject's path."""
    conditions, attributes = [], []
    for index, step in enumerate(path):
        attributes.append(
            format_symbol(step.attribute if isinstance(step, KeyedStep) else str(step))
        )
        if isinstance(step, KeyedStep):
            object_path, is_last = prefix + path[: index + 1], index == len(path) - 1
            variable = format_variable(object_path)
            key = format_tests(step.key_tests)
            tests = f"{test * is_last} {key.strip('{}') * (not step.key_path)}".strip()
            value = f"{{ {variable} {tests} }}" if tests else variable
            conditions.append(f"({subject} ^{'.'.join(attributes)} {value})")
            if step.key_path:
                conditions.append(format_path_conditions(step.key_path, key, variable, object_path))
            subject, attributes = variable, []
    if attributes:
        conditions.append(f"({subject} ^{'.'.join(attributes)} {test})")
    return " ".join(conditions)


def describe_scope(rules: Sequence[Constraints], paths: Container[Path] | None = None) -> str:
    """Return the tests of values that every rule has, optionally only those of `paths`."""
    shared = [
        (path, constraint)
        for path, constraint in rules[0].items()
        if constraint.tests
        and (paths is None or path in paths)
        and not constraint.is_negated
        and all(r.get(path) == constraint for r in rules)
    ]
    return " ".join(
        format_path_conditions(path, format_tests(constraint.tests)) for path, constraint in shared
    )


def describe_feature(
    path: Path, domain: AttributeDomain, values: Mapping[Constant, Constant]
) -> str | list[list[Constant]]:
    """Return conditions that bind <value>, or else pairs of conditions and a value of the feature.

    `values` maps each level of `domain` that the table has to its value there.
    """
    if all(level in domain.constants and value == level for level, value in values.items()):
        return format_path_conditions(path, VALUE)
    tests = {level: format_symbol(level) for level in domain.constants}
    tests |= {label: format_tests(range_tests) for label, range_tests in domain.ranges.items()}
    cases = {level: format_path_conditions(path, test) for level, test in tests.items()}
    is_present = format_path_conditions(path, VALUE)
    others = " ".join(f"-{{ {conditions} }}" for conditions in cases.values())
    cases[domain.other] = (
        f"{is_present} {others}" if domain.absent in domain.levels else others or is_present
    )
    cases[domain.absent] = f"-{{ {is_present} }}"
    return [[cases[level], value] for level, value in values.items()]


def describe_operators(
    rules: Sequence[tuple[ConditionGraph, Make]], actions: Sequence[str]
) -> dict[str, Any]:
    """Return, for each action, the conditions on <o> that all of its rules have."""
    shared: dict[str, set[tuple[Path, Constraint | Path]]] = {}
    for (graph, make), action in zip(rules, actions, strict=True):
        assert isinstance(make.value, Variable)
        below = list(_iter_paths(graph, make.value, MAX_OPERATOR_DEPTH))
        tests: set[tuple[Path, Constraint | Path]] = {
            (path, node)
            for path, node in below
            if isinstance(node, Constraint) and not node.is_presence
        }
        arguments = {
            node: path
            for path, node in below
            if len(path) == 1 and isinstance(node, Variable) and node in graph.labels
        }
        for path, node in _iter_paths(graph, make.subject, MAX_STATE_DEPTH) if arguments else ():
            if node in arguments and path[0] != "operator":
                tests.add((arguments[node], path))
        shared[action] = shared.get(action, tests) & tests
    multivalued = {
        attribute
        for graph, make in rules
        if isinstance(make.value, Variable)
        for attribute, children in graph.edges[make.value].items()
        if len(children) > 1
    }
    return {
        action: " ".join(
            _format_operator_test(path, operand, index, multivalued)
            for index, (path, operand) in enumerate(
                sorted(tests, key=lambda test: (test[0] != ("name",), repr(test)))
            )
        )
        for action, tests in shared.items()
    }


def _format_operator_test(
    path: Path, operand: Constraint | Path, index: int, multivalued: Container[str]
) -> str:
    """An argument with one value keeps one variable in all of its tests."""
    is_single = path[0] not in multivalued
    variable = format_variable(("o", path[0]) if is_single else ("o", path[0], str(index)))
    argument = format_path_conditions(path[:1], variable, "<o>")
    if not isinstance(operand, Constraint):
        return f"{argument} {format_path_conditions(operand, variable)}"
    test = format_tests(operand.tests)
    if operand.is_negated or len(path) == 1:
        return "-" * operand.is_negated + format_path_conditions(path, test, "<o>")
    return f"{argument} {format_path_conditions(path[1:], test, variable)}"


def _iter_paths(graph: ConditionGraph, node: Node, depth: int) -> Iterator[tuple[Path, Node]]:
    for attribute, children in graph.edges.get(node, {}).items() if depth else ():
        for child in children:
            yield (attribute,), child
            yield from (
                ((attribute, *path), end) for path, end in _iter_paths(graph, child, depth - 1)
            )
