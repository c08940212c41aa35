"""The adapter that validates a user's environment, and indexes its facts."""

import math
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any, Protocol

from rulepress._utils.exceptions import InputError, format_list, quote_value, suggest_name
from rulepress._utils.importing import guard_user_code, import_object
from rulepress.envs.errands import Errands
from rulepress.pro5 import limits
from rulepress.pro5.runtime.steps import DEFAULT_REWARD
from rulepress.relations.literals import ALL_GOALS, AVAILABLE, Fact, Literal, sort_facts
from rulepress.relations.state import State

BUILT_IN_ENVIRONMENTS = {"errands": Errands, "errands-large": lambda: Errands().unseen()}
REQUIRED_METHODS = ("reset", "facts", "actions", "step")


class Environment(Protocol):
    """The interface of a relational environment.

    Facts, goals and actions are tuples such as `("Has", "Ann", "Cup")`. Two more methods are
    optional: `shortest()` returns a shortest plan from the current state, and `unseen()` returns
    another environment, for testing.
    """

    def reset(self, seed: int) -> Fact | Sequence[Fact]:
        """Create the initial state for `seed`, and return the goal or a list of goals."""

    def facts(self) -> Iterable[Fact]:
        """Return all facts that hold."""

    def actions(self) -> Iterable[Fact]:
        """Return the available actions, which may include some without effect."""

    def step(self, action: Fact) -> float | None:
        """Execute `action`, and return its reward; None means -1."""


class FactSet:
    """An immutable set of facts, with views whose order is independent of the hash seed."""

    def __init__(self, facts: frozenset[Fact]) -> None:
        self.facts = facts

    @cached_property
    def ordered(self) -> list[Fact]:
        return sort_facts(self.facts)

    @cached_property
    def by_predicate(self) -> dict[str, list[Fact]]:
        groups = defaultdict(list)
        for fact in self.ordered:
            groups[fact[0]].append(fact)
        return dict(groups)

    @cached_property
    def by_object(self) -> dict[str | int, list[Fact]]:
        groups = defaultdict(list)
        for fact in self.ordered:
            for argument in dict.fromkeys(fact[1:]):
                groups[argument].append(fact)
        return dict(groups)


