"""RGoal's thought mode in a relational model: evaluate options by simulated episodes.

The value of an option is the reward until its goal is met. By RGoal's decomposition, that is the
sum of V(s, g') over the subgoals g' that it calls, plus the reward of its action. Inside a call,
the rollout policy tries a few options in order of their relaxed cost.
"""

import math
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from rulepress.relations.schemas import ActionModel
from rulepress.rl.rgoal.grounding import GroundAction, GroundTask, Option

MAX_CALLS = 150  # in one rollout
MAX_DEPTH = 100
MAX_ATTEMPTS = 3  # options tried for one call
MAX_PASSES = 4  # over the subgoals of an option, since one may undo another
TIE_BREAK = 1e-3  # the cost of an action that has none


class Call(NamedTuple):
    """A state and a goal, in the context of the callers."""

    task: GroundTask
    state: int
    goal: int
    stack: int = 0  # bit set of the callers' goals
    caller: tuple[int, Option] | None = None  # its goal and its option


class Rollout(NamedTuple):
    cost: float
    final_state: int
    actions: list[GroundAction]
    calls: list[tuple[Call, Option]]  # every nested call, and every resumption after one
    called_subgoals: list[int]  # indices into the subgoals of the option's schema


class ThoughtSimulator:
    def __init__(self, model: ActionModel) -> None:
        self.model = model
        moving = model.moving_signatures
        # For each schema, the order in which its subgoals are called. Positions start last.
        self.subgoal_orders = [
            sorted(range(len(s.subgoals)), key=lambda i: s.subgoals[i].signature in moving)
            for s in model.schemas
        ]
        self._remaining_calls = 0
        self._actions: list[GroundAction] = []
        self._calls: list[tuple[Call, Option]] = []

    def simulate(self, call: Call, option: Option | None = None) -> Rollout | None:
        """Run `option`, or the rollout policy. Return None if the goal is not reached."""
        self._remaining_calls, self._actions, self._calls = MAX_CALLS, [], []
        called: list[int] = []
        state = self._run_option(call, option, called) if option else self._achieve_goal(call)
        if state is None:
            return None
        cost = sum(action.cost or TIE_BREAK for action in self._actions)
        return Rollout(cost, state, self._actions, self._calls, called)

    def rank_options(self, call: Call) -> list[Option]:
        """Return the options that may succeed, in ascending order of relaxed cost."""
        estimates, stack = call.task.estimate_costs(call.state), call.stack | 1 << call.goal
        needed = call.caller[1].actions[0].required & call.state if call.caller else 0
        ranked = []
        for option in call.task.get_options(call.goal).values():
            action = option.actions[0]
            total = action.cost + 1.5 * abs(action.cost) * bool(action.deleted & needed)
            for literals in option.subgoals:
                for literal in literals:
                    total += math.inf if stack >> literal & 1 else estimates[literal]
            if total < math.inf:
                ranked.append((total, option))
        return [option for _, option in sorted(ranked, key=itemgetter(0))]

    def _iter_options(self, call: Call) -> Iterator[Option]:
        """Yield an option that is applicable at once, before the relaxed costs are computed."""
        needed = call.caller[1].actions[0].required if call.caller else 0
        options = call.task.get_options(call.goal).values()
        min_cost = min((option.actions[0].cost for option in options), default=0)
        for option in options:
            action = option.actions[0]
            is_applicable = call.state & action.required == action.required
            if is_applicable and action.cost <= min_cost and not action.deleted & needed:
                yield option
        yield from self.rank_options(call)[:MAX_ATTEMPTS]

    def _achieve_goal(self, call: Call) -> int | None:
        self._remaining_calls -= 1
        if self._remaining_calls < 0 or call.stack.bit_count() > MAX_DEPTH:
            return None
        action_count, call_count = len(self._actions), len(self._calls)
        for option in self._iter_options(call):
            self._calls.append((call, option))
            if (state := self._run_option(call, option, [])) is not None:
                return state
            del self._actions[action_count:], self._calls[call_count:]
        return None

    def _run_option(self, call: Call, option: Option, called: list[int]) -> int | None:
        task, state, goal = call.task, call.state, call.goal
        stack = call.stack | 1 << goal
        for _ in range(MAX_PASSES):
            previous_state = state
            for index in self.subgoal_orders[option.schema_index]:
                for literal in option.subgoals[index]:
                    if state >> literal & 1:
                        continue
                    if stack >> literal & 1:
                        return None
                    called.append(index)
                    result = self._achieve_goal(Call(task, state, literal, stack, (goal, option)))
                    if result is None or result >> goal & 1:
                        return result
                    state = result
                    self._calls.append((call._replace(state=state), option))
            for action in option.actions:
                if state & action.required == action.required:
                    self._actions.append(action)
                    return state & ~action.deleted | action.added
            if state == previous_state:
                break
        return None
