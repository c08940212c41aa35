"""Conjunctive queries, evaluated as indexed nested-loop joins with conflict-directed backjumping."""

import math
import time
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from rulepress.relations.literals import EQUALS, WILDCARD, Literal, Variable, collect_variables
from rulepress.relations.state import Positions, RelationKey, State

_COMPLETE = -1  # returned in place of a conflict set once there are enough answers


class _JoinStep(NamedTuple):
    relation: RelationKey | None  # None for equality
    positive: bool
    positions: Positions
    get_key: Callable[[list[Any]], Any]
    assignments: tuple[tuple[int, int], ...]  # position in the row, and slot
    repetitions: tuple[tuple[int, int], ...]  # likewise, for a variable repeated in the literal
    dependencies: int  # bit set of the steps that bind its key


class Query:
    """The values of `outputs` that satisfy `literals`, given the values of `inputs`.

    The join order follows the sizes of the relations. It is revised whenever the number of
    evaluations has quadrupled, so the order of `literals` does not affect the cost.
    """

    def __init__(
        self,
        literals: Sequence[Literal],
        inputs: Sequence[Variable] = (),
        outputs: Sequence[Variable] = (),
    ) -> None:
        self.literals, self.inputs, self.outputs = tuple(literals), tuple(inputs), tuple(outputs)
        terms = [*inputs, *(term for literal in literals for term in literal.fact), *outputs]
        self._slots = {term: slot for slot, term in enumerate(dict.fromkeys(terms))}
        self._initial_values = list(self._slots)[len(inputs) :]
        self._get_answer = _create_tuple_getter([self._slots[variable] for variable in outputs])
        self._steps: list[_JoinStep] = []
        self._output_steps = self._lookup_count = self._evaluation_count = self._next_planning = 0

    def find(
        self, state: State, arguments: Sequence[Any] = (), limit: float = 1
    ) -> list[tuple[Any, ...]]:
        """Return up to `limit` distinct answers."""
        if self._evaluation_count == self._next_planning:
            self._plan_join(state)
            self._next_planning = 4 * self._evaluation_count + 8
        self._evaluation_count += 1
        answers: dict[tuple[Any, ...], None] = {}
        self._search(state, 0, [*arguments, *self._initial_values], answers, limit)
        return list(answers)

    def _search(
        self, state: State, depth: int, values: list[Any], answers: dict[Any, None], limit: float
    ) -> int:
        """Return the bit set of earlier steps whose bindings could change the outcome."""
        if depth == len(self._steps):
            answers[self._get_answer(values)] = None
            return _COMPLETE if len(answers) >= limit or not self.outputs else self._output_steps
        relation, positive, positions, get_key, assignments, repetitions, conflicts = self._steps[
            depth
        ]
        self._lookup_count += 1
        if not self._lookup_count & 0xFFF and time.monotonic() > state.deadline:
            raise TimeoutError
        key = get_key(values)
        if relation is not None:
            rows = state.get_source(relation).select(positions, key)
        elif positions is None:
            rows = (key,) if key[1] == key[2] else ()
        else:
            rows = ((EQUALS, key, key),)
        for row in rows:
            for position, slot in assignments:
                values[slot] = row[position]
            if repetitions and any(values[slot] != row[position] for position, slot in repetitions):
                continue
            if not positive:
                return conflicts
            result = self._search(state, depth + 1, values, answers, limit)
            if result == _COMPLETE or not result >> depth & 1:
                return result
            conflicts |= result ^ 1 << depth
        return conflicts if positive else self._search(state, depth + 1, values, answers, limit)

    def _plan_join(self, state: State) -> None:
        binders = dict.fromkeys(self.inputs, 0)  # the bit of the step that binds each variable
        bindable = set(collect_variables(lit for lit in self.literals if lit.positive))

        def estimate_rows(literal: Literal) -> float:
            unbound = [variable for variable in literal.variables if variable not in binders]
            if not literal.positive:
                return math.inf if bindable.intersection(unbound) else 0.15
            if literal.predicate == EQUALS:
                return math.inf if len(unbound) == 2 else 0.05
            return state.get_source(_get_key(literal)).estimate_rows(
                _get_positions(literal, binders)
            )

        remaining = sorted(self.literals, key=lambda literal: not literal.positive)
        self._steps = []
        while remaining:
            remaining.remove(literal := min(remaining, key=estimate_rows))
            self._steps.append(self._compile_step(literal, binders))
            for variable in literal.variables if literal.positive else ():
                binders.setdefault(variable, 1 << len(self._steps) - 1)
        self._output_steps = sum({binders.get(variable, 0) for variable in self.outputs})

    def _compile_step(self, literal: Literal, binders: dict[Variable, int]) -> _JoinStep:
        fact, positions = literal.fact, _get_positions(literal, binders)
        assignments, repetitions, assigned = list[tuple[int, int]](), list[tuple[int, int]](), set()
        for position, term in enumerate(fact):
            if type(term) is Variable and term != WILDCARD and term not in binders:
                target = repetitions if term in assigned else assignments
                target.append((position, self._slots[term]))
                assigned.add(term)
        get_key: Callable[[list[Any]], Any]
        if positions:
            get_key = itemgetter(*[self._slots[fact[position]] for position in positions])
        else:
            get_key = _create_tuple_getter([self._slots[term] for term in fact])
        return _JoinStep(
            None if literal.predicate == EQUALS else _get_key(literal),
            literal.positive,
            positions,
            get_key,
            tuple(assignments),
            tuple(repetitions),
            sum({binders.get(variable, 0) for variable in literal.variables}),
        )


def _get_key(literal: Literal) -> RelationKey:
    return literal.modality, literal.predicate, len(literal.terms)


def _get_positions(literal: Literal, binders: dict[Variable, int]) -> Positions:
    positions = tuple(
        position
        for position, term in enumerate(literal.terms, 1)
        if type(term) is not Variable or term in binders
    )
    return None if len(positions) == len(literal.terms) else positions


def _create_tuple_getter(slots: list[int]) -> Callable[[list[Any]], tuple[Any, ...]]:
    if len(slots) > 1:
        return itemgetter(*slots)
    return lambda values: tuple([values[slot] for slot in slots])
