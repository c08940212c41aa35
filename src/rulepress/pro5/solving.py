"""Solve a PDDL problem by running a program."""

import time
from dataclasses import dataclass
from random import Random

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_count, quote_value, suggest_name
from rulepress._utils.files import PathLike, write_text
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress._utils.public import public_function
from rulepress.envs.pddl.domain import Domain, load_domain
from rulepress.envs.pddl.plans import format_atom, format_goal, format_plan, replay_plan
from rulepress.envs.pddl.problem import load_problem
from rulepress.pro5 import limits
from rulepress.pro5.language.methods import Method
from rulepress.pro5.language.program import Program, load
from rulepress.pro5.runtime.method_runner import MethodRunner
from rulepress.relations.literals import ALL_GOALS
from rulepress.relations.operators import Simulator

MAX_RESTARTS = 30  # in a row, without more goals achieved


@dataclass(frozen=True)
class Solution:
    """The result of `solve`. It is true if the problem was solved; `str` gives the plan file."""

    solved: bool
    plan: tuple[str, ...]  # actions such as "(stack b1 b2)"; empty if unsolved
    cost: float | None
    steps: int  # of the machine
    restarts: int
    unmet_goals: int
    active_goal: str | None  # the goal of the problem that was being pursued
    active_subgoal: str | None  # the innermost subgoal at that time
    reason: str | None  # why the run stopped, if unsolved
    text: str

    def __bool__(self) -> bool:
        return self.solved

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{self.summary}>"

    @property
    def summary(self) -> str:
        if self.solved:
            return (
                f"Solved with {format_count(len(self.plan), 'action')}, at cost {self.cost:.15g}."
            )
        subgoal = f", at its subgoal {self.active_subgoal}" if self.active_subgoal else ""
        return (
            f"Not solved: {self.reason}. It stopped at the goal {self.active_goal}{subgoal}, "
            f"with {format_count(self.unmet_goals, 'goal')} unmet."
        )


@public_function
def solve(
    program: Program | PathLike,
    domain: PathLike,
    problem: PathLike,
    *,
    output: PathLike | None = None,
    max_steps: int = limits.DEFAULT_SOLVE_STEPS,
    time_limit: float = limits.DEFAULT_SOLVE_SECONDS,
    seed: int = 0,
) -> Solution:
    """Run a program on a PDDL problem, and replay the resulting plan against the domain.

    Parameters
    ----------
    program : Program or path
        A program with methods for `AllGoals`, as `acquire` writes for a PDDL domain.
    domain : path
        The PDDL domain file.
    problem : path
        The PDDL problem file.
    output : path, optional
        Where to write the plan. It is not written if the problem is unsolved.
    max_steps : int
        Maximum number of machine steps; an action takes about four.
    time_limit : float
        Maximum seconds of wall-clock time, including the time to read the files.
    seed : int
        Seed of the choices among the answers of a join after a failure.

    Returns
    -------
    Solution
        The validated plan and its cost, or the goal at which the program stopped.
    """
    validate_integer("max_steps", max_steps, 1, limits.MAX_SOLVE_STEPS)
    deadline = time.monotonic() + validate_number("time_limit", time_limit, 0)
    program = program if isinstance(program, Program) else load(program)
    parsed_domain = load_domain(domain)
    _validate_program(program, parsed_domain)
    task = load_problem(problem, parsed_domain)
    simulator, runner = Simulator(parsed_domain.operators.values()), MethodRunner(program)
    simulator.start_task(task)
    state, step_count, restart_count = simulator.state, 0, 0
    reason = "the program has no method that makes progress"
    state.deadline = deadline
    try:
        for step in runner.iter_steps(simulator, ALL_GOALS, Random(seed), MAX_RESTARTS):
            step_count += 1
            restart_count += step.failed
            if step_count % 4096 == 0:
                progress.set_status(f"Solving: {format_count(state.unmet_count, 'goal')} unmet")
            if step_count >= max_steps:
                reason = f"reached {format_parameter('max_steps', max_steps)}"
                break
            if time.monotonic() > deadline:
                raise TimeoutError
    except TimeoutError:
        reason = f"reached {format_parameter('time_limit', time_limit)}"
    if state.unmet_count:
        unmet = next(goal for goal in task.goals if not state.holds(goal))
        goals = [format_goal(frame.goal) for frame in runner.stack[1:]] or [format_goal(unmet)]
        subgoal = goals[-1] if len(goals) > 1 else None
        counts = step_count, restart_count, state.unmet_count
        return Solution(False, (), None, *counts, goals[0], subgoal, reason, "")
    cost = replay_plan(parsed_domain, task, simulator.plan)
    text = format_plan(parsed_domain, simulator.plan, cost)
    if output is not None:
        write_text(output, text)
    plan = tuple(map(format_atom, simulator.plan))
    return Solution(True, plan, cost, step_count, restart_count, 0, None, None, None, text)


def _validate_program(program: Program, domain: Domain) -> None:
    for rule in program.rules:
        location = f"{program.source}: line {rule.line}"
        if not isinstance(rule, Method):
            raise InputError(
                f"{location}: solve runs methods, but this rule has no steps(...); "
                "acquire a program from the PDDL domain"
            )
        for action in (step.literals[0] for step in rule.steps if step.verb == "do"):
            operator = domain.operators.get(action.predicate)
            if operator is None or operator.action.signature != action.signature:
                raise InputError(
                    f"{location}: the domain {quote_value(domain.name)} has no action "
                    f"{quote_value(action.predicate)} with "
                    f"{format_count(len(action.terms), 'parameter')}; "
                    + suggest_name(action.predicate, domain.operators)
                )
