"""Encode the states in which two rule sets decide differently."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.types import Array
from rulepress.data.numbers import parse_number
from rulepress.evaluation.conditions import StateCondition
from rulepress.evaluation.decisions import State, list_actions, predict_decision
from rulepress.evaluation.merging import MergedScope
from rulepress.evaluation.smt.encoding import ProgramEncoding, StateSpace
from rulepress.evaluation.smt.proof import encode_condition
from rulepress.evaluation.smt.script import FALSE, negate
from rulepress.evaluation.smt.solver import StateSolver
from rulepress.evaluation.smt.terms import Term
from rulepress.rules.program import UNDEFINED
from rulepress.rules.ruleset import RuleSet


def require_comparable(first: RuleSet, second: RuleSet) -> None:
    descriptions = [
        "discrete actions"
        if rules.actions
        else f"the outputs {format_list(sorted(o.name for o in rules.outputs), 10**6)}"
        if rules.outputs
        else "values"
        for rules in (first, second)
    ]
    if descriptions[0] != descriptions[1]:
        raise InputError(
            f"the first rules give {descriptions[0]}, but the second give {descriptions[1]}"
        )


def get_decision_key(decision: Any) -> Hashable:
    """Return equal keys for equal decisions. Numbers match by value, and sets in any order."""
    if isinstance(decision, dict):
        return frozenset((name, value) for name, value in decision.items() if value == value)
    numbers = ((action, parse_number(str(action))) for action in list_actions(decision))
    return frozenset(a if number is None or number != number else number for a, number in numbers)


class DifferenceEncoding:
    """Two rule sets on one state. `query` holds where they differ, under the assumptions."""

    def __init__(
        self,
        pair: Sequence[RuleSet],
        scope: MergedScope,
        assumptions: StateCondition,
        timeout: float,
    ) -> None:
        self.pair, self.scope, self.assumptions = pair, scope, assumptions
        self._predictions: dict[Hashable, list[Any]] = {}
        self.space = space = StateSpace(scope.rules.features)
        self.solver = StateSolver(space, timeout)
        self.programs = [ProgramEncoding(space, *a) for a in zip(pair, scope.names, strict=True)]
        self.assumed, self.is_undefined = encode_condition(space, assumptions)
        self.has_exception = space.script.disjoin(p.has_exception for p in self.programs)
        # For each rule set, where it gives each discrete decision.
        self.decisions = [self._group_outcomes(p) for p in self.programs if p.rules.actions]
        self.query = [self.assumed, self._encode_difference()]
        if self.decisions:
            self.query.append(self._encode_unshared_branches())

    def _group_outcomes(self, program: ProgramEncoding) -> dict[Hashable, str]:
        groups = defaultdict(list, {get_decision_key(None): [program.has_no_action]})
        for outcome, condition in program.outcomes.items():
            groups[get_decision_key(outcome)].append(condition)
        return {key: self.space.script.disjoin(group) for key, group in groups.items()}

    def _encode_difference(self) -> str:
        script = self.space.script
        if self.decisions:
            first, second = self.decisions
            return script.disjoin(
                script.conjoin([condition, negate(second[key]) if key in second else condition])
                for key, condition in first.items()
                if condition != second.get(key)
            )
        results = [
            dict(zip([o.name for o in p.rules.outputs] or [""], p.results, strict=True))
            for p in self.programs
        ]
        return script.disjoin(
            negate(self._test_same(term, results[1][name]))
            for name, term in results[0].items()
            if term != results[1][name]
        )

    def _encode_unshared_branches(self) -> str:
        """Return where a branch decides that is outside a common subsequence of the two programs.

        Every difference implies this. It spares the solver the rules that an edit left unchanged.
        """
        first, second = (
            [
                (
                    match,
                    get_decision_key(
                        None if b.outcome == UNDEFINED else p.program.outcomes[b.outcome]
                    ),
                )
                for match, b in zip(p.matches, p.program.branches, strict=True)
            ]
            for p in self.programs
        )
        positions = {branch: index for index, branch in reversed(list(enumerate(second)))}
        (first_taken, second_taken), last = (list(p.taken) for p in self.programs), -1
        for index, branch in enumerate(first):
            if positions.get(branch, -1) > last:
                last = positions[branch]
                first_taken[index] = second_taken[last] = FALSE
        return self.space.script.disjoin([*first_taken, *second_taken])

    def _test_same(self, left: Term, right: Term) -> str:
        script = self.space.script
        are_nan = script.conjoin([left.is_nan, right.is_nan])
        return script.disjoin([self.space.compare("==", left, right), are_nan])

    def predict_pair(self, state: State) -> list[Any]:
        if (key := tuple(state.items())) not in self._predictions:
            self._predictions[key] = [predict_decision(rules, state) for rules in self.pair]
        return self._predictions[key]

    def is_different(self, state: State) -> bool:
        first, second = map(get_decision_key, self.predict_pair(state))
        return self.assumptions.is_satisfied(state) and first != second

    def encode_decisions(self, state: State) -> str:
        """Return where the rule sets give the actions or values, or use the formulas, of `state`."""
        conditions = []
        for index, decision in enumerate(self.predict_pair(state)):
            program, rules = self.programs[index], self.pair[index]
            if self.decisions:
                conditions.append(self.decisions[index][get_decision_key(decision)])
            elif decision is None:
                conditions.append(program.is_undefined)
            elif rules.outputs:
                outcomes, (outcome,) = rules.selector.select_outcomes(rules.bind_states(state))
                conditions.append(program.outcomes[outcomes[outcome]])
            else:
                conditions.append(self.space.test_membership(program.results[0], [decision]))
        return self.space.script.conjoin(conditions)

    def find_branches(self, states: Any) -> Array:
        """For two lists, return the deciding branches, of shape [state, rule set]."""
        selectors: list[Any] = [rules.selector for rules in self.pair]
        return np.transpose([s.find_branches(s.rules.bind_states(states)) for s in selectors])

    def find_key_names(self, state: State) -> list[str]:
        """Return the key features of the exceptions that apply in `state`."""
        return [
            names[name]
            for rules, names in zip(self.pair, self.scope.names, strict=True)
            if rules.exceptions and rules.exceptions.find_indices(rules.bind_states(state))[0] >= 0
            for name in rules.exceptions.key_names
        ]

    def find_different_rows(self, states: Any) -> Array:
        """Return a mask of the `states` that satisfy `query`."""
        columns, codes = [], dict[Hashable, int]()
        for rules in self.pair:
            if rules.actions:
                outcomes, indices = rules.selector.select_outcomes(rules.bind_states(states))
                keys = map(get_decision_key, [*outcomes, None])
                columns.append(np.array([[codes.setdefault(k, len(codes))] for k in keys])[indices])
            else:
                order = np.argsort([output.name for output in rules.outputs] or [""])
                columns.append((values := rules.predict(states)).reshape(len(values), -1)[:, order])
        is_assumed = self.assumptions.evaluate_case(self.assumptions.bind_states(states), -1)
        return (columns[0] != columns[1]).any(axis=1) & is_assumed
