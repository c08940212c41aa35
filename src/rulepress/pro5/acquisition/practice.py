"""Run a strategy on the training tasks, and revise it where that raises the return."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from random import Random
from typing import NamedTuple

from rulepress._utils import progress
from rulepress.pro5.acquisition.edits import Edit
from rulepress.pro5.acquisition.history import Decision
from rulepress.pro5.acquisition.induction import MethodInducer
from rulepress.pro5.acquisition.strategy import Strategy
from rulepress.pro5.runtime.method_runner import MethodRunner
from rulepress.pro5.runtime.steps import Step
from rulepress.relations.literals import ALL_GOALS, Fact, Literal, Signature
from rulepress.relations.operators import Simulator, Task
from rulepress.rl.rgoal.grounding import ground_task
from rulepress.rl.rgoal.thought import Call

SCREENING_TASK_COUNT = 12
MAX_TOTAL_STEPS = 2_000_000  # of the machine, after which no more revisions are tried
FAILED_STEP_WEIGHT = 4  # ends practice sooner in a domain without a general policy
MAX_RESTARTS = 2
BASE_STEP_LIMIT, STEP_LIMIT_PER_GOAL = 400, 120
MAX_REPAIRED_TASKS = 8  # in one repair
MAX_REPAIRED_DECISIONS = 3  # from each end of the goal stack
MAX_REPAIR_ACTIONS = 8_000
# The loss of a solved task is the logarithm of its cost.
FAILURE_LOSS = 6.0
RESTART_LOSS = 0.25
MIN_GAIN = 0.012  # in the mean loss, for a revision to be kept
MIN_REPAIRABLE_GAIN = 0.1  # in screening, for a revision that causes failures to be repaired


class _Selection(NamedTuple):
    facts: set[Fact]
    goal: Literal
    needed: tuple[Fact, ...]


class Outcome(NamedTuple):
    is_solved: bool
    has_failed: bool  # at least once
    loss: float


def iter_practice_steps(
    runner: MethodRunner, simulator: Simulator, task: Task, seed: int
) -> Iterator[Step]:
    simulator.start_task(task)
    goal = ALL_GOALS if runner.has_methods(ALL_GOALS) or not task.goals else task.goals[0]
    steps = runner.iter_steps(simulator, goal, Random(seed), MAX_RESTARTS)
    return islice(steps, BASE_STEP_LIMIT + STEP_LIMIT_PER_GOAL * len(task.goals))


class Practice:
    def __init__(self, inducer: MethodInducer, tasks: Sequence[Task], strategy: Strategy) -> None:
        """`tasks` are in ascending order of size."""
        self.inducer, self.tasks = inducer, tasks
        self.simulator = Simulator(inducer.model.operators)
        self.strategy, self._links, self._step_count = strategy, inducer.model.links, 0
        self.outcomes = list(self._iter_outcomes(strategy, range(len(tasks))))
        self._rejected: set[str] = set()  # edits that harmed a strategy without failures
        self._repaired: set[tuple[int, int, int]] = set()

    @property
    def has_budget(self) -> bool:
        return self._step_count < MAX_TOTAL_STEPS and self.inducer.history.has_time

    @property
    def solved_fraction(self) -> float:
        return sum(outcome.is_solved for outcome in self.outcomes) / len(self.outcomes)

    @property
    def has_failures(self) -> bool:
        return any(outcome.has_failed for outcome in self.outcomes)

    def try_edits(self, edits: Iterable[Edit]) -> bool:
        """Screen the edits on a few tasks, and apply in turn those that gain on all of them."""
        indices = self._select_screening_tasks()
        gains = []
        for edit in edits:
            if (key := repr(edit)) not in self._rejected:
                gains.append((self._measure_gain(edit(self.strategy), indices)[0], edit))
                if gains[-1][0] < 0 and not self.has_failures:
                    self._rejected.add(key)
        is_improved = False
        for gain, edit in sorted(gains, key=lambda entry: -entry[0]):
            if gain > MIN_GAIN and is_improved:
                gain = self._measure_gain(edit(self.strategy), self._select_screening_tasks())[0]
            if gain > MIN_GAIN:
                strategy = edit(self.strategy)
                is_improved |= self.try_strategy(strategy) or (
                    gain > MIN_REPAIRABLE_GAIN
                    and self.solved_fraction > 0.5
                    and self._try_with_repair(strategy)
                )
        return is_improved

    def try_strategy(self, strategy: Strategy, min_gain: float = MIN_GAIN) -> bool:
        gain, outcomes = self._measure_gain(strategy, range(len(self.tasks)))
        if gain > min_gain:
            self.strategy, self.outcomes = strategy, outcomes
        return gain > min_gain

    def repair_methods(self) -> bool:
        """Add the decisions that led to failures to the history, and compress their goals again."""
        runner = MethodRunner(self.strategy.create_program(self._links))
        failed = [index for index, outcome in enumerate(self.outcomes) if outcome.has_failed]
        signatures: dict[Signature, None] = {}
        for index in failed[:MAX_REPAIRED_TASKS]:
            for decision in self._find_failed_decisions(runner, index) if self.has_budget else ():
                if self.inducer.history.add_decision(decision):
                    signatures[decision.goal.signature] = None
        is_improved = False
        changes = {s: self.inducer.induce_methods(s) for s in signatures if self.has_budget}
        for change in [changes, *({s: changes[s]} for s in changes if len(changes) > 1)]:
            policy = self.inducer.complete_policy(
                self.strategy.policy | change, self.strategy.policy
            )
            is_improved |= self.try_strategy(replace(self.strategy, policy=policy), 0.001)
        return is_improved

    def iter_steps(self, runner: MethodRunner, index: int) -> Iterator[Step]:
        return iter_practice_steps(runner, self.simulator, self.tasks[index], index)

    def _try_with_repair(self, strategy: Strategy) -> bool:
        """Keep `strategy` if it gains once its methods are adapted to the states that it reaches."""
        previous = self.strategy, self.outcomes
        self.strategy = strategy
        self.outcomes = list(self._iter_outcomes(strategy, range(len(self.tasks))))
        self.repair_methods()
        repaired, (self.strategy, self.outcomes) = self.strategy, previous
        return repaired != strategy and self.try_strategy(repaired)

    def _select_screening_tasks(self) -> list[int]:
        """Return tasks of all sizes, some that fail first."""
        count = len(self.tasks)
        failed = [index for index, outcome in enumerate(self.outcomes) if outcome.has_failed]
        spaced = range(count - 1, -1, -max(1, count // SCREENING_TASK_COUNT))
        by_size = sorted(spaced, key=lambda index: abs(index - 0.6 * count))
        return list(dict.fromkeys([*failed[:: 1 + len(failed) // 3], *by_size]))

    def _measure_gain(
        self, strategy: Strategy, indices: Sequence[int]
    ) -> tuple[float, list[Outcome]]:
        """Return the decrease of the mean loss; -inf as soon as it is clearly negative."""
        if strategy == self.strategy or not self.has_budget:
            return -math.inf, []
        progress.set_status(f"Practising: {self.solved_fraction:.0%} of the tasks solved")
        total, outcomes, lost_count = 0.0, [], 0
        for index, outcome in zip(indices, self._iter_outcomes(strategy, indices), strict=True):
            total += self.outcomes[index].loss - outcome.loss
            lost_count += self.outcomes[index].is_solved - outcome.is_solved
            outcomes.append(outcome)
            has_failures = any(self.outcomes[i].has_failed for i in indices[len(outcomes) :])
            is_screened_out = len(indices) < len(self.tasks) and len(outcomes) >= 5 and total <= 0
            is_worse = not has_failures and (is_screened_out or total < -0.5 - 0.02 * len(indices))
            if total < -1.5 * FAILURE_LOSS or is_worse or not self.has_budget:
                return -math.inf, []
        return (-math.inf if lost_count > 0 else total / len(indices)), outcomes

    def _iter_outcomes(self, strategy: Strategy, indices: Iterable[int]) -> Iterator[Outcome]:
        runner = MethodRunner(strategy.create_program(self._links))
        unit = self.inducer.history.unit
        for index in indices:
            failures = [step.failed for step in self.iter_steps(runner, index)]
            has_failed = any(failures)
            self._step_count += len(failures) * (FAILED_STEP_WEIGHT if has_failed else 1)
            goal_count, simulator = len(self.tasks[index].goals), self.simulator
            if unmet_count := simulator.state.unmet_count:
                loss = math.log(40 * goal_count) + FAILURE_LOSS + unmet_count / goal_count
                yield Outcome(False, True, loss)
            else:
                cost = simulator.cost / unit + len(simulator.plan) / 100
                yield Outcome(True, has_failed, math.asinh(cost) + RESTART_LOSS * has_failed)

    def _find_failed_decisions(self, runner: MethodRunner, index: int) -> Iterator[Decision]:
        """Yield the decisions behind the first failure: those of the active goals or, if the goals
        of the task kept undoing each other, the last decisions for those."""
        task = ground_task(self.inducer.model, self.tasks[index], MAX_REPAIR_ACTIONS)
        if task is None:
            return
        active: list[_Selection] = []
        outermost = deque[_Selection](maxlen=MAX_REPAIRED_DECISIONS)
        for step in self.iter_steps(runner, index):
            if step.failed or step.action.verb == "select":
                frame, depth = runner.stack[-1], len(runner.stack) - 1
                del active[depth + (step.failed and frame.compiled is not None) :]
                active.append(_Selection(set(self.simulator.state.facts), frame.goal, frame.needed))
                outermost.extend(active[1:] if depth == 1 else ())
            if step.failed:
                break
        is_cycle = all(selection.goal == ALL_GOALS for selection in active)
        stack, selections = 0, list(outermost) if is_cycle else active
        for position, (facts, goal, needed) in enumerate(selections):
            if (bit := task.indices.get(goal)) is None:
                continue
            call = Call(task, task.encode_state(facts), bit, stack & ~(1 << bit))
            is_near_an_end = min(position, len(selections) - 1 - position) < MAX_REPAIRED_DECISIONS
            if is_near_an_end and (key := (index, call.state, bit)) not in self._repaired:
                self._repaired.add(key)
                yield Decision(call, needed, protects_goals=is_cycle)
            stack |= (not is_cycle) << bit
