"""A rule set as one JavaScript file. Users' text appears only in escaped JSON strings."""

import json
from collections.abc import Iterator
from typing import Any

from rulepress.backends.templates import TemplateExpander
from rulepress.expressions.nodes import Expression, Literal, Lookup, Name, Operation
from rulepress.expressions.operators import MEMBERSHIPS, OPERATORS
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.categories import build_spelling_maps
from rulepress.rules.lowering import lower_rules
from rulepress.rules.program import EXCEPTION, UNDEFINED, get_input_bound
from rulepress.rules.rule import Assignments, get_outcome_actions

_RUNTIME = """function _readNumber(value, bound) {
  const number = value == null || String(value).trim() === "" ? NaN : Number(value);
  return Math.abs(number) < bound ? number : undefined;
}

function _readText(value, spellings) {
  if (value == null || value !== value || value === "") return undefined;
  const text = String(value).trim() || value[0];
  return spellings.get(text) ?? text;
}

function _createResult(outcome, rules, values, exception) {
  const actions = OUTCOMES[outcome] ?? [];
  return { outcome, actions, rules, values, value: values[ACTIONS.length ? outcome : 0], exception };
}

function _createError(error) {
  return { ..._createResult(-1, [], [], false), error };
}

function _toRow(state) {
  return FEATURES.map((name) => (Object.hasOwn(state, name) ? state[name] : undefined));
}

// The action, an array for a set of actions, or null. `state` maps feature names to values.
function act(state) {
  const { outcome, actions, value, outputs } = decide(_toRow(state));
  if (outputs) return outputs.length > 1 ? outputs : outputs[0];
  if (!ACTIONS.length) return value ?? null;
  return outcome >= ACTIONS.length ? actions.map((index) => ACTIONS[index]) : ACTIONS[outcome] ?? null;
}

// For patterns: the value of an action or of the state, or null.
function value(state, action) {
  return decide(_toRow(state)).values[ACTIONS.length ? ACTIONS.indexOf(action) : 0] ?? null;
}"""
_DECIDE_COMMENT = """\
// `row` has every feature, in order. Returns the indices of the `actions` and of the deciding
// `rules`, the `value` for patterns, the `outputs` of a numeric action, whether an `exception`
// decided, and an `error` if it is invalid."""


def generate_javascript_source(rules: BaseRuleSet) -> str:
    """Return a script that defines `rulepress`, and exports it under CommonJS."""
    generator = _JavaScriptGenerator(rules)
    body = [f"  {line}" for line in generator.generate_body()]
    action_indices = {action: index for index, action in enumerate(rules.actions)}
    outcomes = [
        [action_indices[action] for action in get_outcome_actions(o)]
        for o in generator.program.outcomes
    ]
    constants = [
        f"const FEATURES = {_format_json([feature.name for feature in rules.features])};",
        f"const ACTIONS = {_format_json(rules.actions)};",
        f"const OUTCOMES = {_format_json(outcomes)};",
        *generator.constants,
    ]
    blocks = [
        f'// Written by rulepress: {rules.format_size()}.\nconst rulepress = (() => {{\n"use strict";',
        "\n".join([_DECIDE_COMMENT, "function decide(row) {", *body, "}"]),
        _RUNTIME,
        *generator.templates.get_used_helpers(),
        "\n".join(constants),
        "return { FEATURES, ACTIONS, act, value, decide };\n})();",
        'if (typeof module === "object") module.exports = rulepress;',
    ]
    return "\n\n".join(blocks) + "\n"


