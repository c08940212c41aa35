"""Users' conditions on a state and on the rules' decision in it: `never` and `assume`."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulepress._utils.exceptions import InputError, prefix_errors, quote_value, suggest_name
from rulepress._utils.parameters import format_parameter
from rulepress._utils.types import Array, Constant
from rulepress.data.features import Feature, normalize_label
from rulepress.evaluation.decisions import State, list_actions
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.logic import TRUE
from rulepress.expressions.nodes import (
    CandidateAction,
    Expression,
    Literal,
    Name,
    Operation,
    Word,
    get_children,
    iter_nodes,
    replace_children,
)
from rulepress.expressions.parser import parse_expression
from rulepress.expressions.symbol_table import SymbolTable, UnknownNameError
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.lowering import ProgramBuilder
from rulepress.rules.rule import Rule
from rulepress.rules.states import bind_states


def list_domains(rules: BaseRuleSet) -> tuple[Feature, ...]:
    """Return the features, each text feature with every category that the rules know."""
    return tuple(
        replace(
            f,
            categories=tuple(
                dict.fromkeys([*f.categories, *sorted(rules.referenced_texts.get(f.name, ()))])
            ),
            has_other_categories=f.has_other_categories or not f.categories,
        )
        if f.kind == "category"
        else f
        for f in rules.features
    )


class Case(NamedTuple):
    """A condition with one action substituted."""

    condition: Expression
    failure: Expression  # where it divides by zero or indexes out of range


class StateCondition:
    """The conjunction of some texts, each given with the name of its parameter.

    `cases` has one entry for each action, then one for no action, which equals nothing and is not
    ordered. The rules' numeric results are additional features, named in `result_names`.
    """

    def __init__(self, rules: BaseRuleSet, texts: Sequence[tuple[str, str]]) -> None:
        self.features = list_domains(rules)
        names = [o.name for o in rules.outputs] or ["value"] * (rules.select == "specific")
        self.result_names = [] if rules.actions else [f"action.{name}" for name in names]
        results = tuple(Feature(name, "float") for name in self.result_names)
        scope = BaseRuleSet(
            self.features + results, rules.actions, (), "first", rules.definitions, rules.attributes
        )
        self.conditions = tuple(self._parse(scope.symbol_table, *pair) for pair in texts)
        self.rules = replace(scope, rules=(Rule(self.conditions, CandidateAction()),))
        without_action = replace(
            self.rules,
            actions=_append_blank(rules.actions),
            attributes={name: _append_blank(values) for name, values in rules.attributes.items()},
        )
        builders = [ProgramBuilder(self.rules)] * len(rules.actions)
        builders.append(ProgramBuilder(without_action))
        self.cases = [
            Case(b.lower_conjunction(self.conditions, a), b.build_failure(self.conditions, a))
            for a, b in enumerate(builders)
        ]
        definitions = builders[0].definitions | builders[-1].definitions
        self.symbol_table = SymbolTable(scope.symbol_table.features, definitions=definitions)
        self.mentions_action = any(map(scope.symbol_table.mentions_action, self.conditions))

    def _parse(self, symbol_table: SymbolTable, parameter: str, text: str) -> Expression:
        with prefix_errors(f"{format_parameter(parameter)} {quote_value(text)}"):
            try:
                node = self._resolve_results(symbol_table, parse_expression(text))
                node = symbol_table.check_condition(node)
                self._validate_texts(symbol_table, node)
            except UnknownNameError as error:
                word = re.search(rf"(?<![\w.]){re.escape(error.name)}(?![\w.])", text)
                raise InputError(f"column {word.start() + 1 if word else 1}: {error}") from None
        return node

    def _resolve_results(self, symbol_table: SymbolTable, node: Expression) -> Expression:
        """`torque` and `action.torque` name an output, and so does `action` if it is the only one."""
        match node:
            case Word("action") if len(self.result_names) == 1:
                return Name(self.result_names[0])
            case Word(name) | Name(name) if name not in symbol_table.types:
                if f"action.{name}" in self.result_names:
                    return Name(f"action.{name}")
            case Word(name) if name in self.result_names:
                return Name(name)
        children = (self._resolve_results(symbol_table, child) for child in get_children(node))
        return replace_children(node, tuple(children))

    def _validate_texts(self, symbol_table: SymbolTable, root: Expression) -> None:
        """Refuse a misspelled quoted text, which would make a proof vacuous."""
        open_names = {f.name for f in self.features if f.has_other_categories}
        for node in iter_nodes(root):
            operands = node.operands if isinstance(node, Operation) else ()
            texts = [n.value for n in operands if isinstance(n, Literal) and type(n.value) is str]
            for variable in (n for n in operands if texts and not isinstance(n, Literal)):
                known = symbol_table.infer_type(variable).categories
                is_open = not open_names.isdisjoint(symbol_table.find_dependencies([variable]))
                for text in set(texts) - known:
                    if not is_open or normalize_label(text) in map(normalize_label, known):
                        message = (
                            f"{quote_value(text)} is not a value of {symbol_table.format(variable)}"
                        )
                        raise UnknownNameError(
                            f"{message}; {suggest_name(text, sorted(known))}", text
                        )

    def bind_states(self, states: Any, results: Sequence[float] = ()) -> EvaluationContext:
        """Return a context for `cases`. Without `results`, they are NaN."""
        names = self.rules.used_names.difference(self.result_names)
        state_features = {f.name: self.symbol_table.features[f.name] for f in self.features}
        context = bind_states(SymbolTable(state_features), names, states)
        values = dict.fromkeys(self.result_names, math.nan)
        values.update(zip(self.result_names, results, strict=False))
        columns = {name: np.full(context.size, float(value)) for name, value in values.items()}
        return EvaluationContext(
            self.symbol_table,
            {**context.columns, **columns},
            context.texts,
            context.size,
            is_strict=False,
        )

    def evaluate_case(self, context: EvaluationContext, index: int) -> Array:
        """Return where the condition holds. Raise InputError if it is undefined for an action."""
        condition, failure = self.cases[index]
        is_undefined = context.evaluate(failure)
        has_action = 0 <= index < len(self.rules.actions)
        if is_undefined.any() and (has_action or not self.mentions_action):
            self._raise_undefined(context.take(np.flatnonzero(is_undefined)), index)
        return context.evaluate(condition) & ~is_undefined

    def _raise_undefined(self, context: EvaluationContext, index: int) -> None:
        table = self.rules.symbol_table
        strict = EvaluationContext(table, context.columns, context.texts, context.size)
        strict.action = index if self.mentions_action else None
        strict.evaluate(Operation("and", (TRUE, *self.conditions)))

    def is_satisfied(self, state: State, decision: Any = None) -> bool:
        """`decision` is that of `predict_decision`. Of a set of actions, any one may satisfy it."""
        results, actions = list[float](), self.rules.actions
        if decision is not None and self.result_names:
            results = list(decision.values()) if isinstance(decision, dict) else [decision]
        indices = [actions.index(action) for action in list_actions(decision) if actions]
        context = self.bind_states(state, results)
        return any(self.evaluate_case(context, i)[0] for i in indices or [len(actions)])


def _append_blank(values: tuple[Constant, ...]) -> tuple[Constant, ...]:
    return (*values, "" if any(isinstance(value, str) for value in values) else math.nan)
