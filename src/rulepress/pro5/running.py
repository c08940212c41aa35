"""Run a program for a goal, learn its values, and score it on an environment's own goals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_count, quote_value, suggest_name
from rulepress._utils.files import PathLike
from rulepress._utils.parameters import (
    format_parameter,
    validate_choice,
    validate_integer,
    validate_number,
)
from rulepress._utils.public import public_function
from rulepress.pro5 import limits
from rulepress.pro5.language.program import Program, load
from rulepress.pro5.language.terms import Terms, convert_clause_to_fact
from rulepress.pro5.runtime.machine import Machine
from rulepress.pro5.runtime.primitives import make_goal_pattern
from rulepress.pro5.runtime.proof import Proof
from rulepress.pro5.runtime.values import ROOT_CALL, ValueLearner
from rulepress.pro5.runtime.world import World

UPDATE_METHODS = {
    "monte-carlo": ValueLearner.update_monte_carlo,
    "sarsa": ValueLearner.update_sarsa,
}


@public_function
def run(
    program: Program | PathLike,
    goal: str | None = None,
    *,
    env: Any = None,
    seed: int = 0,
    max_steps: int = limits.DEFAULT_STEPS,
    beta: float = 1.0,
) -> Proof:
    """Run a program until it proves a goal.

    Parameters
    ----------
    program : Program or path
        The program, or its `.pro5` file.
    goal : str, optional
        Registers without variables, such as `a(Socrates, Mortal)`. By default, the goal of `env`.
    env : str, Environment or callable, optional
        `errands`, `errands-large`, `file.py:NAME`, `MODULE:NAME`, an environment or a factory.
    seed : int
        Seed of the rule selection, and of the initial state of `env`.
    max_steps : int
        Maximum number of machine steps.
    beta : float
        Inverse temperature of the selection among equally specific rules.

    Returns
    -------
    Proof
        The trace. It is true if the goal was proved.
    """
    machine = _create_machine(program, env, max_steps, beta)
    (pattern,) = _parse_goals(machine, [] if goal is None else [goal])
    pattern = _start_episode(machine, pattern, seed)
    facts = machine.world.observation.ordered if machine.world else []
    if machine.world:
        _warn_about_unknown_objects(pattern, machine.world)
    steps = tuple(islice(machine.run_episode(pattern, Random(seed)), max_steps))
    return Proof(machine.program, pattern, steps, max_steps, tuple(facts))


@dataclass(frozen=True)
class Training:
    """The result of `train`."""

    program: Program  # with the learned values
    episodes: int
    proved: int  # number of episodes
    mean_steps: float  # over the last tenth of the episodes
    references: dict[int, float] = field(repr=False)  # B, by the index of the call rule


@public_function
def train(
    program: Program | PathLike,
    goal: str | Sequence[str] = (),
    *,
    env: Any = None,
    episodes: int = 1_000,
    method: str = "monte-carlo",
    alpha: float = 0.01,
    beta: float = 1.0,
    seed: int = 0,
    max_steps: int = limits.DEFAULT_EPISODE_STEPS,
) -> Training:
    """Learn the values of a program's rules with RGoal.

    Parameters
    ----------
    program : Program or path
        The program, or its `.pro5` file.
    goal : str or sequence of str
        Each episode draws one of these goals. By default, the goal of `env`.
    env : str, Environment or callable, optional
        As in `run`. Each episode resets it with a new seed.
    episodes : int
        Number of episodes.
    method : {"monte-carlo", "sarsa"}
        The update rule.
    alpha : float
        Learning rate, above 0 and at most 1.
    beta : float
        Inverse temperature of the selection among equally specific rules.
    seed : int
        Seed of the goals, the initial states and the rule selection.
    max_steps : int
        Maximum number of machine steps in one episode.

    Returns
    -------
    Training
        The program with its values, and episode statistics.
    """
    validate_integer("episodes", episodes, 1, limits.MAX_EPISODES)
    update_values = UPDATE_METHODS[validate_choice("method", method, UPDATE_METHODS)]
    if validate_number("alpha", alpha, 0, 1) == 0:
        raise InputError(f"{format_parameter('alpha')} is 0, but must be above 0")
    machine, random = _create_machine(program, env, max_steps, beta), Random(seed)
    goals = _parse_goals(machine, [goal] if isinstance(goal, str) else goal)
    learner = ValueLearner(machine.values, alpha)
    proved_count, final_count, final_steps = 0, -(-episodes // 10), 0
    for episode in range(episodes):
        if episode % 100 == 0:
            progress.set_status(f"Learning: episode {episode:,} of {episodes:,}")
        pattern = _start_episode(machine, random.choice(goals), random.getrandbits(31))
        steps = list(islice(machine.run_episode(pattern, random), max_steps))
        update_values(learner, steps)
        proved_count += steps[-1].proved is not None
        final_steps += len(steps) * (episode >= episodes - final_count)
    rules = tuple(
        rule if value == rule.value else replace(rule, value=round(value, 4))
        for rule, value in zip(machine.program.rules, machine.values, strict=True)
    )
    references = {rule: value for rule, value in sorted(learner.b.items()) if rule != ROOT_CALL}
    trained = replace(machine.program, rules=rules)
    return Training(trained, episodes, proved_count, final_steps / final_count, references)


class Score(NamedTuple):
    """The result of `evaluate`. Means and ratios are over the achieved tasks."""

    tasks: int
    achieved: float  # fraction of the tasks
    mean_moves: float | None
    path_ratio: float | None  # moves divided by the minimum, if the environment has `shortest`
    worst_path_ratio: float | None
    mean_return: float | None

    def __str__(self) -> str:
        text = (
            f"achieved {round(self.achieved * self.tasks):,} of {format_count(self.tasks, 'goal')}"
        )
        if self.mean_moves is not None:
            text += f", in {self.mean_moves:.1f} moves on average"
            if self.mean_return != -self.mean_moves:
                text += f", with a mean return of {self.mean_return:.4g}"
        if self.path_ratio is not None:
            text += f", {self.path_ratio:.2f} times the shortest"
        return text


@public_function
def evaluate(
    program: Program | PathLike,
    env: Any,
    *,
    tasks: int = 1_000,
    seed: int = 0,
    max_steps: int = limits.DEFAULT_EPISODE_STEPS,
) -> Score:
    """Run a program on an environment's goals, and test each goal against the final facts.

    Parameters
    ----------
    program : Program or path
        The program, or its `.pro5` file.
    env : str, Environment or callable
        As in `run`.
    tasks : int
        Number of episodes.
    seed : int
        Seed of the tasks, which are the same for every program.
    max_steps : int
        Maximum number of machine steps in one episode.

    Returns
    -------
    Score
        The fraction of goals achieved, with the mean moves and return.
    """
    validate_integer("tasks", tasks, 1, limits.MAX_EPISODES)
    machine, random = _create_machine(program, env, max_steps, 1.0), Random(seed)
    if (world := machine.world) is None:
        raise InputError(f"name an environment with {format_parameter('env')}")
    achieved_count = move_count = min_move_count = 0
    worst_ratio = total_return = 0.0
    for index, world_seed in enumerate(generate_world_seeds(seed, tasks)):
        if index % 50 == 0:
            progress.set_status(f"Testing: task {index:,} of {tasks:,}")
        goal, shortest = world.reset(world_seed), world.get_shortest_plan()
        world.move_count, world.total_reward = 0, 0.0
        for _ in islice(machine.run_episode(make_goal_pattern(goal), random), max_steps):
            pass
        if world.is_solved:
            achieved_count += 1
            move_count += world.move_count
            total_return += world.total_reward
            if shortest:
                min_move_count += len(shortest)
                worst_ratio = max(worst_ratio, world.move_count / len(shortest))
    return Score(
        tasks,
        achieved_count / tasks,
        move_count / achieved_count if achieved_count else None,
        move_count / min_move_count if min_move_count else None,
        worst_ratio or None,
        total_return / achieved_count if achieved_count else None,
    )


def generate_world_seeds(seed: int, task_count: int) -> Iterator[int]:
    random = Random(f"evaluate {seed}")
    return (random.getrandbits(31) for _ in range(task_count))


def _create_machine(program: Program | PathLike, env: Any, max_steps: int, beta: float) -> Machine:
    validate_integer("max_steps", max_steps, 1, limits.MAX_STEPS)
    program = program if isinstance(program, Program) else load(program)
    return Machine(program, env if env is None or isinstance(env, World) else World(env), beta)


def _parse_goals(machine: Machine, texts: Sequence[str]) -> Sequence[Terms | None]:
    if not texts and machine.world is None:
        raise InputError(f"give a goal, as in {format_parameter('goal', 'a(Socrates, Mortal)')}")
    return [machine.program.parse_goal(text) for text in texts] or [None]


def _warn_about_unknown_objects(goal: Terms, world: World) -> None:
    """A misspelled name would otherwise show only as a long run that proves nothing."""
    known = world.observation.by_object | world.actions.by_object
    for name in convert_clause_to_fact(goal[1:7])[1:]:
        if isinstance(name, str) and name not in known:
            progress.warn(f"This world has no {quote_value(name)} yet; {suggest_name(name, known)}")


def _start_episode(machine: Machine, goal: Terms | None, seed: int) -> Terms:
    default_goal = make_goal_pattern(machine.world.reset(seed)) if machine.world else ()
    return goal or default_goal
