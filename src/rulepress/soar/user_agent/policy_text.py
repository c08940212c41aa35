"""Write relational rules as productions, with variables named after their attributes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from copy import copy

from rulepress._utils.types import Constant
from rulepress.backends.soar.syntax import format_disjunction, make_absence_test, make_production
from rulepress.productions.nodes import format_symbol
from rulepress.soar.user_agent.preference_search import PreferenceRule
from rulepress.soar.user_agent.relational_tests import (
    AttributePath,
    Constraint,
    RelationalFeatures,
    RelationalTest,
)
from rulepress.soar.user_agent.working_memory import Value


class _ConditionWriter:
    """Collects the attribute tests by object. A path with one value keeps one variable."""

    def __init__(self, multivalued_paths: set[AttributePath]) -> None:
        self.multivalued_paths = multivalued_paths
        self.slots: dict[str, list[str]] = {}
        self.variables: dict[AttributePath, str] = {("s",): "<s>", ("o",): "<o>"}
        self.name_counts = Counter({"s": 1, "o": 1})

    def create_nested_writer(self) -> _ConditionWriter:
        """Return the writer of a negation, whose new variables stay local to it."""
        nested = copy(self)
        nested.slots, nested.variables = {}, dict(self.variables)
        return nested

    def add_slot(self, subject: str, attribute: str, test: str) -> None:
        self.slots.setdefault(subject, []).append(f"^{format_symbol(attribute)} {test}".rstrip())

    def add_test(self, test: RelationalTest) -> None:
        anchor = self._bind_path(test.anchor)
        for path, relation, operand in test.constraints:
            is_join = relation == "=" and operand in self.multivalued_paths
            if is_join and test.anchor + path not in self.multivalued_paths:
                assert isinstance(operand, tuple)  # the only value names the variable
                value = self._bind_path(test.anchor + path)
                self.add_slot(self._bind_path(operand[:-1]), operand[-1], value)
                continue
            value = "" if operand is None else self._format_operand(operand)
            parent = self._bind_path(test.anchor + path[:-1], test.anchor, anchor)
            self.add_slot(parent, path[-1], f"{relation} {value}".removeprefix("= "))

    def format_conditions(self) -> list[str]:
        return [f"({subject} {' '.join(slots)})" for subject, slots in self.slots.items()]

    def _format_operand(self, operand: Constant | AttributePath) -> str:
        return self._bind_path(operand) if isinstance(operand, tuple) else format_symbol(operand)

    def _bind_path(
        self, path: AttributePath, anchor: AttributePath = (), variable: str = ""
    ) -> str:
        """Return a variable for a value of `path`. Its prefix `anchor` is bound to `variable`."""
        if path == anchor:
            return variable
        if path in self.variables:
            return self.variables[path]
        parent = self._bind_path(path[:-1], anchor, variable)
        name = re.sub(r"[^A-Za-z0-9]+", "-", path[-1]).strip("-") or "value"
        self.name_counts[name] += 1
        count = self.name_counts[name]
        result = f"<{name}>" if count == 1 else f"<{name}*{count}>"
        self.add_slot(parent, path[-1], result)
        if path not in self.multivalued_paths:
            self.variables[path] = result
        return result


def format_preference(
    number: int,
    rule: PreferenceRule,
    features: RelationalFeatures,
    scope: Mapping[str, Constant],
    operator_names: Iterable[Value | None],
) -> str:
    """The production applies only to `operator_names`, which replace the rule's tests of ^name."""
    writer = _ConditionWriter(features.multivalued_paths)
    has_name_test = _add_scope(writer, scope, operator_names)
    tests = [
        (features.tests[index], is_negated)
        for index, is_negated in rule.conditions
        if not (has_name_test and _is_name_test(features.tests[index]))
    ]
    for test in (test for test, is_negated in tests if not is_negated):
        writer.add_test(test)
    negations = []
    for test in (test for test, is_negated in tests if is_negated):
        (nested := writer.create_nested_writer()).add_test(test)
        (subject, slots), *others = nested.slots.items()
        if others or len(slots) > 1:
            negations.append(make_absence_test(nested.format_conditions()))
        else:
            writer.slots.setdefault(subject, []).append(f"-{slots[0]}")
    kind, preference = ("best", ">") if rule.is_best else ("worst", "<")
    return _format_production(f"{kind}*{number}", writer, negations, preference)


def format_indifference(
    scope: Mapping[str, Constant], operator_names: Iterable[Value | None]
) -> str:
    """Without it the remaining operators would tie, because the RL rules made them indifferent."""
    _add_scope(writer := _ConditionWriter(set()), scope, operator_names)
    return _format_production("indifferent", writer, [], "=")


def _add_scope(
    writer: _ConditionWriter, scope: Mapping[str, Constant], operator_names: Iterable[Value | None]
) -> bool:
    """Add the tests that every production has, and return whether they include the ^name."""
    for attribute, value in scope.items():
        writer.add_slot("<s>", attribute, format_symbol(value))
    writer.add_slot("<s>", "operator", "<o> +")
    names = set(operator_names)
    symbols = sorted(format_symbol(name) for name in names if isinstance(name, str | int))
    if has_name_test := 0 < len(symbols) == len(names):
        writer.add_slot("<o>", "name", format_disjunction(symbols))
    return has_name_test


def _is_name_test(test: RelationalTest) -> bool:
    match test:
        case (("o",), (Constraint(("name",), "=", str() | int()),)):
            return True
    return False


def _format_production(
    name: str, writer: _ConditionWriter, negations: list[str], preference: str
) -> str:
    first, *others = writer.format_conditions()
    conditions = [f"(state {first[1:]}", *others, *negations]
    return make_production(name, conditions, [f"(<s> ^operator <o> {preference})"])
