from pathlib import Path
from typing import Annotated, Any

import typer

from rulepress import pro5
from rulepress._utils.exceptions import InputError, format_count
from rulepress.cli.console import print_json, print_message, show_progress
from rulepress.cli.options import Json, Output, Seed
from rulepress.pro5 import limits
lazy from rulepress.io.writers import save_csv

app = typer.Typer(
    help="Run Pro5Lang programs, and acquire them.", no_args_is_help=True, rich_markup_mode=None
)
ENVIRONMENTS = "errands, errands-large, or your own as file.py:NAME or MODULE:NAME."
ProgramFile = Annotated[
    Path, typer.Argument(metavar="PROGRAM", help="A .pro5 file.", readable=False)
]
Env = Annotated[
    str | None, typer.Option("--env", metavar="ENV", help=f"The world to act in: {ENVIRONMENTS}")
]
MaxSteps = Annotated[int, typer.Option(metavar="N", help="Maximum number of machine steps.")]
Beta = Annotated[
    float,
    typer.Option(metavar="B", help="How strongly higher values are preferred; 0 ignores them."),
]
Alpha = Annotated[float, typer.Option(metavar="A", help="The learning rate.")]
Tasks = Annotated[int, typer.Option(metavar="N", help="Number of test episodes.")]


@app.command()
def run(
    program: ProgramFile,
    goal: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Such as 'a(Socrates, Mortal)'; with --env, the world's own by default.",
        ),
    ] = None,
    env: Env = None,
    facts: Annotated[bool, typer.Option("--facts", help="First print the world's facts.")] = False,
    max_steps: MaxSteps = limits.DEFAULT_STEPS,
    beta: Beta = 1.0,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Prove a goal, step by step. Exits 1 if it is not proved."""
    if facts and env is None:
        raise InputError("--facts prints a world's facts; name the world with --env")
    with show_progress():
        proof = pro5.run(program, goal, env=env, seed=seed, max_steps=max_steps, beta=beta)
    if json:
        print_json(proof.to_json() | ({"facts": proof.format_facts()} if facts else {}))
    else:
        print("".join(f"fact {fact}\n" for fact in proof.format_facts() if facts) + str(proof))
    raise typer.Exit(0 if proof else 1)


@app.command()
def train(
    program: ProgramFile,
    goal: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="A goal to practise; may be repeated.")
    ] = None,
    env: Env = None,
    output: Output = None,
    episodes: Annotated[int, typer.Option(metavar="N", help="Number of episodes.")] = 1_000,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="monte-carlo or sarsa.")
    ] = "monte-carlo",
    alpha: Alpha = 0.01,
    beta: Beta = 1.0,
    max_steps: MaxSteps = limits.DEFAULT_EPISODE_STEPS,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Learn the values of a program's rules. Exits 1 if no episode proves its goal."""
    with show_progress("Learning"):
        training = pro5.train(
            program,
            goal or (),
            env=env,
            episodes=episodes,
            method=method,
            alpha=alpha,
            beta=beta,
            seed=seed,
            max_steps=max_steps,
        )
    payload = {
        "episodes": training.episodes,
        "proved": training.proved,
        "mean_steps": training.mean_steps,
        "rules": [
            {"line": rule.line, "value": rule.value, "reference": training.references.get(index)}
            for index, rule in enumerate(training.program.rules)
        ],
    }
    summary = (
        f"Proved the goal in {training.proved:,} of {format_count(training.episodes, 'episode')}; "
        f"the last tenth took {training.mean_steps:.1f} steps on average."
    )
    _save_and_print(
        training.program, bool(training.proved), output, payload if json else None, summary
    )


