"""Merge rules that differ only in one term's value into a rule with a set, and prune the sets."""

from collections.abc import Iterator

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import (
    Expression,
    Literal,
    Operation,
    count_conditions,
    make_operation,
)
from rulepress.induction.decision_list.decoding import DecodedRule
from rulepress.induction.decision_list.encoding import MAX_RULE_LENGTH, ListProblem
from rulepress.rules.matcher import Matcher, Matches, unpack_flags


def merge_into_sets(
    rules: list[DecodedRule],
    deciding_rules: Array,
    problem: ListProblem,
    context: EvaluationContext,
) -> list[DecodedRule]:
    """Merge a rule into an earlier one if all states that this moves accept its action.

    `deciding_rules` gives each state's rule, and is updated in place.
    """
    merged: dict[int, DecodedRule] = {}
    targets: dict[tuple[object, ...], int] = {}
    for index, rule in enumerate(rules):
        merged[index] = rule
        for key, position in _iter_merge_keys(rule):
            target = targets.get(key)
            if target is None or key not in dict(_iter_merge_keys(merged[target])):
                continue
            merged_rule = _merge_rules(
                merged[target], rule[0][position], dict(_iter_merge_keys(merged[target]))[key]
            )
            if sum(map(count_conditions, merged_rule[0])) > (
                problem.max_conditions or MAX_RULE_LENGTH
            ):
                continue
            matched = unpack_flags(
                Matches(Matcher([rule[0]], context.symbol_table), context).match_rule(0),
                context.size,
            )
            if problem.applicable is not None:
                matched = matched & problem.applicable[rule[1]]
            moved_states = np.flatnonzero(matched & (deciding_rules > target))
            if problem.accepts[rule[1], problem.groups[moved_states]].all():
                merged[target], deciding_rules[moved_states] = merged_rule, target
                del merged[index]
                break
        else:
            targets.update((key, index) for key, _ in _iter_merge_keys(rule))
    used_rules = {*np.unique(deciding_rules).tolist(), len(rules) - 1}
    return [
        _prune_sets(rule, index, deciding_rules, context)
        for index, rule in merged.items()
        if index in used_rules
    ]


def _prune_sets(
    rule: DecodedRule, index: int, deciding_rules: Array, context: EvaluationContext
) -> DecodedRule:
    """Remove the set members that occur in no state that the rule decides."""
    conditions = list(rule[0])
    for position, condition in enumerate(conditions):
        match condition:
            case Operation("in", (term, *members)):
                used_values = set(context.evaluate(term)[deciding_rules == index].tolist())
                single_state = context.take(slice(1))
                kept = [
                    member for member in members if single_state.evaluate(member)[0] in used_values
                ] or members
                conditions[position] = make_operation("in" if len(kept) > 1 else "==", term, *kept)
    return tuple(conditions), rule[1]


def _iter_merge_keys(rule: DecodedRule) -> Iterator[tuple[tuple[object, ...], int]]:
    """For each equality or membership, yield what a mergeable rule must share, and its position."""
    conditions, action = rule
    for position, condition in enumerate(conditions):
        match condition:
            case Operation("==" | "in", (term, Literal(), *_)):
                yield (action, term, conditions[:position] + conditions[position + 1 :]), position


def _merge_rules(target: DecodedRule, other: Expression, position: int) -> DecodedRule:
    conditions, action = target
    own = conditions[position]
    assert isinstance(own, Operation) and isinstance(other, Operation)
    members = {m.value for m in own.operands[1:] + other.operands[1:] if isinstance(m, Literal)}
    union = make_operation("in", own.operands[0], *map(Literal, sorted(members)))
    return (*conditions[:position], union, *conditions[position + 1 :]), action
