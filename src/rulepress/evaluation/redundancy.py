"""Find dead rules and redundant conditions.

A state of the table usually shows that a rule or a condition is needed. Z3 is loaded only for the
others.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from operator import and_, invert, or_
from typing import Any, Protocol

import numpy as np

from rulepress._utils.extras import MissingExtraError
from rulepress._utils.types import Array
from rulepress.data.features import States
from rulepress.evaluation.decisions import list_actions
from rulepress.evaluation.results import Redundancy, RedundantCondition
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.expressions.logic import FALSE, TRUE
from rulepress.expressions.nodes import Expression
from rulepress.rules.exceptions.table import ExceptionTable
from rulepress.rules.lowering import ProgramBuilder
from rulepress.rules.program import EXCEPTION
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.evaluation.smt.rule_logic import SmtRuleLogic

TIMEOUT = 0.5  # seconds, for all the proofs about one rule set
MAX_RULES = 5_000
MAX_WITNESSES = 50_000
MAX_ENCODED_EXCEPTIONS = 1_000  # without them more states reach the rules, which is conservative


class RuleLogic[Set](Protocol):
    """Sets of states: as bitsets over a table, or as SMT conditions."""

    def conjoin(self, sets: Iterable[Set]) -> Set: ...
    def disjoin(self, sets: Iterable[Set]) -> Set: ...
    def negate(self, states: Set) -> Set: ...
    def test_condition(self, node: Expression) -> Set: ...
    def test_reached(self, rule_index: int) -> Set: ...
    def test_outcome(self, outcome: Any) -> Set: ...


def find_redundancy(rules: RuleSet, states: States | None = None) -> Redundancy:
    if len(rules) > MAX_RULES:
        return Redundancy()
    builder = ProgramBuilder(rules)
    queries = _ConditionQueries(builder)
    unused, unwitnessed = list(range(len(rules))), list(queries.iter_candidates())
    if states is not None:
        context = rules.bind_states(
            states.take(slice(None, None, len(states) // MAX_WITNESSES + 1))
        )
        unused = [i for i, count in enumerate(rules.selector.count_uses(context)) if not count]
        bitsets = _BitsetLogic(rules, builder, context)
        unwitnessed = [pair for pair in unwitnessed if not queries.test_needed(bitsets, *pair, ())]
    if rules.select != "first":  # every rule is evaluated, so a dead one may still be undefined
        unused = [i for i in unused if queries.is_total(rules.rules[i].conditions)]
    if not unused and not unwitnessed:
        return Redundancy(is_complete=True)
    can_encode_exceptions = len(rules.exceptions) <= MAX_ENCODED_EXCEPTIONS
    encoded = rules if can_encode_exceptions else replace(rules, exceptions=ExceptionTable())
    try:
        logic = SmtRuleLogic(encoded, builder.definitions, TIMEOUT)
    except MissingExtraError:
        return Redundancy()
    dead = [index for index in unused if logic.is_empty(logic.test_used(index))]
    removed, conditions = list[tuple[int, int]](), []
    for rule_index, index in unwitnessed:
        if logic.solver.is_timed_out:
            break
        if rule_index not in dead and logic.is_empty(
            queries.test_needed(logic, rule_index, index, removed)
        ):
            removed.append((rule_index, index))
            text = rules.symbol_table.format(rules.rules[rule_index].conditions[index])
            conditions.append(RedundantCondition(rule_index + 1, text))
    is_complete = can_encode_exceptions and not logic.solver.is_timed_out
    return Redundancy(tuple(index + 1 for index in dead), tuple(conditions), is_complete)


class _ConditionQueries:
    def __init__(self, builder: ProgramBuilder) -> None:
        self.builder, self.rules = builder, builder.rules
        actions = range(len(self.rules.actions))
        # A legality that can be undefined is not assumed: a new match could reach its failure.
        is_total = all(builder.build_legality_failure(action) == FALSE for action in actions)
        self.legality = [builder.get_legality(action) if is_total else TRUE for action in actions]
        self.cases = list(map(self._lower_rule, self.rules))

    def _lower_rule(self, rule: Any) -> list[tuple[Any, list[Expression], list[Expression]]]:
        """Return, for each outcome that `rule` may give, its conditions and its legality."""
        if self.rules.select == "specific":  # the number of conditions is part of the meaning
            return []
        if self.rules.outputs:
            return [(None, list(rule.conditions), [])]
        cases = []
        for outcome in self.builder.get_subjects(rule):
            actions = [self.builder.outcomes[action] for action in list_actions(outcome)]
            conditions = [self.builder.lower_condition(n, actions[0]) for n in rule.conditions]
            cases.append((outcome, conditions, [self.legality[action] for action in actions]))
        return cases

    def iter_candidates(self) -> Iterator[tuple[int, int]]:
        """Yield the index of a rule and of a condition, unless it guards a division or a lookup."""
        for rule_index, rule in enumerate(self.rules):
            for index in range(len(rule.conditions)) if self.cases[rule_index] else ():
                if self.is_total(rule.conditions[index:]):
                    yield rule_index, index

    def is_total(self, conditions: Sequence[Expression]) -> bool:
        return not any(map(self.builder.is_partial, conditions)) or all(
            self.builder.build_failure(conditions, action) == FALSE
            for action in range(len(self.rules.actions) or 1)
        )

    def test_needed[Set](
        self, logic: RuleLogic[Set], rule_index: int, index: int, removed: Sequence[tuple[int, int]]
    ) -> Set:
        """Return the states in which only this condition keeps the rule from changing the decision."""
        sets, is_list = [], self.rules.select == "first"
        for outcome, conditions, legality in self.cases[rule_index]:
            others = [
                n for i, n in enumerate(conditions) if i != index and (rule_index, i) not in removed
            ]
            parts = list(map(logic.test_condition, [*others, *legality]))
            parts.append(logic.negate(logic.test_condition(conditions[index])))
            if is_list:
                parts.append(logic.test_reached(rule_index))
            if is_list and outcome is not None:
                parts.append(logic.negate(logic.test_outcome(outcome)))
            sets.append(logic.conjoin(parts))
        return logic.disjoin(sets)


def _pack_flags(flags: Array) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


class _BitsetLogic:
    def __init__(self, rules: RuleSet, builder: ProgramBuilder, context: EvaluationContext) -> None:
        table = replace(rules.symbol_table, definitions=builder.definitions)
        lowered = EvaluationContext(
            table, context.columns, context.texts, context.size, is_strict=False
        )
        self.test_condition = cache(lambda node: _pack_flags(lowered.evaluate(node)))
        self._all, self._reached, self._outcomes = (1 << context.size) - 1, [], {}
        if rules.select == "first":
            selector: Any = rules.selector
            deciding = selector.find_deciding_rules(context)
            deciding = np.where(deciding == EXCEPTION, -1, deciding % (len(rules) + 1))
            self._reached = [_pack_flags(deciding >= index) for index in range(len(rules))]
            outcomes, indices = selector.select_outcomes(context)
            self._outcomes = {o: _pack_flags(indices == i) for i, o in enumerate(outcomes)}

    def conjoin(self, sets: Iterable[int]) -> int:
        return reduce(and_, sets, self._all)

    def disjoin(self, sets: Iterable[int]) -> int:
        return reduce(or_, sets, 0)

    def negate(self, states: int) -> int:
        return invert(states)

    def test_reached(self, rule_index: int) -> int:
        return self._reached[rule_index]

    def test_outcome(self, outcome: Any) -> int:
        return self._outcomes.get(outcome, 0)
