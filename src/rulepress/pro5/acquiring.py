"""Acquire a program from an environment or from PDDL problems, and score it."""

import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError, format_count, quote_value, suggest_name
from rulepress._utils.files import PathLike, translate_file_errors
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress._utils.public import public_function
from rulepress.envs.pddl.domain import load_domain
from rulepress.envs.pddl.problem import load_problem
from rulepress.pro5 import limits
from rulepress.pro5.acquisition.advice import adopt_methods, get_subgoal_signatures, validate_advice
from rulepress.pro5.acquisition.agent import Agent
from rulepress.pro5.acquisition.demonstrations import (
    generate_demonstrations,
    load_demonstrations,
    validate_demonstrations,
)
from rulepress.pro5.acquisition.formatting import annotate_method
from rulepress.pro5.acquisition.practice import iter_practice_steps
from rulepress.pro5.acquisition.synthesis import synthesize_program
from rulepress.pro5.language.methods import describe_method
from rulepress.pro5.language.program import Program, load, parse
from rulepress.pro5.running import Score, evaluate
from rulepress.pro5.runtime.method_runner import MethodRunner
from rulepress.pro5.runtime.world import World
from rulepress.relations.operators import Operator, Simulator, Task

MECHANISMS = ("responses", "evaluation", "induction", "deduction")
COMPONENTS = ("recall", "values", "compression", "practice")


@dataclass(frozen=True)
class Acquisition:
    """The result of `acquire`."""

    program: Program
    ways: tuple[str, ...]  # a sentence for each method
    moves: int  # in the environment during learning; 0 for PDDL
    rounds: int
    settled: bool  # False if a limit on moves, rounds or time ended the learning
    familiar: Score  # on new tasks of the training environment; for PDDL, on the training problems
    unseen: Score | None  # on the tasks of the environment's `unseen()`


@public_function
def acquire(
    env: Any,
    *,
    problems: PathLike | Sequence[PathLike] | None = None,
    seed: int = 0,
    moves: int = limits.DEFAULT_MOVES,
    history: int = limits.DEFAULT_HISTORY,
    demonstrations: PathLike | Sequence[tuple[int, Sequence[Any]]] = (),
    teacher: int = 0,
    advice: Program | PathLike | None = None,
    without: str | Sequence[str] = (),
    tasks: int = 200,
    time_limit: float = limits.DEFAULT_ACQUISITION_SECONDS,
) -> Acquisition:
    """Learn a program for the goals of an environment, or of a PDDL domain.

    Parameters
    ----------
    env : str, path, Environment or callable
        An environment as in `run`; or, with `problems`, a PDDL domain file.
    problems : path or sequence of paths, optional
        Small PDDL problems, or a directory of `.pddl` files. No plans are needed.
    seed : int
        Seed of all random choices.
    moves : int
        Maximum number of actions in the environment.
    history : int
        Maximum number of stored transitions of the environment.
    demonstrations : path or sequence of (int, sequence of actions)
        A demonstration file, or pairs of a `reset` seed and actions.
    teacher : int
        Number of additional demonstrations from the environment's `shortest()`.
    advice : Program or path, optional
        Facts and methods, each adopted only if experience confirms it.
    without : str or sequence of str
        Parts to disable: responses, evaluation, induction, deduction, recall, values, compression
        or practice.
    tasks : int
        Number of test episodes in the environment.
    time_limit : float
        Seconds of wall-clock time after which learning stops.

    Returns
    -------
    Acquisition
        The program and its scores.
    """
    validate_integer("moves", moves, 1, limits.MAX_MOVES)
    validate_integer("history", history, 1, limits.MAX_HISTORY)
    validate_integer("teacher", teacher, 0, limits.MAX_DEMONSTRATIONS)
    validate_integer("tasks", tasks, 1, limits.MAX_EPISODES)
    deadline = time.monotonic() + validate_number("time_limit", time_limit, 0)
    disabled = _parse_disabled_parts(without)
    advice_program = (
        advice if isinstance(advice, Program) else Program() if advice is None else load(advice)
    )
    validate_advice(advice_program)
    is_path = isinstance(env, str | os.PathLike)
    if problems is not None or (is_path and os.fspath(env).lower().endswith(".pddl")):
        if problems is None or not is_path:
            raise InputError(
                f"a PDDL domain file and {format_parameter('problems')}, a directory of small "
                "problems, are needed together"
            )
        if demonstrations or teacher or advice_program.facts:
            raise InputError(
                "demonstrations and facts in the advice teach what actions do, which a PDDL domain states; "
                "omit them"
            )
        return _acquire_from_pddl(env, problems, advice_program, disabled, seed, deadline)

    world = World(env)
    unseen = world.create_unseen_world()
    if isinstance(demonstrations, str | os.PathLike):
        examples = load_demonstrations(demonstrations, world)
    else:
        examples = validate_demonstrations(demonstrations, world)
    examples += generate_demonstrations(world, teacher, Random(f"teacher {seed}"))
    world.move_count, agent = 0, Agent(world, history, advice_program, disabled, seed)
    program = _finalize_program(agent.acquire_program(moves, examples, deadline))
    move_count = world.move_count
    if not agent.converged:
        progress.warn(
            f"The agent stopped after {format_count(move_count, 'move')} and "
            f"{format_count(agent.round_count, 'round')}, before its action model had converged."
        )
    return Acquisition(
        program,
        _describe_methods(program),
        move_count,
        agent.round_count,
        agent.converged,
        evaluate(program, world, tasks=tasks, seed=seed),
        evaluate(program, unseen, tasks=tasks, seed=seed) if unseen else None,
    )


