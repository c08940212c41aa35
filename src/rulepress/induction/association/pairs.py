"""Transactions that are state-action pairs, for rules about any action."""

from collections.abc import Collection, Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.data.table import Action
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import CandidateAction, Expression, Literal, Operation
from rulepress.expressions.symbol_table import SymbolTable
from rulepress.induction.association.miner import MinedRules
from rulepress.induction.conditions.condition_set import ConditionSet
from rulepress.induction.conditions.frequent import create_frequent_conditions
from rulepress.induction.conditions.terms import Terms, bind_all_features, get_action_terms
from rulepress.rules.rule import Evidence, Preference, Rule


class StateActionPairs(NamedTuple):
    terms: Terms  # row `action * state_count + state`
    contexts: list[EvaluationContext]  # [action]

    @classmethod
    def from_states(
        cls,
        states: States,
        feature_names: Collection[str],
        symbol_table: SymbolTable,
        extra_terms: Sequence[Expression] = (),
        *,
        include_action: bool = True,
    ) -> StateActionPairs:
        """The terms are `feature_names`, the derived terms and, if `include_action`, the action."""
        action_indices, state_indices = np.indices((len(symbol_table.actions), len(states)))
        terms = Terms.from_state_action_pairs(
            states,
            symbol_table,
            state_indices.ravel(),
            action_indices.ravel(),
            get_action_terms(symbol_table, extra_terms) + [CandidateAction()] * include_action,
            extra_terms,
            excluded_features=set(states.names).difference(feature_names),
        )
        context = bind_all_features(symbol_table, states)
        return cls(terms, list(map(context.with_action, range(len(symbol_table.actions)))))

    def create_conditions(
        self, rows: Array | slice, min_count: int, *, comparisons: bool
    ) -> ConditionSet:
        return create_frequent_conditions(self.terms.take(rows), min_count, comparisons=comparisons)

    def match_rule(self, rule: Rule) -> Array:
        """Return the [action, state] mask of the pairs that `rule` matches."""
        mask = np.zeros((len(self.contexts), self.contexts[0].size), np.bool_)
        for index, action in enumerate(self.terms.symbol_table.actions):
            if rule.subject in (CandidateAction(), action):
                values = [self.contexts[index].evaluate(condition) for condition in rule.conditions]
                mask[index] = np.logical_and.reduce(values)
        return mask

    def decode_rule(self, mined: MinedRules, index: int, kind: str) -> Rule:
        """Return the mined rule `index`. A condition `action == a` moves into the consequent."""
        _, joint_count, body_count = mined.counts[index].tolist()
        actions, body, conditions = self.terms.symbol_table.actions, mined.bodies[index], []
        subject: Action | CandidateAction = CandidateAction()
        for condition in mined.conditions.take(np.sort(body[body >= 0])).expressions:
            match condition:
                case Operation("==", (CandidateAction(None), Literal(value))):
                    subject = next(action for action in actions if value in (action, str(action)))
                case _:
                    conditions.append(condition)
        head_count = int(mined.head_counts[0])
        evidence = Evidence.from_counts(
            joint_count, body_count, head_count, mined.conditions.row_count
        )
        return Rule(tuple(conditions), Preference(kind, subject), str(evidence), evidence)


def limit_rule_length(conditions: ConditionSet, max_length: int, max_bodies: int) -> int:
    """Return the largest length up to `max_length` with at most `max_bodies` possible bodies."""
    count = len(conditions)
    lengths = range(1, max_length + 1)
    return max(n for n in lengths if n == 1 or comb(count, min(n, count // 2)) <= max_bodies)
