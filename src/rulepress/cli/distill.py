"""The command `distill`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rulepress
from rulepress.cli.console import print_json, print_message, show_progress
from rulepress.cli.options import (
    EFFORT,
    ENVIRONMENT,
    SCORING,
    WORKERS,
    Env,
    Json,
    Output,
    Seed,
    add_options,
    create_option,
    create_switch,
    parse_env_args,
)

SETTINGS = {
    "normalizer": create_option(Path, "FILE", "The model's vecnormalize.pkl, if not beside it."),
    "max_rules": create_option(int, "N", "The longest list to try [default: 16]."),
    "max_symbols": create_option(int, "N", "The largest list to return [default: 200]."),
    "constructed_features": create_switch(
        "--constructed-features/--no-constructed-features", "Use products and absolute values."
    ),
    "slack": create_option(float, "R", "The return that may be lost [default: up to 5%]."),
    "effort": EFFORT,
    "discount": SCORING["discount"],
    "episodes": create_option(int, "N", "For the reported return [default: up to 1,000]."),
}


@add_options(SETTINGS | {k: v for k, v in ENVIRONMENT.items() if k != "bins"} | WORKERS)
def distill(
    policy: Annotated[
        str,
        typer.Option(
            metavar="MODEL|MODULE:FUNCTION",
            help="A Stable-Baselines3 zip file or Zoo directory, an ONNX file, or a function from "
            "an observation to an action or action values.",
        ),
    ],
    env: Env,
    output: Output = None,
    seed: Seed = 0,
    json: Json = False,
    **options: Any,
) -> None:
    """Find the smallest list that matches a policy's return."""
    with show_progress("Distilling"):
        result = rulepress.distill(policy, env, output=output, seed=seed, **parse_env_args(options))
    if json:
        print_json(result.to_dict())
    else:
        print(result.rules, end="", flush=True)
    print_message(str(result))
    print_message(f"{result.rules.format_size()}." + (f" Saved in {output}." if output else ""))
    if not result.teacher_beats_random:
        raise typer.Exit(1)
