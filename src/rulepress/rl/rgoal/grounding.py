"""A small task with all reachable operator instances, and states as bit sets of literals."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulepress.relations.literals import WILDCARD, Binding, Fact, Literal, match_terms
from rulepress.relations.operators import Operator, Task
from rulepress.relations.query import Query
from rulepress.relations.schemas import ActionModel

MAX_CACHED_ESTIMATES = 2_000


class GroundAction(NamedTuple):
    operator: Operator
    binding: Binding
    required: int  # bit sets of literals
    added: int
    deleted: int
    cost: float


class Option(NamedTuple):
    """A schema with its variables bound: the action `a` of Q(s, g, a)."""

    schema_index: int
    arguments: tuple[Any, ...]
    subgoals: tuple[tuple[int, ...], ...]  # for each of the schema's, the literals that it requires
    actions: list[GroundAction]  # one for each binding of the late conditions

    def __hash__(self) -> int:
        return hash(self[:2])


def ground_task(model: ActionModel, task: Task, max_actions: int) -> GroundTask | None:
    """Return None if more than `max_actions` are reachable with deletions ignored."""
    state, bindings = task.create_state(), [dict[Any, Binding]() for _ in model.operators]
    queries = [
        Query(
            [p for p in op.preconditions if p.positive or not model.is_fluent(p)], (), op.variables
        )
        for op in model.operators
    ]
    fact_count = -1
    while fact_count != len(state.facts):
        fact_count = len(state.facts)
        for operator, query, known in zip(model.operators, queries, bindings, strict=True):
            for answer in query.find(state, (), max_actions + 1):
                if answer not in known:
                    binding = known[answer] = dict(zip(query.outputs, answer, strict=True))
                    for literal in operator.additions:
                        state.add(literal.ground(binding))
            if sum(map(len, bindings)) > max_actions:
                return None
    return GroundTask(model, task, state.facts, [list(known.values()) for known in bindings])


class GroundTask:
    """A negated fact has a bit of its own if a precondition or a goal refers to its predicate."""

    def __init__(
        self,
        model: ActionModel,
        task: Task,
        reachable_facts: Iterable[Fact],
        bindings: list[list[Binding]],
    ) -> None:
        self.model, self.task = model, task
        conditions = [*task.goals, *(p for op in model.operators for p in op.preconditions)]
        negated = {literal.signature for literal in conditions if not literal.positive}
        facts = [f for f in reachable_facts if (f[0], len(f) - 1) in model.fluents]
        self.static_facts = [f for f in task.facts if (f[0], len(f) - 1) not in model.fluents]
        self.literals = [Literal.from_fact(fact) for fact in facts]
        self.literals += [n for p in self.literals if (n := p.negate()).signature in negated]
        self.indices = {literal: index for index, literal in enumerate(self.literals)}
        self._positive = {fact: index for index, fact in enumerate(facts)}
        self._negative = {lit.fact: i for lit, i in self.indices.items() if not lit.positive}
        self.initial_state = self.encode_state(set(task.facts))
        self.goals = [self.indices[goal] for goal in task.goals if goal in self.indices]
        self.goal_mask = sum(1 << goal for goal in self.goals)
        self.actions: list[GroundAction] = []
        self._achievers: dict[int, list[GroundAction]] = defaultdict(list)
        self._requirements: list[list[int]] = []
        for operator, instances in zip(model.operators, bindings, strict=True):
            fluents = list(filter(model.is_fluent, operator.preconditions))
            for binding in instances:
                self._add_action(operator, fluents, binding)
        self._options: dict[int, dict[tuple[int, tuple[Any, ...]], Option]] = {}
        self._estimates: dict[int, list[float]] = {}

    def encode_state(self, facts: Collection[Fact]) -> int:
        present = sum(1 << index for fact, index in self._positive.items() if fact in facts)
        return present + sum(1 << i for fact, i in self._negative.items() if fact not in facts)

    def decode_state(self, state: int) -> list[Fact]:
        """Return the fluent facts."""
        return [fact for fact, index in self._positive.items() if state >> index & 1]

    def get_options(self, goal: int) -> dict[tuple[int, tuple[Any, ...]], Option]:
        """Return the options for the literal `goal`, by schema index and arguments."""
        if (options := self._options.get(goal)) is not None:
            return options
        options = self._options[goal] = {}
        literal, model = self.literals[goal], self.model
        for index in model.schemas_by_goal[literal.signature]:
            schema = model.schemas[index]
            for action in self._achievers[goal]:
                binding = action.binding
                is_instance = action.operator is model.operators[schema.operator_index]
                if is_instance and schema.goal.ground(binding) == literal.fact:
                    key = index, tuple([binding[variable] for variable in schema.variables])
                    if key not in options:
                        subgoals = tuple(self._find_indices(p, binding) for p in schema.subgoals)
                        options[key] = Option(*key, subgoals, [])
                    options[key].actions.append(action)
        return options

    def estimate_costs(self, state: int) -> list[float]:
        """Return the additive relaxed cost of each literal; infinite if it is unreachable."""
        if (estimates := self._estimates.get(state)) is not None:
            return estimates
        requirements, action_costs, achievers, offsets, achieved = self._relaxation
        count = len(self.literals) + 1  # the last is padding that always holds
        raw = np.frombuffer((state | 1 << count - 1).to_bytes(count // 8 + 1, "little"), np.uint8)
        costs = np.where(np.unpackbits(raw, count=count, bitorder="little"), 0.0, math.inf)
        while len(achieved):
            totals = action_costs + costs.take(requirements).sum(axis=0)
            best, previous = np.minimum.reduceat(totals.take(achievers), offsets), costs[achieved]
            if not (best < previous).any():
                break
            costs[achieved] = np.minimum(best, previous)
        if len(self._estimates) >= MAX_CACHED_ESTIMATES:
            self._estimates.clear()
        estimates = self._estimates[state] = costs.tolist()
        return estimates

    @cached_property
    def _relaxation(self) -> tuple[Any, ...]:
        width = max(map(len, self._requirements), default=0)
        padded = [row + [len(self.literals)] * (width - len(row)) for row in self._requirements]
        positions = {id(action): index for index, action in enumerate(self.actions)}
        groups = {literal: actions for literal, actions in self._achievers.items() if actions}
        return (
            np.array(padded, np.intp).reshape(len(padded), width).T.copy(),
            np.array([max(action.cost, 1e-3) for action in self.actions]),
            np.array([positions[id(a)] for group in groups.values() for a in group], np.intp),
            np.cumsum([0, *map(len, groups.values())])[:-1],
            np.array(list(groups), np.intp),
        )

    def _find_indices(self, literal: Literal, binding: Binding) -> tuple[int, ...]:
        fact = literal.ground(binding)
        if literal.positive:
            return (self._positive[fact],)
        if WILDCARD not in fact:
            return (self._negative[fact],) if fact in self._negative else ()
        return tuple(i for f, i in self._negative.items() if match_terms(fact, f) is not None)

    def _add_action(self, operator: Operator, fluents: list[Literal], binding: Binding) -> None:
        required = list({i: None for p in fluents for i in self._find_indices(p, binding)})
        added_facts, deleted_facts = operator.get_changes(binding)
        added = {self._positive[fact] for fact in added_facts}
        added.update(self._negative[fact] for fact in deleted_facts if fact in self._negative)
        deleted = {self._positive[fact] for fact in deleted_facts if fact in self._positive}
        deleted.update(self._negative[fact] for fact in added_facts if fact in self._negative)
        masks = [sum(1 << index for index in indices) for indices in (required, added, deleted)]
        action = GroundAction(
            operator, binding, masks[0], masks[1], masks[2], operator.get_cost(binding)
        )
        self.actions.append(action)
        self._requirements.append(required)
        for index in sorted(added):
            self._achievers[index].append(action)
