"""Replace a conjunction by a definition that subsumes it, and merge the rules that become equal."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import combinations

import numpy as np

from rulepress._utils.types import Array
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.nodes import CandidateAction, Expression, Literal, Name, make_operation
from rulepress.induction.conditions.terms import get_action_terms, simplify_boolean_test
from rulepress.rules.matcher import pack_flags, unpack_flags
from rulepress.rules.rule import Preference, Rule

# For each candidate action, the bitsets of a consequent's positive and negative examples.
type CasesByAction = dict[int | None, tuple[Array, Array]]


def count_bits(bits: Array) -> int:
    return int(np.bitwise_count(bits).sum())


class RuleGeneralizer:
    """Generalizes one rule at a time, and only if its confidence does not fall."""

    def __init__(self, context: EvaluationContext) -> None:
        self.context, self.symbol_table = context, context.symbol_table
        self._get_context = cache(
            lambda action: context if action is None else context.with_action(action)
        )
        self._get_values = cache(lambda node, action: self._get_context(action).evaluate(node))
        self._get_bitset = cache(
            lambda node, action: pack_flags(self._get_context(action).evaluate(node))
        )
        self._mentions_action = cache(self.symbol_table.mentions_action)
        self._get_dependencies = cache(lambda node: self.symbol_table.find_dependencies([node]))
        action_terms = get_action_terms(self.symbol_table)
        self.terms = [
            Name(name) for name in self.symbol_table.definitions if Name(name) not in action_terms
        ]
        self.action_terms = [term for term in action_terms if isinstance(term, Name)]

    def match_conditions(
        self, conditions: Sequence[Expression], action: int | None, candidates: Array
    ) -> Array:
        parts = (
            self._get_bitset(c, action if self._mentions_action(c) else None) for c in conditions
        )
        return reduce(np.bitwise_and, parts, candidates)

    def count_matches(
        self, conditions: Sequence[Expression], cases: CasesByAction
    ) -> tuple[int, int]:
        """Return the number of positive and of negative examples that match, over the actions in
        `cases`.
        """
        correct, wrong = (
            sum(
                count_bits(self.match_conditions(conditions, a, case[side]))
                for a, case in cases.items()
            )
            for side in (0, 1)
        )
        return correct, wrong

    def generalize_rule(
        self, rule: Rule, cases: CasesByAction, any_action: CasesByAction | None
    ) -> Rule:
        """`cases` is for the rule's own actions; `any_action`, if given, for all of them."""
        correct, wrong = self.count_matches(rule.conditions, cases)

        def count_support(conditions: Sequence[Expression], tested_cases: CasesByAction) -> int:
            """Return the number of positive examples, or 0 if the confidence is lower than before."""
            new_correct, new_wrong = self.count_matches(conditions, tested_cases)
            return new_correct * (new_wrong * correct <= wrong * new_correct)

        if not correct:
            return rule
        conditions = list(rule.conditions)
        for _ in rule.conditions:
            options = []
            for name in self._iter_implied_conditions(conditions, cases):
                kept = list(conditions)
                for condition in conditions:
                    is_subsumed = self._get_dependencies(condition) < self._get_dependencies(
                        name
                    ) and (self._mentions_action(name) or not self._mentions_action(condition))
                    if is_subsumed and count_support(
                        [name, *(c for c in kept if c != condition)], cases
                    ):
                        kept.remove(condition)
                if len(kept) < len(conditions):
                    for_all = (
                        any_action is not None and count_support([*kept, name], any_action)
                        if self._mentions_action(name)
                        else 0
                    )
                    options.append(
                        (for_all or count_support([*kept, name], cases), -len(kept), [*kept, name])
                    )
            best = max(options, key=lambda option: option[:2], default=None)
            if best is None or (best[0], -len(best[2])) <= (
                count_support(conditions, cases),
                -len(conditions),
            ):
                break
            conditions = best[2]
        if conditions == list(rule.conditions):
            return rule
        conclusion = rule.conclusion
        if (
            any_action is not None
            and any(map(self._mentions_action, conditions))
            and count_support(conditions, any_action)
        ):
            conclusion = (
                replace(conclusion, action=CandidateAction())
                if isinstance(conclusion, Preference)
                else CandidateAction()
            )
        return Rule(tuple(sorted(conditions, key=self.symbol_table.format)), conclusion)

    def _iter_implied_conditions(
        self, conditions: list[Expression], cases: CasesByAction
    ) -> Iterator[Expression]:
        """Yield the conditions on a definition that hold wherever `conditions` do."""
        rows = {
            a: unpack_flags(
                self.match_conditions(conditions, a, correct | wrong), self.context.size
            )
            for a, (correct, wrong) in cases.items()
        }
        rows = {action: flags for action, flags in rows.items() if flags.any()}
        for term in self.terms + self.action_terms * (None not in cases):
            values = np.concatenate(
                [
                    self._get_values(term, a if term in self.action_terms else None)[flags]
                    for a, flags in rows.items()
                ]
            )
            if values.min() == values.max():
                action, flags = next(iter(rows.items()))
                value = self._get_context(action).get_constant(term, int(flags.argmax()))
                value = int(values[0]) if values.dtype == np.bool_ else value
                if (
                    condition := simplify_boolean_test(
                        make_operation("==", term, Literal(value)), self.symbol_table
                    )
                ) not in conditions:
                    yield condition


def remove_duplicate_rules(rules: Sequence[Rule], *, subsume: bool) -> list[Rule]:
    """Merge equal rules.

    With `subsume`, also drop a rule if one with a subset of its conditions has the same consequent,
    for its action or for any.
    """
    first: dict[tuple[frozenset[Expression], object], Rule] = {}
    for rule in rules:
        first.setdefault((frozenset(rule.conditions), rule.conclusion), rule)

    def is_subsumed(rule: Rule) -> bool:
        consequents = [rule.conclusion]
        if isinstance(rule.conclusion, Preference) and rule.conclusion.than is None:
            consequents.append(replace(rule.conclusion, action=CandidateAction()))
        sizes = range(len(rule.conditions) + 1) if len(rule.conditions) <= 10 else ()
        subsets = (
            frozenset(part) for size in sizes for part in combinations(rule.conditions, size)
        )
        more_general = (
            first.get((subset, conclusion)) for subset in subsets for conclusion in consequents
        )
        return any(
            other and other is not rule and (other.confidence or 1) >= (rule.confidence or 1)
            for other in more_general
        )

    return [rule for rule in first.values() if not (subsume and is_subsumed(rule))]
