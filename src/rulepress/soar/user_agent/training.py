"""Explore an agent's choices in the kernel, and record their transitions and rewards.

Two choices are the same state if they agree on the attributes that the RL rules test. As in
Soar-RL, each state of the goal stack has its own rewards, and its episode ends when it is removed.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from time import monotonic
from typing import NamedTuple

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.soar.transition_model import TERMINAL, TransitionModel, TransitionTotals
from rulepress.soar.user_agent.session import MAX_STACK_DEPTH, AgentSession, Choice, Step
from rulepress.soar.user_agent.working_memory import hash_choice

MAX_EPISODE_DECISIONS = 5000
MIN_UNHALTED_DECISIONS = (
    10_000  # with no halt, after which an episode with no new state is the last
)
QUIET_EPISODES = 30  # consecutive episodes with nothing to explore, after which training ends
DETERMINISTIC_VISITS, STOCHASTIC_VISITS = 2, 60  # for each pair of state and action
MAX_EXAMPLES_PER_STATE = 4  # they differ in attributes that the RL rules do not test
PLANNING_DECISIONS = 100  # at least, between updates of the values that substates follow
STEP_COST = 1e-7  # among equal returns, fewer decisions are better


class Example(NamedTuple):
    choice: Choice
    state: int  # in the model
    actions: list[int]  # of the choice's operators


class EpisodeResult(NamedTuple):
    has_halted: bool
    decisions: int
    discounted_return: float  # of the top state


@dataclass
class _OpenTransition:
    state: int
    action: int
    totals: TransitionTotals
    is_recorded: bool = True  # False once a substate has explored during it


def measure_episode(
    session: AgentSession, max_decisions: int, decide: Callable[[Step], None] | None = None
) -> EpisodeResult:
    total = 0.0
    for index, step in enumerate(session.run_episode(max_decisions)):
        total += session.discount**index * step.rewards.get(step.stack[0], 0)
        if decide is not None and not step.has_halted:
            decide(step)
    return EpisodeResult(step.has_halted, session.soar.decision_count, total)


class Trainer:
    def __init__(self, session: AgentSession, seed: int) -> None:
        self.session, self.model, self.random = session, TransitionModel(), Random(seed)
        self.rl_rule_count, self.attributes = session.freeze_rl_rules()
        self.examples: dict[int, dict[int, Example]] = {}  # by state, then by its complete hash
        self.start_states: set[int] = set()
        self.decision_count = self.halt_count = self._next_planning = 0
        self._choice_depths = Counter[int]()  # of the goal stack
        self.regrets: list[Array] = []
        self.is_complete = False  # whether every reachable pair was tried

    def train(self, max_decisions: int, max_seconds: float) -> None:
        self._deadline = monotonic() + max_seconds
        quiet_count = 0
        while (
            self.decision_count < max_decisions
            and quiet_count < QUIET_EPISODES
            and monotonic() < self._deadline
        ):
            remaining = min(MAX_EPISODE_DECISIONS, max_decisions - self.decision_count)
            state_count = len(self.model)
            has_explored = self._explore_episode(remaining, self._select_exploring_depth())
            is_quiet = len(self.model) == state_count and not (has_explored and self.halt_count)
            quiet_count = quiet_count + 1 if is_quiet else 0
            is_hopeless = self.decision_count >= MIN_UNHALTED_DECISIONS or not len(self.model)
            if not self.halt_count and quiet_count and is_hopeless:
                break
        if not self.halt_count and (impasse := self.session.unresolved_impasse):
            raise InputError(
                f"the agent never halts: it does not resolve an impasse ({impasse}). It must "
                "simulate its task in its own productions, with no input from outside"
            )
        if not self.halt_count:
            raise InputError(
                f"the agent never halts: it made {self.decision_count:,} exploring decisions without "
                "a (halt) action. Add one at the end of its task"
            )
        self.is_complete = all(map(all, self.model.visits))
        self.regrets = self.model.compute_regrets(self.session.discount, STEP_COST)

    def _select_exploring_depth(self) -> int | None:
        """With nested choices, one depth explores in each episode, and the others act greedily.

        Otherwise an operator's value would include the cost of exploration in its substates.
        """
        if len(self._choice_depths) < 2:
            return None
        if self.decision_count >= self._next_planning:
            self.regrets = self.model.compute_regrets(self.session.discount, STEP_COST)
            self._next_planning = self.decision_count + max(PLANNING_DECISIONS, len(self.model))
        depths, counts = zip(*sorted(self._choice_depths.items()), strict=True)
        return int(self.random.choices(depths, counts)[0])

    def _get_greedy_action(self, state: int) -> int | None:
        if state >= len(self.regrets) or np.isnan(self.regrets[state]).all():
            return None
        return int(np.nanargmin(self.regrets[state]))

    def select_greedily(self, step: Step) -> None:
        """Select an operator of the highest learned value, if the state is known."""
        if choice := self.session.read_choice(step.stack[-1]):
            key, actions = self._identify_choice(choice)
            if (state := self.model.indices.get(key)) is not None:
                index = actions.index(self._get_greedy_action(state) or 0)
                self.session.select_operator(choice.operators[index])

    def _explore_episode(self, max_decisions: int, exploring_depth: int | None) -> bool:
        """Run one episode, and return whether it had a pair to explore."""
        model, pending, has_explored = self.model, dict[str, _OpenTransition](), False
        model.clear_plan()
        for step in self.session.run_episode(max_decisions, pending):
            self.decision_count += 1
            self.halt_count += step.has_halted
            for name, transition in list(pending.items()):
                totals = transition.totals
                totals.reward += self.session.discount**totals.duration * step.rewards.get(name, 0)
                totals.duration += 1
                if step.has_halted or name not in step.stack:
                    self._close_transition(pending.pop(name), TERMINAL)
            if monotonic() > self._deadline:
                break
            name = step.stack[-1]
            if step.has_halted or not (choice := self.session.read_choice(name)):
                continue
            _, state, actions = self._add_example(choice)
            self._choice_depths[len(step.stack)] += 1
            if name in pending:
                self._close_transition(pending[name], state)
            else:
                self.start_states.add(state)
            min_visits = DETERMINISTIC_VISITS if model.is_deterministic else STOCHASTIC_VISITS
            is_greedy = exploring_depth not in (None, len(step.stack))
            is_greedy &= all(model.visits[state])
            if not is_greedy or (action := self._get_greedy_action(state)) is None:
                action = model.plan_exploration(
                    state, min_visits, lambda s: range(len(model.visits[s]))
                )
                has_explored |= action is not None
                for transition in pending.values():
                    transition.is_recorded = False
            if action is None:
                if self.halt_count and model.is_deterministic and max(self._choice_depths) == 1:
                    break
                action = self.random.choice(actions)
            operators = [o for o, a in zip(choice.operators, actions, strict=True) if a == action]
            self.session.select_operator(self.random.choice(operators))
            pending[name] = _OpenTransition(state, action, TransitionTotals(count=1))
        if len(step.stack) >= MAX_STACK_DEPTH:  # an endless recursion is equivalent to a loop
            for transition in pending.values():
                transition.totals.duration += 1
                self._close_transition(transition, transition.state)
        return has_explored

    def _close_transition(self, transition: _OpenTransition, successor: int) -> None:
        state, action = transition.state, transition.action
        if transition.is_recorded or not self.model.visits[state][action]:
            self.model.add_transition(state, action, successor, transition.totals)

    def _identify_choice(self, choice: Choice) -> tuple[int, list[int]]:
        """Return the state's key and each operator's action. Equivalent operators share one."""
        key, operator_keys = hash_choice(*choice, self.attributes)
        return key, list(map(sorted(set(operator_keys)).index, operator_keys))

    def _add_example(self, choice: Choice) -> Example:
        key, actions = self._identify_choice(choice)
        example = Example(choice, self.model.add_state(key, max(actions) + 1), actions)
        examples = self.examples.setdefault(example.state, {})
        is_early_visit = sum(self.model.visits[example.state]) < 2 * MAX_EXAMPLES_PER_STATE
        if is_early_visit and len(examples) < MAX_EXAMPLES_PER_STATE:
            examples.setdefault(hash_choice(*choice)[0], example)
        return example
