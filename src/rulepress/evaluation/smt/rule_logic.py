"""The sets of states in which the parts of a rule set apply, as SMT conditions."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from rulepress.evaluation.conditions import list_domains
from rulepress.evaluation.smt.encoding import ExpressionEncoder, ProgramEncoding, StateSpace
from rulepress.evaluation.smt.script import FALSE, negate
from rulepress.evaluation.smt.solver import StateSolver
from rulepress.expressions.nodes import Expression
from rulepress.rules.program import NO_RULE
from rulepress.rules.ruleset import RuleSet


class SmtRuleLogic:
    """`definitions` are those that the conditions given to `test_condition` use."""

    negate = staticmethod(negate)

    def __init__(
        self, rules: RuleSet, definitions: Mapping[str, Expression], timeout: float
    ) -> None:
        space = StateSpace(list_domains(rules))
        self.solver, self._encoding = StateSolver(space, timeout), ProgramEncoding(space, rules)
        self.conjoin, self.disjoin = space.script.conjoin, space.script.disjoin
        self._encoder = ExpressionEncoder(space, self._encoding.inputs, definitions)
        program, self._uses = self._encoding.program, defaultdict[int, list[str]](list)
        for branch, is_taken in zip(program.branches, self._encoding.taken, strict=True):
            self._uses[branch.rule_index].append(is_taken)
        if program.contributions:
            encoder = ExpressionEncoder(
                space, self._encoding.inputs, program.symbol_table.definitions
            )
            for rule_index, condition, _ in program.contributions:
                self._uses[rule_index].append(encoder.encode(condition).code)
        self._branch_rules = [
            len(rules) if branch.rule_index == NO_RULE else branch.rule_index
            for branch in program.branches
        ]

    def test_condition(self, node: Expression) -> str:
        return self._encoder.encode(node).code

    def test_reached(self, rule_index: int) -> str:
        return self._encoding.reached[bisect_left(self._branch_rules, rule_index)]

    def test_outcome(self, outcome: Any) -> str:
        return self._encoding.outcomes.get(outcome, FALSE)

    def test_used(self, rule_index: int) -> str:
        return self.disjoin(self._uses[rule_index])

    def is_empty(self, states: str) -> bool:
        """Return True only if it is proved for float64."""
        return self.solver.find_conflict([states]) is not None