class World:
    def __init__(self, environment: Any) -> None:
        """Accept a built-in name, `MODULE:NAME`, an environment, or a factory."""
        self.name = environment if isinstance(environment, str) else ""
        if isinstance(environment, str):
            environment = _resolve_environment(environment)
        self.name = self.name or getattr(environment, "__name__", type(environment).__name__)
        if isinstance(environment, type) or (
            callable(environment) and not hasattr(environment, "reset")
        ):
            environment = self._call_guarded("creating it", environment)
        if missing := [m for m in REQUIRED_METHODS if not callable(getattr(environment, m, None))]:
            raise InputError(
                f"{self.name}: an environment needs the methods {format_list(REQUIRED_METHODS)}; "
                f"this one lacks {format_list(missing)}"
            )
        self.environment = environment
        self.move_count, self.total_reward, self.last_reward = 0, 0.0, DEFAULT_REWARD
        self.observation = FactSet(frozenset())
        self.goals: tuple[Literal, ...] = ()
        self._validated: dict[Any, Fact] = {}
        self._last_actions: tuple[Any, FactSet] = (None, self.observation)
        self._actions: FactSet | None = None
        self._state: State | None = None

    def reset(self, seed: int) -> Fact:
        """Return the goal, or `AllGoals` for a list of goals or one that exceeds a clause."""
        result = self._call_guarded("reset", self.environment.reset, seed)
        is_list = isinstance(result, tuple | list | set | frozenset) and all(
            isinstance(item, tuple | list) for item in result
        )
        goals = [self.validate_fact(goal, "reset") for goal in (result if is_list else [result])]
        self.goals = tuple(map(Literal.from_fact, sort_facts(set(goals))))
        self.observation = FactSet(self._validate_facts("facts", self._call_for_list("facts")))
        self._actions = self._state = None
        exceeds_clause = is_list or len(goals[0]) > 1 + limits.MAX_CLAUSE_ARGUMENTS
        return ALL_GOALS.fact if exceeds_clause else goals[0]

    @property
    def is_solved(self) -> bool:
        return all(goal.fact in self.observation.facts for goal in self.goals)

    @property
    def actions(self) -> FactSet:
        if self._actions is None:
            listed = self._call_for_list("actions")
            if listed != self._last_actions[0]:  # constant in most environments
                self._last_actions = listed, FactSet(self._validate_facts("actions", listed))
            self._actions = self._last_actions[1]
        return self._actions

    @property
    def state(self) -> State:
        """The indexed facts, which `step` updates from the first access until the next reset."""
        if self._state is None:
            self._state = State(self.observation.ordered, self.goals)
            self._state.load_relations(AVAILABLE, self.actions.ordered)
        return self._state

    def step(self, action: Fact) -> float:
        """Return the reward. An unavailable action counts as a move, and has no effect."""
        before, available, reward = self.observation, self.actions, DEFAULT_REWARD
        if action in available.facts:
            reward = self._validate_reward(
                self._call_guarded("step", self.environment.step, action)
            )
            self._actions = None
            if (
                facts := self._validate_facts("facts", self._call_for_list("facts"))
            ) != before.facts:
                self.observation = FactSet(facts)
            if self._state is not None:
                for fact in before.facts - facts:
                    self._state.discard(fact)
                for fact in sort_facts(facts - before.facts):
                    self._state.add(fact)
                if self.actions is not available:
                    self._state.load_relations(AVAILABLE, self.actions.ordered)
        self.move_count += 1
        self.total_reward += reward
        self.last_reward = reward
        return reward

    def get_shortest_plan(self) -> list[Fact] | None:
        if not hasattr(self.environment, "shortest"):
            return None
        return [self.validate_fact(a, "shortest") for a in self._call_for_list("shortest")]

    def create_unseen_world(self) -> World | None:
        if not hasattr(self.environment, "unseen"):
            return None
        world = World(self._call_guarded("unseen", self.environment.unseen))
        world.name = f"{self.name}, unseen"
        return world

    def validate_fact(self, value: Any, method: str) -> Fact:
        items = tuple(value) if isinstance(value, tuple | list) else (value,)
        if not (items and isinstance(items[0], str) and all(map(_is_object, items[1:]))):
            raise InputError(
                f"{self.name}: {method} gave {quote_value(value)}, but a fact, goal or action is a "
                "tuple of a name and its arguments, each a text or an integer; "
                "0 means unknown, so number from 1"
            )
        if len(self._validated) > 2 * limits.MAX_WORLD_FACTS:
            self._validated.clear()
        fact = tuple(str.__str__(i) if isinstance(i, str) else operator.index(i) for i in items)
        return self._validated.setdefault(value if isinstance(value, str) else items, fact)

    def _validate_facts(self, method: str, values: list[Any]) -> frozenset[Fact]:
        try:
            return frozenset(map(self._validated.__getitem__, values))
        except KeyError, TypeError:
            return frozenset([self.validate_fact(value, method) for value in values])

    def _validate_reward(self, value: Any) -> float:
        # A result that is not a number, such as a success flag or an observation, is no reward.
        if not isinstance(value, Real) or isinstance(value, bool):
            return DEFAULT_REWARD
        if not math.isfinite(value):
            raise InputError(f"{self.name}: step gave the reward {value}, but it must be finite")
        return float(value)

    def _call_guarded(self, description: str, function: Any, *arguments: Any) -> Any:
        with guard_user_code(f"{self.name}: {description}"):
            return function(*arguments)

    def _call_for_list(self, method: str) -> list[Any]:
        with guard_user_code(f"{self.name}: {method}"):
            result = getattr(self.environment, method)()
            if isinstance(result, str) or not isinstance(result, Iterable):
                raise InputError(
                    f"{self.name}: {method} gave {quote_value(result)}, not a list of tuples"
                )
            items = list(islice(result, limits.MAX_WORLD_FACTS + 1))
        if len(items) > limits.MAX_WORLD_FACTS:
            raise InputError(
                f"{self.name}: {method} gave too many: the limit is {limits.MAX_WORLD_FACTS:,}"
            )
        return items


def _is_object(value: Any) -> bool:
    is_integer = hasattr(value, "__index__") and not isinstance(value, bool)
    return isinstance(value, str) or (is_integer and 0 < abs(value) < 10**limits.MAX_DIGITS)


def _resolve_environment(name: str) -> Any:
    if ":" in name:
        return import_object(name)
    if name not in BUILT_IN_ENVIRONMENTS:
        raise InputError(
            f"unknown environment {quote_value(name)} (name your own as file.py:NAME or MODULE:NAME); "
            + suggest_name(name, BUILT_IN_ENVIRONMENTS)
        )
    return BUILT_IN_ENVIRONMENTS[name]
