"""STRIPS operators, tasks, and a simulator that applies the former to the latter."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rulepress.relations.literals import (
    AVAILABLE,
    TYPE,
    Binding,
    Fact,
    Literal,
    Variable,
    collect_variables,
    match_terms,
)
from rulepress.relations.query import Query
from rulepress.relations.state import State


class Operator(NamedTuple):
    """Preconditions may bind variables that the action does not name. Deletions apply first."""

    action: Literal
    preconditions: tuple[Literal, ...]
    additions: tuple[Literal, ...]
    deletions: tuple[Literal, ...]
    cost: float | Variable = 1.0  # the negated reward

    @property
    def variables(self) -> list[Variable]:
        return collect_variables([self.action, *(p for p in self.preconditions if p.positive)])

    @property
    def effects(self) -> tuple[Literal, ...]:
        return (*self.additions, *(deletion.negate() for deletion in self.deletions))

    def get_cost(self, binding: Binding) -> float:
        return binding.get(self.cost, self.cost)

    def get_changes(self, binding: Binding) -> tuple[list[Fact], list[Fact]]:
        """Return the added facts, and the deleted facts that are not also added."""
        added = [literal.ground(binding) for literal in self.additions]
        deleted = [literal.ground(binding) for literal in self.deletions]
        return added, [fact for fact in deleted if fact not in added]

    def predict_changes(self, state: State, binding: Binding) -> set[Fact]:
        """Return the facts whose truth value the operator would change."""
        added, deleted = self.get_changes(binding)
        return {f for f in added if f not in state.facts} | {f for f in deleted if f in state.facts}

    def substitute(self, binding: Binding) -> Operator:
        preconditions, additions, deletions = (
            tuple(literal.substitute(binding) for literal in literals)
            for literals in (self.preconditions, self.additions, self.deletions)
        )
        action = self.action.substitute(binding)
        return Operator(action, preconditions, additions, deletions, self.get_cost(binding))


class Task(NamedTuple):
    facts: tuple[Fact, ...]
    goals: tuple[Literal, ...]
    types: tuple[Fact, ...] = ()  # (type, object), for every type of each object
    available_actions: tuple[Fact, ...] = ()

    def create_state(self) -> State:
        state = State(self.facts, self.goals)
        state.load_relations(TYPE, self.types)
        state.load_relations(AVAILABLE, self.available_actions)
        return state


class Simulator:
    """Executes actions in a task. An action that no operator accepts has no effect."""

    def __init__(self, operators: Iterable[Operator]) -> None:
        self._queries = defaultdict(list)
        for operator in operators:
            inputs = collect_variables([operator.action])
            query = Query(operator.preconditions, inputs, operator.variables[len(inputs) :])
            self._queries[operator.action.predicate].append((operator, query))
        self.start_task(Task((), ()))

    def start_task(self, task: Task) -> None:
        self.state, self.plan, self.cost = task.create_state(), list[Fact](), 0.0

    def iter_applicable(self, state: State, action: Fact) -> Iterator[tuple[Operator, Binding]]:
        for operator, query in self._queries.get(action[0], ()):
            if (binding := match_terms(operator.action.terms, action[1:])) is not None:
                for answer in query.find(state, list(binding.values())):
                    yield operator, binding | dict(zip(query.outputs, answer, strict=True))

    def predict_changes(self, state: State, action: Fact) -> tuple[set[Fact], float]:
        """Return the facts whose truth value `action` would change, and its reward."""
        for operator, binding in self.iter_applicable(state, action):
            return operator.predict_changes(state, binding), -operator.get_cost(binding)
        return set(), -1.0

    def step(self, action: Fact) -> float:
        """Return the reward."""
        cost = 1.0
        for operator, binding in self.iter_applicable(self.state, action):
            added, deleted = operator.get_changes(binding)
            for fact in deleted:
                self.state.discard(fact)
            for fact in added:
                self.state.add(fact)
            self.plan.append(action)
            cost = operator.get_cost(binding)
            break
        self.cost += cost
        return -cost
