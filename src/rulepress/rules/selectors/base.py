"""The interface of a selector, and the behaviour that all selectors share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import CandidateAction, Name, iter_names
from rulepress.expressions.quoting import format_constant
from rulepress.rules.base import BaseRuleSet
from rulepress.rules.consequents import ActionResolver, format_consequent
from rulepress.rules.matcher import CHUNK_SIZE, iter_chunks, unpack_flags
from rulepress.rules.rule import Consequent, Outcome, Rule, get_outcome_actions
from rulepress.rules.writer import create_rule_formatter


class Selector(ABC):
    format_consequent = staticmethod(format_consequent)

    def __init__(self, rules: BaseRuleSet) -> None:
        self.rules = rules
        self.action_indices = {action: index for index, action in enumerate(rules.actions)}
        self.format_rule = create_rule_formatter(rules.symbol_table)

    @staticmethod
    @abstractmethod
    def parse_consequent(parts: tuple[Any, ...], actions: ActionResolver) -> Consequent:
        """Interpret the parsed words after `then` or `else`."""

    @abstractmethod
    def select_outcomes(self, context: EvaluationContext) -> tuple[Sequence[Outcome], Array]:
        """Return the possible outcomes, and each state's index among them, or -1 for none."""

    @abstractmethod
    def explain(self, context: EvaluationContext) -> Iterator[str]:
        """Yield the lines that explain the decision in the single state of `context`."""

    @cached_property
    def output_kind(self) -> str:
        """What `predict` returns: "action" or "value"."""
        return "action" if self.rules.actions or self.rules.select != "specific" else "value"

    def find_invalid_rule(self) -> tuple[int, str] | None:
        """Return the index of the first rule that this selector rejects, and the reason."""
        return None

    def values(self, context: EvaluationContext) -> Array:
        raise InputError("these rules choose actions, and give no values")

    def predict(self, context: EvaluationContext) -> Array:
        outcomes, indices = self.select_outcomes(context)
        if set(map(type, outcomes)) in ({int}, {float}) and indices.min(initial=0) >= 0:
            return np.array(outcomes).take(indices, mode="clip")
        return np.fromiter((*outcomes, None), object).take(indices)

    def get_subject_indices(self, rule: Rule) -> Sequence[int]:
        """Return the indices of the actions for which the conditions of `rule` are evaluated."""
        if isinstance(rule.subject, CandidateAction):
            return range(len(self.action_indices))
        return [self.action_indices[action] for action in get_outcome_actions(rule.subject)[:1]]

    def count_uses(self, context: EvaluationContext) -> list[int]:
        """Return, for each rule, the number of decisions to which it contributes."""
        counts = [0] * len(self.rules)
        for rule_index, rows in self.iter_rule_rows(context):
            counts[rule_index] += len(rows)
        return counts

    def iter_rule_rows(self, context: EvaluationContext) -> Iterator[tuple[int, Array]]:
        """Yield a rule's index and rows to whose decision it contributes. An index may repeat."""
        for chunk_index, chunk in enumerate(iter_chunks(context)):
            for rule_index, rows in self._iter_chunk_rule_rows(chunk):
                if len(rows):
                    yield rule_index, rows + chunk_index * CHUNK_SIZE

    def _iter_chunk_rule_rows(self, context: EvaluationContext) -> Iterator[tuple[int, Array]]:
        matches = self.rules.match_states(context)
        for index, rule in enumerate(self.rules):
            for action in self.get_subject_indices(rule):
                flags = unpack_flags(matches.match_rule(index, action), context.size)
                yield index, np.flatnonzero(flags)

    def describe_failure(self, rule: Rule, context: EvaluationContext) -> str | None:
        """Return why `rule` does not match the single state of `context`, or None if it does."""
        format_node = context.symbol_table.format
        for condition in rule.conditions:
            if not context.evaluate(condition)[0]:
                values = ", ".join(
                    f"{format_node(name)} = {format_constant(context.get_constant(name, 0))}"
                    for name in map(Name, dict.fromkeys(iter_names(condition)))
                )
                return f"{format_node(condition)} fails" + (f" ({values})" if values else "")
        return None

    def format_decision(self, context: EvaluationContext) -> str:
        (outcome,) = self.predict(context).tolist()
        if outcome is None:
            return "undecided: no action is legal"
        return f"action: {format_consequent(outcome)}"
