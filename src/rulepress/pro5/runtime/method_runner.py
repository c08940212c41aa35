"""The part of the machine that executes methods. It never searches, simulates or backtracks."""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from random import Random
from typing import Protocol

from rulepress.pro5.language.methods import Method
from rulepress.pro5.language.program import Program
from rulepress.pro5.language.terms import Action, convert_clause_to_fact
from rulepress.pro5.runtime.steps import FAIL, RETURN, Step
from rulepress.relations.literals import (
    ACTIVE,
    ALL_GOALS,
    NEEDED,
    WILDCARD,
    Binding,
    Fact,
    Literal,
    Signature,
    collect_variables,
    match_terms,
)
from rulepress.relations.query import Query
from rulepress.relations.routes import attach_routes
from rulepress.relations.state import State

MAX_STATE_VISITS = 5  # by one goal at one step; allows for actions that fail at random
MAX_ANSWERS = 16  # considered when the first answer of a join is not taken
SKIP_PROBABILITY = 0.3  # of a matching method, for a goal that was active at the last failure
SELECT, GET, DO = Action("select"), Action("get"), Action("do")


class RelationalWorld(Protocol):
    @property
    def state(self) -> State: ...

    def step(self, action: Fact) -> float:
        """Execute `action`, and return the reward."""


class _CompiledMethod:
    def __init__(self, index: int, method: Method) -> None:
        self.index, self.method, self.subgoals = index, method, method.subgoals
        bound = collect_variables([method.goal] if method.goal else [])
        self.queries: dict[int, Query] = {}  # by step index; -1 for the conditions
        finds = [(i, step.literals) for i, step in enumerate(method.steps) if step.verb == "find"]
        for step_index, literals in [(-1, method.conditions), *finds]:
            later = method.steps[step_index + 1 :]
            used = collect_variables(literal for step in later for literal in step.literals)
            positive = collect_variables(literal for literal in literals if literal.positive)
            outputs = [v for v in positive if v in used and v not in bound]
            self.queries[step_index] = Query(literals, bound, outputs)
            bound = bound + outputs

    def find_binding(
        self, state: State, goal: Literal, active: set[Literal], random: Random | None
    ) -> Binding | None:
        """Return an answer of the conditions for which no subgoal is an `active` goal."""
        assert self.method.goal is not None
        if (head := match_terms(self.method.goal.terms, goal.terms)) is None:
            return None
        query = self.queries[-1]
        for limit in (MAX_ANSWERS,) if random else (1, MAX_ANSWERS):
            if not (answers := query.find(state, list(head.values()), limit)):
                break
            if random:
                random.shuffle(answers)
            for answer in answers:
                binding = head | dict(zip(query.outputs, answer, strict=True))
                if active.isdisjoint([subgoal.substitute(binding) for subgoal in self.subgoals]):
                    return binding
        return None


class _Frame:
    def __init__(self, goal: Literal, needed: tuple[Fact, ...]) -> None:
        self.goal, self.needed = goal, needed
        self.compiled: _CompiledMethod | None = None
        self.binding: Binding = {}
        self.step_index = 0
        self.achieved: list[Literal] = []  # the subgoals since the last action
        self._visit_counts: dict[tuple[int, int, int], int] = {}

    def count_visit(self, state: State, step_index: int) -> int:
        key = state.fingerprint, len(state.pending), step_index
        count = self._visit_counts[key] = self._visit_counts.get(key, 0) + 1
        return count


