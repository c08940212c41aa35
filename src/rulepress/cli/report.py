"""The `report` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rulepress
from rulepress.cli.console import print_message, show_progress
from rulepress.cli.options import (
    OPTIONAL_ENVIRONMENT,
    READING,
    SCORING,
    TOLERANCE,
    Output,
    RulesFile,
    Seed,
    add_options,
    parse_env_args,
)


@add_options(TOLERANCE | READING | OPTIONAL_ENVIRONMENT | {"episodes": SCORING["episodes"]})
def report(
    rules: RulesFile,
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Adds coverage and disagreements.", readable=False),
    ] = None,
    output: Output = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="MODEL|MODULE:FUNCTION", help="A teacher for the sample episodes."),
    ] = None,
    normalizer: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its vecnormalize.pkl, if not beside it.")
    ] = None,
    permissive: Annotated[
        bool | None,
        typer.Option(
            help="Require each state's whole set of actions [default: if rules give sets]."
        ),
    ] = None,
    sizes: Annotated[
        str | None,
        typer.Option(metavar="N,N,...", help="The rule counts of the size table, or none."),
    ] = None,
    seed: Seed = 0,
    **options: Any,
) -> None:
    """Write one HTML page with the rules, a policy map, and their agreement and return."""
    with show_progress("Creating the report"):
        options |= {"permissive": permissive, "sizes": sizes, "seed": seed}
        options |= {"policy": policy, "normalizer": normalizer}
        page = rulepress.report(rules, table, output, **parse_env_args(options))
    if output is None:
        print(page)
    else:
        print_message(f"Saved in {output}.")
