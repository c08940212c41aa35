"""Act in an unknown environment, and keep an action model that agrees with what happened."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from rulepress._utils.exceptions import InputError
from rulepress.pro5 import limits
from rulepress.pro5.acquisition.definitions import Definition, find_definitions
from rulepress.pro5.acquisition.operator_learning import OperatorLearner
from rulepress.pro5.acquisition.transitions import Transition, TransitionHistory
from rulepress.pro5.runtime.steps import DEFAULT_REWARD
from rulepress.pro5.runtime.world import World
from rulepress.relations.literals import (
    ALL_GOALS,
    AVAILABLE,
    TYPE,
    Fact,
    Literal,
    collect_variables,
)
from rulepress.relations.operators import Operator, Simulator, Task
from rulepress.relations.state import State


class ModelLearner:
    """Wraps a world, and sees nothing of it but facts, available actions and rewards."""

    def __init__(self, world: World, history_size: int, advice_facts: Sequence[Fact]) -> None:
        self.world, self.history = world, TransitionHistory(history_size)
        self.advice_facts = list(advice_facts)
        self.has_dynamic_actions = False  # the available actions depend on the state
        self.has_goal_lists = False
        self.definitions: dict[Fact, list[Definition]] = {}  # the hypotheses for each nullary goal
        self.is_mispredicted = False  # the changes of the last transition
        self._operators: dict[tuple[str, int], list[Operator]] = {}
        self._simulator = Simulator(())
        self._stale_names: dict[tuple[str, int], None] = {}
        self._fluent_predicates: set[str] = set()
        self._derived_facts: set[Fact] = set()
        self._arguments: dict[str, set[Any]] = defaultdict(set)  # by action name and position
        self._fact_outcomes = Counter[tuple[Fact, bool]]()
        self._goal_bonus = 0.0

    @property
    def state(self) -> State:
        return self.world.state

    def reset(self, seed: int) -> Literal:
        goal = self.world.reset(seed)
        if len(self.world.observation.facts) > limits.MAX_TRAINING_FACTS:
            raise InputError(
                f"{self.world.name}: too many facts to learn from: the limit is "
                f"{limits.MAX_TRAINING_FACTS:,}; learn in a smaller world, and run the program in this one"
            )
        if goal == ALL_GOALS.fact:
            self.has_goal_lists = True
        elif len(goal) == 1:
            self.definitions.setdefault(goal, [])
        for fact in self.advice_facts:
            self.state.add(fact)
        return Literal.from_fact(goal)

    def step(self, action: Fact) -> float:
        world, name = self.world, (action[0], len(action))
        before, available, was_solved = world.observation, world.actions, world.is_solved
        predicted, predicted_reward = self._simulator.predict_changes(self.state, action)
        used_facts = (
            self._find_advised_preconditions(action) if self.advice_facts and predicted else ()
        )
        if action in available.facts or not self.has_dynamic_actions:
            reward = world.step(action)
        else:
            reward = DEFAULT_REWARD  # known to have no effect, without a move
        after, reaches_goal = world.observation, world.is_solved and not was_solved
        changes = (
            (before.facts ^ after.facts) - self._derived_facts if after is not before else set()
        )
        self.has_dynamic_actions |= world.actions is not available and (
            world.actions.facts != available.facts
        )
        if changes:
            self._fluent_predicates.update(fact[0] for fact in changes)
            for position, value in enumerate(action[1:]):
                self._arguments[f"{action[0]} {position}"].add(value)
        self.is_mispredicted = predicted != changes
        self._fact_outcomes.update((fact, not self.is_mispredicted) for fact in used_facts)
        net_reward = reward - self._goal_bonus * reaches_goal
        is_error = self.is_mispredicted or bool(
            changes and not math.isclose(net_reward, predicted_reward)
        )
        if is_error:
            self._stale_names[name] = None
        if action in available.facts or self.has_dynamic_actions:
            self.history.add(Transition(before, action, after, reward, reaches_goal), is_error)
        return reward

    def update_model(self) -> bool:
        """Relearn each action that was mispredicted. Return whether its structure changed."""
        if is_reset := self._update_assumptions():
            self._stale_names |= dict.fromkeys(self._operators)
        is_changed = False
        for name in self._stale_names:
            transitions = [
                t._replace(reward=t.reward - self._goal_bonus * t.reaches_goal)
                for t in self.history.sample_transitions(name)
            ]
            learner = OperatorLearner(
                transitions, self.advice_facts, self._derived_facts, self._fluent_predicates
            )
            old, new = self._operators.get(name, []), learner.learn_operators()
            if [op[:4] for op in old] == [op[:4] for op in new]:
                self._operators[name] = new
            elif is_reset or learner.count_errors(new) < learner.count_errors(old):
                self._operators[name], is_changed = new, True
        self._stale_names = {}
        self._simulator = Simulator(op for group in self._operators.values() for op in group)
        return is_changed

    def get_operators(self) -> list[Operator]:
        """Return the operators, with the sort literals that restrict their arguments."""
        operators = [op for name in sorted(self._operators) for op in self._operators[name]]
        return [self.add_sorts(operator) for operator in operators]

    def add_sorts(self, operator: Operator) -> Operator:
        action, sorts = operator.action, [operator.action._replace(modality=AVAILABLE)]
        if self.has_dynamic_actions:
            bound = collect_variables(p for p in operator.preconditions if p.positive)
            sorts = [
                Literal(f"{action.predicate} {position}", (term,), modality=TYPE)
                for position, term in enumerate(action.terms)
                if term in action.variables and term not in bound
            ]
        preconditions = dict.fromkeys([*operator.preconditions, *sorts])
        return operator._replace(preconditions=tuple(preconditions))

    def get_task(self, definition: Definition | None = None) -> Task:
        """Return the current state as a task. `definition` expands the goal that it defines."""
        world, goals = self.world, self.world.goals
        if definition and goals == (Literal.from_fact(definition.goal),):
            goals = definition.expand_goals(world.observation)
        facts = [fact for fact in world.observation.ordered if fact not in self._derived_facts]
        if not self.has_dynamic_actions:
            return Task((*facts, *self.advice_facts), goals, (), tuple(world.actions.ordered))
        objects = world.observation.by_object | world.actions.by_object
        objects |= {term: [] for goal in goals for term in goal.terms}
        types = [
            (n, value) for n, seen in self._arguments.items() for value in objects if value in seen
        ]
        return Task((*facts, *self.advice_facts), goals, tuple(types))

    def get_confirmed_definitions(self) -> dict[Fact, Definition]:
        return {g: found[0] for g, found in self.definitions.items() if g in self._derived_facts}

    def get_confirmed_facts(self) -> list[Fact]:
        """Return the facts of the advice that predicted the effect of an action more often than not."""
        outcomes = self._fact_outcomes
        return [fact for fact in self.advice_facts if outcomes[fact, True] > outcomes[fact, False]]

    def _find_advised_preconditions(self, action: Fact) -> list[Fact]:
        operator, binding = next(self._simulator.iter_applicable(self.state, action))
        facts = (literal.ground(binding) for literal in operator.preconditions if literal.positive)
        return [fact for fact in facts if fact in self.advice_facts]

    def _update_assumptions(self) -> bool:
        """Revise definitions, advised facts and the goal bonus. Return whether any changed."""
        previous = self._derived_facts, self.advice_facts, self._goal_bonus
        self._derived_facts = set()
        for goal in self.definitions:
            states = [t.after for t in self.history.sample_transitions()]
            found = self.definitions[goal] = find_definitions(goal, states, self._fluent_predicates)
            if found and any(goal in state.facts for state in states):
                self._derived_facts.add(goal)
        self.advice_facts = [
            fact
            for fact in self.advice_facts
            if fact[0] not in self._fluent_predicates
            and (self._fact_outcomes[fact, True] or self._fact_outcomes[fact, False] < 4)
        ]
        bonus = self.history.estimate_goal_bonus()
        if not math.isclose(bonus, self._goal_bonus, rel_tol=0.1, abs_tol=1e-9):
            self._goal_bonus = bonus
        return previous != (self._derived_facts, self.advice_facts, self._goal_bonus)