def _acquire_from_pddl(
    domain_path: PathLike,
    problems: PathLike | Sequence[PathLike],
    advice: Program,
    without: Collection[str],
    seed: int,
    deadline: float,
) -> Acquisition:
    domain = load_domain(domain_path)
    tasks = [load_problem(path, domain) for path in _list_problems(problems, domain_path)]
    operators = list(domain.operators.values())
    result = synthesize_program(
        operators,
        tasks,
        Random(f"acquire {seed}"),
        is_conjunctive=True,
        uses_goals=True,
        extra_goals=get_subgoal_signatures(advice),
        without=without,
        deadline=deadline,
    )
    if not result.converged:
        progress.warn(
            f"Acquisition stopped at {format_parameter('time_limit')}; smaller problems are faster."
        )

    def run_tasks(program: Program) -> tuple[int, float]:
        score = _score_tasks(program, operators, tasks)
        solved_count = round(score.achieved * score.tasks)
        return solved_count, solved_count * (score.mean_return or 0)

    program = _finalize_program(adopt_methods(result.program, advice, run_tasks))
    score = _score_tasks(program, operators, tasks)
    descriptions = _describe_methods(program)
    return Acquisition(program, descriptions, 0, result.round_count, result.converged, score, None)


def _list_problems(problems: PathLike | Sequence[PathLike], domain_path: PathLike) -> list[Path]:
    paths = []
    for path in map(Path, [problems] if isinstance(problems, str | os.PathLike) else problems):
        with translate_file_errors(path):
            if not path.is_dir():
                paths.append(path)
                continue
            files = [f for f in sorted(path.iterdir()) if f.suffix.lower() == ".pddl"]
            paths += [f for f in files if f.name[0] != "." and not _is_domain_file(f, domain_path)]
    if not paths:
        raise InputError(
            f"{format_parameter('problems')} has no .pddl problem files; name the directory that "
            "contains them directly"
        )
    return paths


def _is_domain_file(path: Path, domain_path: PathLike) -> bool:
    return path.stem.lower() == "domain" or path.samefile(domain_path)


def _parse_disabled_parts(without: str | Sequence[str]) -> list[str]:
    names = [
        n.strip().lower() for n in (without.split(",") if isinstance(without, str) else without)
    ]
    for name in names:
        if name not in (known := MECHANISMS + COMPONENTS):
            raise InputError(f"unknown mechanism {quote_value(name)}; {suggest_name(name, known)}")
    return names


def _finalize_program(program: Program) -> Program:
    """Add comments, and parse the text, so that the scored program is the saved one."""
    methods = tuple(map(annotate_method, program.methods))
    return parse(str(replace(program, rules=methods)))


def _describe_methods(program: Program) -> tuple[str, ...]:
    return tuple(map(describe_method, program.methods))


def _score_tasks(program: Program, operators: Sequence[Operator], tasks: Sequence[Task]) -> Score:
    simulator, runner, solved = Simulator(operators), MethodRunner(program), []
    for index, task in enumerate(tasks):
        for _ in iter_practice_steps(runner, simulator, task, index):
            pass
        if not simulator.state.unmet_count:
            solved.append((len(simulator.plan), -simulator.cost))
    mean_moves, mean_return = map(fmean, zip(*solved, strict=True)) if solved else (None, None)
    return Score(len(tasks), len(solved) / len(tasks), mean_moves, None, None, mean_return)
