"""The `soar` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from rulepress import soar
from rulepress._utils.exceptions import InputError, format_list
from rulepress._utils.files import write_text
from rulepress.cli.console import print_json, print_message, show_progress
from rulepress.cli.options import (
    ENVIRONMENT,
    Jobs,
    Json,
    Output,
    Scheduler,
    Seed,
    add_options,
    create_option,
    parse_env_args,
)

app = typer.Typer(
    no_args_is_help=True,
    help="Train the Soar agent and solve levels with it, or compress your own Soar-RL agent.",
    rich_markup_mode=None,
)
Levels = Annotated[
    Path | None, typer.Argument(metavar="LEVELS", help="A file of Sokoban levels.", readable=False)
]
StoreFile = Annotated[
    Path,
    typer.Option(metavar="FILE", help="The store, which keeps what is learned.", readable=False),
]
Chunking = Annotated[bool, typer.Option(help="Compile the rules' decisions into chunks.")]
_ENVIRONMENT_OPTIONS = {
    "env": create_option(str, "ID", "A discrete Gymnasium environment instead of Sokoban."),
    "env_args": ENVIRONMENT["env_args"],
    "decoder": ENVIRONMENT["decoder"],
}
_TASK_OPTIONS = _ENVIRONMENT_OPTIONS | {
    "episodes": create_option(int, "N", "With --env: the episode count [default: 20]."),
    "max_steps": create_option(int, "N", "Per level, including learning [default: 5,000,000]."),
}


@app.command()
@add_options(_TASK_OPTIONS)
def train(
    store: StoreFile,
    levels: Levels = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Drop the rules that a replay does not use.")
    ] = False,
    chunking: Chunking = True,
    seed: Seed = 0,
    json: Json = False,
    **task_options: Any,
) -> None:
    """Explore each level exhaustively and mine rules that transfer. Creates a missing store."""
    with show_progress("Training"):
        report = soar.train(
            levels,
            store,
            prune=prune,
            chunking=chunking,
            seed=seed,
            **_select_given_options(task_options),
        )
    _print_report(report, json)


@app.command()
@add_options(_TASK_OPTIONS)
def solve(
    store: StoreFile,
    levels: Levels = None,
    learning: Annotated[bool, typer.Option(help="Learn at an impasse, or else stop.")] = True,
    frozen: Annotated[
        bool,
        typer.Option("--frozen", help="Start each level from the store, which stays unchanged."),
    ] = False,
    rules: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Preference rules to start from, instead of the store's."
        ),
    ] = None,
    chunking: Chunking = True,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
    json: Json = False,
    **task_options: Any,
) -> None:
    """Solve each level by the rules, and learn where they fail. Creates a missing store."""
    with show_progress("Solving"):
        report = soar.solve(
            levels,
            store,
            learning=learning,
            frozen=frozen,
            rules=rules,
            chunking=chunking,
            jobs=jobs,
            scheduler=scheduler,
            seed=seed,
            **_select_given_options(task_options),
        )
    _print_report(report, json)


@app.command("rules")
@add_options(_ENVIRONMENT_OPTIONS)
def print_rules(
    store: StoreFile,
    output: Output = None,
    productions: Annotated[
        bool, typer.Option("--productions", help="Print the Soar productions and chunks instead.")
    ] = False,
    **env_options: Any,
) -> None:
    """Print the agent's rules as an ordered list, for predict, explain and export."""
    with show_progress():
        get_rules = soar.format_productions if productions else soar.learned_rules
        learned = str(get_rules(store, **_select_given_options(env_options)))
    if output is not None:
        write_text(output, learned)
    print(learned, end="")


@app.command()
def learn(
    agent: Annotated[
        Path, typer.Argument(metavar="AGENT", help="The file that loads the agent.", readable=False)
    ],
    output: Output = None,
    max_decisions: Annotated[int, typer.Option(metavar="N", help="Of training.")] = 50_000,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="Of the whole run.")] = 300,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Train your Soar-RL agent, and write productions that replace its RL rules.

    Sourcing the agent runs its commands, so pass only a file that you trust.
    """
    with show_progress("Learning"):
        policy = soar.learn(agent, output, max_decisions=max_decisions, timeout=timeout, seed=seed)
    if json:
        print_json(policy.to_dict())
    elif output is None:
        print(policy.source, end="", flush=True)
    print_message(str(policy))


def _select_given_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in parse_env_args(options).items() if value is not None}


def _print_report(report: soar.Report, json: bool) -> None:
    """Print all results first; an unsolvable level is then reported as invalid input."""
    if json:
        print_json(report.to_dict())
    else:
        print("\n".join(map(str, report.levels)), flush=True)
    print_message(str(report))
    if unsolvable := [level.name for level in report.levels if level.ending == "unsolvable"]:
        raise InputError(
            f"unsolvable: {format_list(unsolvable)}; no sequence of moves puts every box on a goal"
        )
