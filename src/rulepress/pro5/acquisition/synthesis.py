"""From an action model and small tasks to a program. Every kind of environment takes this path."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from random import Random
from statistics import fmean
from typing import NamedTuple

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress.induction.relational.compression import VALUE_STEP
from rulepress.pro5 import limits
from rulepress.pro5.acquisition import edits
from rulepress.pro5.acquisition.formatting import SortInference, simplify_link, simplify_method
from rulepress.pro5.acquisition.history import ValueHistory
from rulepress.pro5.acquisition.induction import MethodInducer
from rulepress.pro5.acquisition.practice import MIN_GAIN, Practice
from rulepress.pro5.acquisition.strategy import GoalCondition, Strategy
from rulepress.pro5.language.methods import Method
from rulepress.pro5.language.program import Program
from rulepress.pro5.runtime.method_runner import MethodRunner
from rulepress.pro5.runtime.values import compute_method_returns
from rulepress.relations.literals import ALL_GOALS, NEEDED, Literal, Signature
from rulepress.relations.operators import Operator, Task
from rulepress.relations.schemas import ActionModel
from rulepress.rl.rgoal.grounding import GroundTask, ground_task

GROUND_TASK_COUNT = 30
MIN_GROUND_TASK_COUNT = 8
PREFERRED_GROUND_ACTIONS = 1_500
MIN_PRACTICE_TASKS, MAX_PRACTICE_TASKS = 30, 100
DECISION_COUNTS = (64, 128, 192, 256)  # for each goal signature, in successive attempts
MIN_RETRIED_FRACTION = 0.7  # of the tasks solved; below it, another attempt is unlikely to help
MAX_PRACTICE_ROUNDS = 7
MAX_REPAIRS = 3  # in one round


class Synthesis(NamedTuple):
    program: Program  # its methods are not yet annotated
    round_count: int
    converged: bool


def synthesize_program(
    operators: Sequence[Operator],
    tasks: Sequence[Task],
    random: Random,
    *,
    is_conjunctive: bool,
    uses_goals: bool,
    extra_goals: Sequence[Signature],
    without: Collection[str],
    deadline: float,
) -> Synthesis:
    """With `is_conjunctive` the program has methods for `AllGoals`. With `uses_goals`, other
    methods may refer to the goals of the task. It also gets methods for `extra_goals`."""
    model = ActionModel(operators)
    tasks = sorted(tasks, key=lambda task: len(task.facts) + len(task.types) + len(task.goals))
    grounded, copies = _ground_tasks(model, tasks), range(-(-MIN_PRACTICE_TASKS // len(tasks)))
    tasks = [
        _shuffle_task(t, random) for t in _select_evenly(tasks, MAX_PRACTICE_TASKS) for _ in copies
    ]
    goals = list(dict.fromkeys(goal.signature for task in tasks for goal in task.goals))
    goal_order = tuple(GoalCondition(signature, ()) for signature in goals if is_conjunctive)
    is_revised = {"practice", "induction", "deduction"}.isdisjoint(without)
    attempts, round_count = list[Practice](), 0
    # While some task fails, start again from a new and larger history.
    for decision_count in DECISION_COUNTS:
        progress.set_status("Simulating episodes")
        history = ValueHistory(model, grounded, random, deadline)
        history.collect_calls()
        inducer = MethodInducer(history, decision_count, uses_goals, without)
        policy = inducer.complete_policy({}, [*goals, *extra_goals])
        attempts.append(Practice(inducer, tasks, Strategy(policy, goal_order)))
        if is_revised:
            round_count += _revise_strategy(attempts[-1], goals * is_conjunctive, uses_goals)
        best = min(attempts, key=lambda practice: sum(o.loss for o in practice.outcomes))
        should_retry = is_revised and best.solved_fraction >= MIN_RETRIED_FRACTION
        if not (best.has_failures and should_retry and history.has_time):
            break
    program = _assign_goal_values(best.strategy.create_program(model.links), best)
    return Synthesis(_simplify_program(program, best.inducer), round_count, history.has_time)


def _revise_strategy(practice: Practice, ordered_goals: list[Signature], uses_goals: bool) -> int:
    """Apply edits and repairs until none gains, then simplify. Return the number of rounds."""
    inducer, round_count, is_improved = practice.inducer, 0, True
    while is_improved and round_count < MAX_PRACTICE_ROUNDS and practice.has_budget:
        round_count += 1
        is_improved = practice.try_edits(edits.propose_goal_edits(inducer, ordered_goals))
        for _ in range(MAX_REPAIRS):
            if not practice.repair_methods():
                break
            is_improved = True
        is_improved |= practice.try_edits(edits.propose_method_edits(inducer, practice.strategy))
        # Reflexes come last, since they can mask a failure that has a simpler remedy.
        if not is_improved and (ordered_goals or practice.has_failures):
            reflex_edits = edits.propose_reflex_edits(inducer.model, ordered_goals * uses_goals)
            is_improved = practice.try_edits(reflex_edits)
    for edit in edits.propose_removals(practice.strategy):
        practice.try_strategy(edit(practice.strategy), -MIN_GAIN / 3)
    return round_count


def _select_evenly[Item](items: Sequence[Item], count: int) -> list[Item]:
    if len(items) <= count:
        return list(items)
    return [items[index * (len(items) - 1) // (count - 1)] for index in range(count)]


def _shuffle_task(task: Task, random: Random) -> Task:
    """Joins return facts in the order given, on which the program must not come to rely."""
    return Task._make(tuple(random.sample(items, len(items))) for items in task)


def _ground_tasks(model: ActionModel, tasks: Sequence[Task]) -> list[GroundTask]:
    """Ground small tasks of various sizes, and larger ones only if there are too few of those."""
    grounded: list[GroundTask] = []
    for task in _select_evenly(tasks, GROUND_TASK_COUNT):
        progress.set_status(f"Grounding task {len(grounded) + 1}")
        is_needed = len(grounded) < MIN_GROUND_TASK_COUNT
        max_actions = PREFERRED_GROUND_ACTIONS * (6 if is_needed else 1)
        if result := ground_task(
            model, task, max_actions if grounded else limits.MAX_GROUND_ACTIONS
        ):
            grounded.append(result)
        elif not grounded:
            raise InputError(
                f"the smallest task has over {limits.MAX_GROUND_ACTIONS:,} ground actions; "
                "acquire the program from smaller tasks, and run it on this one"
            )
    return grounded


def _assign_goal_values(program: Program, practice: Practice) -> Program:
    """Give each `AllGoals` method its Monte-Carlo value, lowered where the order requires it."""
    runner, returns = MethodRunner(program), defaultdict[int, list[float]](list)
    for index in range(len(practice.tasks)) if runner.has_methods(ALL_GOALS) else ():
        for rule, values in compute_method_returns(
            list(practice.iter_steps(runner, index))
        ).items():
            returns[rule] += values
    rules, bound = list(program.rules), float("inf")
    selectors = [i for i, r in enumerate(rules) if isinstance(r, Method) and r.goal == ALL_GOALS]
    for index in sorted(selectors, key=lambda index: -rules[index].value):
        bound = round(min(bound - VALUE_STEP, fmean(returns[index] or [-1.0])), 2)
        rules[index] = replace(rules[index], value=bound)
    return replace(program, rules=tuple(rules))


def _simplify_program(program: Program, inducer: MethodInducer) -> Program:
    sorts = SortInference(inducer.history.tasks)
    methods = program.methods
    needed = {c.predicate for method in methods for c in method.conditions if c.modality == NEEDED}

    def get_retained_subgoals(method: Method) -> Collection[Literal]:
        if method.goal is None:
            return method.subgoals
        undone = inducer.undone_subgoals[method.goal, method.steps[-1].literals[0]]
        has_unmet_subgoals = any(subgoal not in method.conditions for subgoal in method.subgoals)
        return [
            g
            for g in method.subgoals
            if has_unmet_subgoals and (g in undone or g.predicate in needed)
        ]

    return Program(
        tuple(simplify_method(method, sorts, get_retained_subgoals(method)) for method in methods),
        links=tuple(simplify_link(link, sorts) for link in program.links),
    )
