"""The history of (state, goal, option, value), collected in simulated episodes of small tasks."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import zip_longest
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from rulepress.relations.literals import GOAL, NEEDED, Fact, Literal, Signature
from rulepress.relations.routes import attach_routes
from rulepress.relations.schemas import ActionModel
from rulepress.relations.state import State
from rulepress.rl.rgoal.grounding import GroundTask, Option
from rulepress.rl.rgoal.thought import Call, Rollout, ThoughtSimulator

type OptionKey = tuple[int, tuple[Any, ...]]  # schema index and arguments

EPISODE_COUNT = 60
MAX_EPISODE_GOALS = 8
MAX_RANDOM_WALK = 12
ORDERING_SAMPLE_SIZE = 16
RANKED_OPTION_COUNT = 5  # evaluated for each decision, before any pattern asks for more
# In units of a typical action's cost:
UNDONE_GOAL_PENALTY = 2.0
CALLER_FAILURE_PENALTY = 6.0
MAX_FOLLOWED_REGRET = 2.0  # the calls of worse options are not sampled


class Experience(NamedTuple):
    rollout: Rollout | None
    caller_cost: float = 0.0  # RGoal's B, negated: what remains for the caller after the return
    is_dead_end: bool = False  # some goal of the task became unreachable


class Decision:
    """A call, with the options evaluated so far."""

    def __init__(
        self, call: Call, needed: tuple[Fact, ...] = (), protects_goals: bool = False
    ) -> None:
        """With `protects_goals`, undoing a goal of the task counts as a dead end."""
        self.call, self.needed, self.protects_goals = call, needed, protects_goals
        self.goal = call.task.literals[call.goal]
        self.experiences: dict[OptionKey, Experience] = {}

    @cached_property
    def state(self) -> State:
        task = self.call.task
        facts = (*task.static_facts, *task.decode_state(self.call.state))
        state = task.task._replace(facts=facts).create_state()
        state.set_needed(self.needed)
        for index, literal in enumerate(task.literals):
            if index == self.call.goal or self.call.stack >> index & 1:
                state.set_active(literal, True)
        attach_routes(state, task.model.links)
        return state

    @cached_property
    def literals_by_object(self) -> dict[Any, list[Literal]]:
        """The facts, goals and needed facts about each object; under None, those about none."""
        goals = (goal._replace(modality=GOAL) for goal in self.state.goals if goal.positive)
        needed = (Literal.from_fact(fact, modality=NEEDED) for fact in self.needed)
        groups = defaultdict(list)
        for literal in (*map(Literal.from_fact, self.state.facts), *goals, *needed):
            for term in literal.terms or (None,):
                groups[term].append(literal)
        return groups

    def compute_values(self) -> dict[OptionKey, float]:
        """Return Q: the reward until the goal, minus the avoidable cost to the caller."""
        successes = [e for e in self.experiences.values() if e.rollout]
        viable = [e for e in successes if not e.is_dead_end] or successes
        totals = [(e.rollout.cost + e.caller_cost, e.caller_cost) for e in viable if e.rollout]
        baseline = min(totals, default=(0, 0))[1]
        return {
            key: baseline - e.rollout.cost - e.caller_cost
            if e.rollout and e.is_dead_end == viable[0].is_dead_end
            else -math.inf
            for key, e in self.experiences.items()
        }

    def get_optimal_rollouts(self, tolerance: float) -> dict[OptionKey, Rollout]:
        values = self.compute_values()
        threshold = max(values.values(), default=0) - tolerance
        rollouts = {
            key: self.experiences[key].rollout for key in values if values[key] >= threshold
        }
        return {key: rollout for key, rollout in rollouts.items() if rollout}


class ValueHistory:
    def __init__(
        self, model: ActionModel, tasks: Sequence[GroundTask], random: Random, deadline: float
    ) -> None:
        """`deadline` is the value of `time.monotonic` at which simulation stops."""
        self.model, self.tasks, self.random, self._deadline = model, tasks, random, deadline
        self.thought = ThoughtSimulator(model)
        costs = [abs(action.cost) for task in tasks for action in task.actions if action.cost]
        self.unit = math.sqrt(min(costs) * fmean(costs)) if costs else 1.0
        self.decisions: dict[Signature, list[Decision]] = defaultdict(list)
        # Calls not yet evaluated, by goal signature and then by stratum.
        self._calls: dict[Signature, dict[Any, dict[Call, None]]] = defaultdict(dict)

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def collect_calls(self) -> None:
        """Simulate episodes, learn the order of each schema's subgoals, and keep the calls."""
        for _ in range(2):
            self._order_subgoals(self._simulate_episodes(EPISODE_COUNT // 2))
        self.record_calls(self._simulate_episodes(EPISODE_COUNT))

    def sample_decisions(self, signature: Signature, count: int) -> None:
        """Evaluate `count` more recorded calls, drawn evenly from the strata."""
        strata = [list(calls) for calls in self._calls[signature].values()]
        self.random.shuffle(strata)
        known = {decision.call[:3] for decision in self.decisions[signature]}
        for calls in strata:
            self.random.shuffle(calls)
        for call in (call for row in zip_longest(*strata) for call in row if call):
            if count <= 0 or not self.has_time:
                return
            if call[:3] not in known and not self._is_detour(call):
                known.add(call[:3])
                count -= 1
                self.add_decision(Decision(call, _get_needed_facts(call)))

    def add_decision(self, decision: Decision) -> bool:
        """Evaluate the most promising options. Keep the decision if one of them succeeds."""
        ranked, seen_schemas = self.thought.rank_options(decision.call), set()
        for rank, option in enumerate(ranked):
            if rank < RANKED_OPTION_COUNT or option.schema_index not in seen_schemas:
                self.evaluate_option(decision, option[:2])
            seen_schemas.add(option.schema_index)
        if rollouts := decision.get_optimal_rollouts(MAX_FOLLOWED_REGRET * self.unit):
            self.decisions[decision.goal.signature].append(decision)
            for rollout in rollouts.values():
                self.record_calls(rollout.calls)
        return bool(rollouts)

    def evaluate_option(self, decision: Decision, key: OptionKey) -> bool:
        """Return whether an experience was added."""
        if key in decision.experiences or not self.has_time:
            return False
        call, task = decision.call, decision.call.task
        if (option := task.get_options(call.goal).get(key)) is None:
            decision.experiences[key] = Experience(None)
            return True
        if any(call.stack >> i & 1 or i == call.goal for group in option.subgoals for i in group):
            return False  # the machine skips an option whose subgoal is on the stack
        estimates = task.estimate_costs(call.state)
        is_reachable = all(estimates[i] < math.inf for group in option.subgoals for i in group)
        if not is_reachable or (rollout := self.thought.simulate(call, option)) is None:
            decision.experiences[key] = Experience(None)
            return True
        state = rollout.final_state
        undone = call.state & task.goal_mask & ~state
        cost = undone.bit_count() * UNDONE_GOAL_PENALTY * self.unit
        if not self.model.schemas[option.schema_index].late_conditions:
            cost += 0.03 * self.unit * self._has_late_variant(option)
        if len(task.get_options(call.goal)) == 1:
            decision.experiences[key] = Experience(rollout)
            return True
        if call.caller and not state >> call.caller[0] & 1:
            goal, caller_option = call.caller
            rest = self.thought.simulate(Call(task, state, goal, call.stack), caller_option)
            cost += rest.cost if rest else CALLER_FAILURE_PENALTY * self.unit + estimates[goal]
        remaining = [g for g in task.goals if not state >> g & 1 and estimates[g] < math.inf]
        is_dead_end = any(task.estimate_costs(state)[goal] == math.inf for goal in remaining)
        is_dead_end |= bool(undone) and decision.protects_goals
        decision.experiences[key] = Experience(rollout, min(cost, 1e18), is_dead_end)
        return True

    def _is_detour(self, call: Call) -> bool:
        """Return whether the cheapest option leads back to a caller, which then chose badly."""
        cheapest = self.thought.rank_options(call._replace(stack=0))[:1]
        return any(call.stack >> i & 1 for o in cheapest for group in o.subgoals for i in group)

    def _has_late_variant(self, option: Option) -> bool:
        schemas, index = self.model.schemas, option.schema_index
        return index > 0 and schemas[index - 1][:2] == schemas[index][:2]

    def _simulate_episodes(self, count: int) -> list[tuple[Call, Option]]:
        """Pursue goals in random order. Every third episode starts with a random walk."""
        calls, random = [], self.random
        tasks = random.sample(self.tasks, len(self.tasks))
        for episode in range(count):
            if not self.has_time:
                break
            task = tasks[episode % len(tasks)]
            state = task.initial_state
            for _ in range(random.randint(1, MAX_RANDOM_WALK) * (random.random() < 1 / 3)):
                applicable = defaultdict(list)
                for action in task.actions:
                    if state & action.required == action.required:
                        applicable[action.operator.action.predicate].append(action)
                if applicable:
                    action = random.choice(random.choice(list(applicable.values())))
                    state = state & ~action.deleted | action.added
            unmet = [goal for goal in task.goals if not state >> goal & 1]
            satisfied = [goal for goal in task.goals if goal not in unmet]
            for goal in random.sample(unmet, min(len(unmet), MAX_EPISODE_GOALS)) + satisfied:
                if not state >> goal & 1 and (
                    rollout := self.thought.simulate(Call(task, state, goal))
                ):
                    calls += rollout.calls
                    state = rollout.final_state
        return calls

    def record_calls(self, calls: Iterable[tuple[Call, Option]]) -> None:
        for call, option in calls:
            unmet = tuple(any(not call.state >> i & 1 for i in group) for group in option.subgoals)
            stratum = option.schema_index, unmet, call.caller and call.caller[1].schema_index
            strata = self._calls[call.task.literals[call.goal].signature]
            strata.setdefault(stratum, {})[call] = None

    def _order_subgoals(self, calls: Iterable[tuple[Call, Option]]) -> None:
        """Move one subgoal of a schema at a time, while that raises the total value."""
        samples, unmet_subgoals = defaultdict(list), defaultdict(set)
        for call, option in calls:
            groups = enumerate(option.subgoals)
            if unmet := [n for n, group in groups if any(not call.state >> i & 1 for i in group)]:
                samples[option.schema_index].append(
                    (len(unmet), self.random.random(), call, option)
                )
                unmet_subgoals[option.schema_index].update(unmet)
        orders = self.thought.subgoal_orders
        for index, entries in samples.items():
            if len(unmet_subgoals[index]) < 2 or not self.has_time:
                continue
            entries.sort(key=lambda entry: (-min(entry[0], 2), entry[1]))
            sample = [entry[2:] for entry in entries[:ORDERING_SAMPLE_SIZE]]
            best_cost, best = self._compute_total_cost(sample), orders[index]
            tried = {tuple(n for n in best if n in unmet_subgoals[index])}
            for subgoal in sorted(unmet_subgoals[index]):
                others = [other for other in best if other != subgoal]
                for position in range(len(others) + 1):
                    orders[index] = [*others[:position], subgoal, *others[position:]]
                    key = tuple(n for n in orders[index] if n in unmet_subgoals[index])
                    if key not in tried and (cost := self._compute_total_cost(sample)) < best_cost:
                        best_cost, best = cost, orders[index]
                    tried.add(key)
            orders[index] = best

    def _compute_total_cost(self, sample: Iterable[tuple[Call, Option]]) -> float:
        rollouts = [self.thought.simulate(call, option) for call, option in sample]
        return sum(rollout.cost if rollout else 100 * self.unit for rollout in rollouts)


def _get_needed_facts(call: Call) -> tuple[Fact, ...]:
    groups = call.caller[1].subgoals if call.caller else ()
    literals = [call.task.literals[index] for group in groups for index in group]
    return tuple(literal.fact for literal in literals if literal.positive)