class MethodRunner:
    def __init__(self, program: Program) -> None:
        self._links = program.links
        self._facts = [convert_clause_to_fact(f.terms[1:7]) for f in program.facts if f.is_ground]
        self._methods: dict[Signature | None, list[_CompiledMethod]] = defaultdict(list)
        self._uses_needed = False
        for index, rule in enumerate(program.rules):
            if isinstance(rule, Method):
                signature = rule.goal.signature if rule.goal else None
                self._methods[signature].append(_CompiledMethod(index, rule))
                self._uses_needed |= any(literal.modality == NEEDED for literal in rule.literals)
        conditions = [c for link in program.links for c in link.conditions]
        conditions += [literal for method in program.methods for literal in method.literals]
        self._tracked = {c.predicate for c in conditions if c.modality.startswith(ACTIVE)}
        self.sort_methods([rule.value for rule in program.rules])
        self.stack: list[_Frame] = []  # kept after a failure
        self._active: set[Literal] = set()  # the goals of the stack
        self._failed_goals: set[Literal] = set()

    def sort_methods(self, values: Sequence[float]) -> None:
        for methods in self._methods.values():
            methods.sort(key=lambda compiled: (-values[compiled.index], compiled.index))

    def has_methods(self, goal: Literal) -> bool:
        return bool(self._methods.get(goal.signature))

    def iter_steps(
        self, world: RelationalWorld, goal: Literal, random: Random, max_restarts: int
    ) -> Iterator[Step]:
        """Restart after each failure, until `max_restarts` in a row bring no more goals."""
        restart_count, min_unmet, is_restart = 0, world.state.unmet_count, False
        while not (yield from self.achieve_goal(world, goal, random, is_restart)):
            yield Step(FAIL, None, len(self.stack) - 1, failed=True, reward=0.0)
            restart_count = 0 if world.state.unmet_count < min_unmet else restart_count + 1
            min_unmet, is_restart = min(min_unmet, world.state.unmet_count), True
            if restart_count > max_restarts:
                return

    def achieve_goal(
        self,
        world: RelationalWorld,
        goal: Literal,
        random: Random,
        is_restart: bool,
        depth: int = 0,
    ) -> Generator[Step, None, bool]:
        """Return whether `goal` was achieved.

        After a restart, and until another goal of the task is met, answers are drawn at random.
        """
        state = self._prepare_state(world)
        self._failed_goals = {frame.goal for frame in self.stack if is_restart}
        unmet_count = state.unmet_count if is_restart else math.inf
        self._pop_frames(state, 0)
        self._push_frame(state, _Frame(goal, ()))
        stack, active, has_acted, reflexes = self.stack, self._active, True, self._methods.get(None)
        while True:
            frame, level = stack[-1], depth + len(stack) - 1
            if state.holds(frame.goal):
                self._pop_frames(state, len(stack) - 1)
                if not stack:
                    return True
                yield Step(RETURN, None, level, reward=0.0, literal=frame.goal)
                continue
            if has_acted and reflexes:
                has_acted = False
                yield from self._fire_reflexes(world, level)
                continue
            compiled = frame.compiled
            if compiled is None or frame.step_index == len(compiled.method.steps):
                visit_count = frame.count_visit(state, -1)
                tie_breaker = (
                    random if state.unmet_count >= unmet_count or visit_count > 1 else None
                )
                if visit_count > MAX_STATE_VISITS:
                    return False
                if (compiled := self._select_method(state, frame, active, tie_breaker)) is None:
                    return False
                yield Step(SELECT, compiled.index, level, reward=0.0, literal=frame.goal)
            verb, literals = compiled.method.steps[frame.step_index]
            if verb == "find":
                query = compiled.queries[frame.step_index]
                for answer in (answers := query.find(state, list(frame.binding.values()))):
                    frame.binding.update(zip(query.outputs, answer, strict=True))
                frame.step_index += 1
                frame.compiled = compiled if answers else None
                continue
            literal = literals[0].substitute(frame.binding)
            if verb == "do":
                if all(map(state.holds, frame.achieved)):
                    frame.step_index, frame.achieved, has_acted = frame.step_index + 1, [], True
                    reward = world.step(literal.fact)
                    yield Step(DO, compiled.index, level, reward=reward, literal=literal)
                else:
                    frame.compiled = None  # a later subgoal undid an earlier one
            elif state.holds(literal):
                frame.step_index += 1
                frame.achieved.append(literal)
                if frame.goal == ALL_GOALS:
                    state.confirm_goal(literal)
            else:
                if WILDCARD in literal.terms and (fact := state.find_fact(literal)):
                    literal = Literal.from_fact(fact, positive=False)
                if (
                    literal in active
                    or frame.count_visit(state, frame.step_index) > MAX_STATE_VISITS
                ):
                    return False
                needed = compiled.subgoals if self._uses_needed else ()
                facts = tuple(
                    subgoal.ground(frame.binding) for subgoal in needed if subgoal.positive
                )
                self._push_frame(state, _Frame(literal, facts))
                yield Step(GET, compiled.index, level, reward=0.0, literal=literal)

    def _push_frame(self, state: State, frame: _Frame) -> None:
        self.stack.append(frame)
        self._active.add(frame.goal)
        if frame.goal.predicate in self._tracked:
            state.set_active(frame.goal, True)

    def _pop_frames(self, state: State, remaining_count: int) -> None:
        while len(self.stack) > remaining_count:
            self._active.discard(goal := self.stack.pop().goal)
            if goal.predicate in self._tracked:
                state.set_active(goal, False)

    def _prepare_state(self, world: RelationalWorld) -> State:
        state = world.state
        if not state.virtual_relations:
            attach_routes(state, self._links)
        for fact in self._facts:
            state.add(fact)
        return state

    def _select_method(
        self, state: State, frame: _Frame, active: set[Literal], random: Random | None
    ) -> _CompiledMethod | None:
        """Start the matching method of highest value."""
        state.set_needed(frame.needed)
        may_skip, selection = random and frame.goal in self._failed_goals, None
        for compiled in self._methods.get(frame.goal.signature, ()):
            if (binding := compiled.find_binding(state, frame.goal, active, random)) is not None:
                selection = compiled, binding
                if not (may_skip and random and random.random() < SKIP_PROBABILITY):
                    break
        if selection is None:
            return None
        frame.compiled, frame.binding = selection
        frame.step_index, frame.achieved = 0, []
        return frame.compiled

    def _fire_reflexes(self, world: RelationalWorld, depth: int) -> Iterator[Step]:
        """Fire until none matches or a state recurs. Abandon the work on goals that this meets."""
        state, visited = world.state, set()
        while state.fingerprint not in visited and not state.holds(self.stack[0].goal):
            visited.add(state.fingerprint)
            for compiled in self._methods[None]:
                if answers := compiled.queries[-1].find(state):
                    binding = dict(zip(compiled.queries[-1].outputs, answers[0], strict=True))
                    action = compiled.method.steps[0].literals[0].substitute(binding)
                    reward = world.step(action.fact)
                    yield Step(DO, compiled.index, depth, reward=reward, literal=action)
                    for index, frame in enumerate(self.stack):
                        if state.holds(frame.goal):
                            self._pop_frames(state, index + 1)
                    break