class _JavaScriptGenerator:
    def __init__(self, rules: BaseRuleSet) -> None:
        self.rules, self.program = rules, lower_rules(rules)
        self.templates, self.constants = TemplateExpander("javascript"), list[str]()
        symbol_table = self.program.symbol_table
        self.variables = {
            name: f"${name if name.isascii() and name.isidentifier() else index}"
            for index, name in enumerate([*symbol_table.features, *symbol_table.definitions])
        }

    def generate_body(self) -> Iterator[str]:
        program = self.program
        yield from self._generate_inputs()
        if program.exceptions:
            variable = self.variables[program.exception_name]
            yield f"const {variable} = {self._generate_exception_lookup()};"
        for name, body in program.get_assignments(with_contributions=True).items():
            yield f"const {self.variables[name]} = {self._format(body)};"
        yield f"const values = [{', '.join(map(self._format, program.values))}];"
        if program.contributions:
            yield "function findRules(outcome) {"
            yield "  const rules = new Set();"
            for rule_index, condition, outcome in program.contributions:
                guard = "" if outcome is None else f"outcome === {outcome} && "
                yield f"  if ({guard}{self._format(condition)}) rules.add({rule_index});"
            yield "  return [...rules];"
            yield "}"
        for conditions, outcome, rule_index, _ in program.branches:
            test = f"if ({' && '.join(map(self._format, conditions))}) " if conditions else ""
            yield test + self._format_return(outcome, rule_index)
        if not program.branches or program.branches[-1].conditions:
            yield self._format_return(-1, -1)

    def _format_return(self, outcome: int, rule_index: int) -> str:
        if outcome == UNDEFINED:
            return 'return _createError("divides by zero, or indexes out of range");'
        rules = f"[{rule_index}]" if rule_index >= 0 else "[]"
        rules = f"findRules({outcome})" if self.program.contributions else rules
        is_exception = _format_json(rule_index == EXCEPTION)
        result = f"_createResult({outcome}, {rules}, values, {is_exception})"
        if outcome >= 0 and isinstance(action := self.program.outcomes[outcome], Assignments):
            outputs = ", ".join(f"+({self._format(node)})" for node in action.expressions)
            result = f"{{ ...{result}, outputs: [{outputs}] }}"
        return f"return {result};"

    def _generate_inputs(self) -> Iterator[str]:
        indices = {feature.name: index for index, feature in enumerate(self.rules.features)}
        spellings = build_spelling_maps(self.rules.known_categories)
        for feature in self.program.inputs:
            cell = f"row[{indices[feature.name]}]"
            if feature.kind == "category":
                code = f"_readText({cell}, {self._add_map(spellings.get(feature.name, {}))})"
            else:
                code = f"_readNumber({cell}, {_format_json(get_input_bound(feature))})"
            yield f"const {self.variables[feature.name]} = {code};"
        variables = ", ".join(self.variables[feature.name] for feature in self.program.inputs)
        yield f'if ([{variables}].includes(undefined)) return _createError("has an invalid input");'

    def _generate_exception_lookup(self) -> str:
        table, key = self.program.exceptions, []
        for column in table.columns:
            variable = self.variables[column.feature.name]
            if aliases := column.get_alias_map():
                variable = f"{self._add_map(aliases)}.get({variable}) ?? {variable}"
            key.append(variable)
        entries = dict(zip(table.iter_keys(), table.outcome_indices.tolist(), strict=True))
        name = self._add_map(entries, ".map(([key, outcome]) => [JSON.stringify(key), outcome])")
        return f"{name}.get(JSON.stringify([{', '.join(key)}])) ?? -1"

    def _add_map(self, entries: dict[Any, Any], conversion: str = "") -> str:
        name = f"MAP_{len(self.constants)}"
        self.constants.append(
            f"const {name} = new Map({_format_json([*entries.items()])}{conversion});"
        )
        return name

    def _format(self, node: Expression) -> str:
        """Return code that needs no further parentheses. A boolean converts to 1 or 0 as needed."""
        match node:
            case Literal(value):
                return _format_json(value)
            case Name(name):
                return self.variables[name]
            case Lookup(_, index, members):
                variables = ", ".join(self.variables[name] for name in members)
                return f"([{variables}][+({self._format(index)})] ?? 0)"
        assert isinstance(node, Operation)
        operator, operands = OPERATORS[node.operator], list(map(self._format, node.operands))
        if node.operator == "not":
            return f"!{operands[0]}"
        if node.operator in ("and", "or"):
            return f"({(' && ' if node.operator == 'and' else ' || ').join(operands)})"
        if node.operator in MEMBERSHIPS:
            sign = "+" * (self.program.symbol_table.infer_type(node.operands[0]).kind != "text")
            negation = "!" * (node.operator == "not in")
            return f"{negation}[{', '.join(operands[1:])}].includes({sign}({operands[0]}))"
        code = self.templates.expand(operator.javascript, operands)
        return f"({code})" if operator.result_kind == "truth" else code


def _format_json(value: Any) -> str:
    """Escape `<` too, so that the script can be embedded in HTML."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
