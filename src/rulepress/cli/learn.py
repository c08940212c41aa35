"""The command `learn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rulepress
from rulepress.cli.console import print_json, print_message, show_progress
from rulepress.cli.options import (
    ENVIRONMENT,
    Json,
    Seed,
    add_options,
    create_option,
    parse_env_args,
)

SETTINGS = {
    "method": create_option(
        str, "NAME", "value-iteration (the default, given a model), q-learning or sarsa."
    ),
    "discount": create_option(float, "G", "Of future rewards [default: 0.99]."),
    "steps": create_option(
        int, "N", "To learn for [default: 20,000,000 on a model, else 500,000]."
    ),
    "alpha": create_option(float, "A", "The learning rate [default: 1 / sqrt(visits)]."),
    "epsilon": create_option(
        float, "E", "The probability of a random action [default: from 1 to 0.05]."
    ),
}


@add_options(SETTINGS | ENVIRONMENT)
def learn(
    env: Annotated[str, typer.Argument(metavar="ENV", help="A Gymnasium id, or MODULE:NAME.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="TABLE", help=".csv, .npy or .npz", readable=False),
    ],
    seed: Seed = 0,
    json: Json = False,
    **options: Any,
) -> None:
    """Learn a Q-table in an environment."""
    with show_progress("Learning"):
        table = rulepress.learn(env, output, seed=seed, **parse_env_args(options))
        evaluation = rulepress.evaluate(table, seed=seed)
    visited = int(table.visited.sum())
    if json:
        print_json({"states": len(table), "visited": visited} | evaluation.to_dict())
    else:
        print(evaluation)
    if options["discount"] == 1 and evaluation.exact and evaluation.unfinished > 0.5:
        print_message(
            "At discount 1, zero-reward cycles tie with progress; 'extract --env' breaks those ties."
        )
    print_message(f"{table.layout}: {len(table):,} states, {visited:,} visited. Saved in {output}.")