@app.command()
def acquire(
    env: Annotated[
        str, typer.Argument(metavar="ENV", help=f"A PDDL domain file, or {ENVIRONMENTS}")
    ],
    output: Output = None,
    problems: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIRECTORY",
            help="Small PDDL problems of the domain; may be repeated.",
            readable=False,
        ),
    ] = None,
    moves: Annotated[
        int, typer.Option(metavar="N", help="Maximum number of actions in the environment.")
    ] = limits.DEFAULT_MOVES,
    history: Annotated[
        int, typer.Option(metavar="N", help="Maximum number of stored transitions.")
    ] = limits.DEFAULT_HISTORY,
    demonstrations: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Actions to learn from.", readable=False)
    ] = None,
    teacher: Annotated[
        int,
        typer.Option(
            metavar="N", help="Number of demonstrations from the environment's shortest plans."
        ),
    ] = 0,
    advice: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Facts and methods to adopt if experience confirms them.",
            readable=False,
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Disable responses, evaluation, induction, deduction, recall, values, "
            "compression or practice.",
        ),
    ] = None,
    tasks: Tasks = 200,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Stop learning after this time.")
    ] = limits.DEFAULT_ACQUISITION_SECONDS,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Learn a program for an environment or a PDDL domain. Exits 1 if it achieves no goal."""
    with show_progress("Exploring"):
        acquisition = pro5.acquire(
            env,
            seed=seed,
            moves=moves,
            history=history,
            demonstrations=demonstrations or (),
            teacher=teacher,
            without=",".join(without) if without else (),
            tasks=tasks,
            problems=problems or None,
            advice=advice,
            time_limit=time_limit,
        )
    payload = {
        "rules": len(acquisition.program),
        "ways": acquisition.ways,
        "moves": acquisition.moves,
        "rounds": acquisition.rounds,
        "settled": acquisition.settled,
        "familiar": acquisition.familiar._asdict(),
        "unseen": acquisition.unseen and acquisition.unseen._asdict(),
    }
    summary = format_count(len(acquisition.program), "rule")
    if problems:
        summary += f".\nOn the training problems it {acquisition.familiar}."
    else:
        summary += (
            f", from {format_count(acquisition.moves, 'move')}.\n"
            f"On new tasks it {acquisition.familiar}."
        )
    if acquisition.unseen:
        summary += f"\nWith unseen objects it {acquisition.unseen}."
    if acquisition.familiar.achieved < 1 and not without and not problems:
        summary += "\nIf exploration missed the use of some action, show it with --demonstrations."
    succeeded = bool(acquisition.program and acquisition.familiar.achieved)
    _save_and_print(acquisition.program, succeeded, output, payload if json else None, summary)


@app.command()
def solve(
    program: ProgramFile,
    domain: Annotated[
        Path, typer.Argument(metavar="DOMAIN", help="A PDDL domain file.", readable=False)
    ],
    problem: Annotated[
        Path, typer.Argument(metavar="PROBLEM", help="A PDDL problem file.", readable=False)
    ],
    output: Output = None,
    max_steps: MaxSteps = limits.DEFAULT_SOLVE_STEPS,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="Maximum wall-clock time.")
    ] = limits.DEFAULT_SOLVE_SECONDS,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Run a program on a PDDL problem, and write the validated plan. Exits 1 if it is unsolved."""
    with show_progress("Solving"):
        solution = pro5.solve(
            program,
            domain,
            problem,
            output=output,
            max_steps=max_steps,
            time_limit=time_limit,
            seed=seed,
        )
    if json:
        print_json({key: value for key, value in vars(solution).items() if key != "text"})
    elif output is None:
        print(solution, end="")
    print_message(solution.summary + (f" Saved in {output}." if output and solution else ""))
    raise typer.Exit(0 if solution else 1)


@app.command()
def evaluate(
    program: ProgramFile,
    env: Annotated[str, typer.Option("--env", metavar="ENV", help=ENVIRONMENTS)],
    tasks: Tasks = 1_000,
    max_steps: MaxSteps = limits.DEFAULT_EPISODE_STEPS,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Count the goals that a program achieves in an environment, and its moves."""
    with show_progress("Testing"):
        score = pro5.evaluate(program, env, tasks=tasks, seed=seed, max_steps=max_steps)
    if json:
        print_json(score._asdict())
    else:
        print(f"The program {score}.")


@app.command()
def rgoal(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TABLE", help="A .csv file.", readable=False)
    ],
    maze: Annotated[
        Path | None,
        typer.Argument(
            metavar="[MAZE]",
            help="Rows of #, . and m; the published maze by default.",
            readable=False,
        ),
    ] = None,
    steps: Annotated[
        int, typer.Option(min=1, metavar="N", help="Moves to learn from.")
    ] = 4_000_000,
    depth: Annotated[int, typer.Option(min=0, metavar="S", help="Maximum call depth.")] = 100,
    thoughts: Annotated[
        int, typer.Option(min=0, metavar="T", help="Simulated episodes before each real one.")
    ] = 0,
    pretrain: Annotated[
        int,
        typer.Option(min=0, metavar="N", help="Moves between near landmarks first, without calls."),
    ] = 0,
    within: Annotated[
        float, typer.Option(metavar="D", help="Maximum distance between those landmarks.")
    ] = 8.0,
    alpha: Alpha = 0.1,
    beta: Beta = 1.0,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Learn a maze with recursive subgoals, and save the values as a table."""
    if output.suffix.lower() not in (".csv", ""):
        raise InputError(f"{output}: this table is saved as .csv")
    with show_progress("Learning"):
        agent = pro5.RGoal(
            pro5.Maze.load(maze) if maze else None, alpha=alpha, beta=beta, seed=seed
        )
        if pretrain:
            agent.train(pretrain, depth=0, within=within)
        end_steps = agent.train(steps, depth=depth, thoughts=thoughts)
        save_csv(table := agent.table(), output)
    final_steps = -(-steps // 10)
    score = int((end_steps > steps - final_steps).sum()) / final_steps
    if json:
        print_json(
            {"steps": steps, "episodes": len(end_steps), "score": score, "states": len(table)}
        )
    else:
        print(
            f"{format_count(len(end_steps), 'episode')} in {format_count(steps, 'step')}; "
            f"{score:.3f} for each step in the last tenth."
        )
    print_message(f"Saved {format_count(len(table), 'state')} in {output}.")


def _save_and_print(
    program: pro5.Program,
    succeeded: bool,
    output: Path | None,
    payload: dict[str, Any] | None,
    summary: str,
) -> None:
    """A program that achieved nothing does not replace a file."""
    if output and succeeded:
        program.save(output)
    if payload is None:
        print(program, end="")
    else:
        print_json(payload)
    print_message(
        summary + ("" if not output else f"\nSaved in {output}." if succeeded else "\nNot saved.")
    )
    raise typer.Exit(0 if succeeded else 1)
