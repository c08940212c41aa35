"""The `diff` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

import rulepress
from rulepress.cli.console import show_progress
from rulepress.cli.options import (
    ENVIRONMENT,
    READING,
    TOLERANCE,
    Json,
    Seed,
    add_options,
    create_option,
    parse_env_args,
)
from rulepress.cli.prove import PROOF_OPTIONS, exit_with_result

_OPTIONS = {
    "max_regions": create_option(int, "N", "List at most this many regions [default: 10]."),
    "env": create_option(str, "ID", "Weight each region by the steps in this environment."),
    "episodes": create_option(int, "N", "Of each policy [default: 100, or none with a model]."),
}


@add_options(PROOF_OPTIONS | _OPTIONS | ENVIRONMENT | TOLERANCE | READING)
def diff(
    first: Annotated[Path, typer.Argument(metavar="FIRST", help="A .rules file.", readable=False)],
    second: Annotated[Path, typer.Argument(metavar="SECOND", help="Another.", readable=False)],
    table: Annotated[
        Path | None,
        typer.Argument(metavar="[TABLE]", help="Weight each region by its states.", readable=False),
    ] = None,
    seed: Seed = 0,
    json: Json = False,
    **options: Any,
) -> None:
    """Prove two rule sets equivalent. Exits 1 with the differences, and 3 if that is unknown."""
    with show_progress("Comparing"):
        result = rulepress.diff(first, second, table, seed=seed, **parse_env_args(options))
    exit_with_result(result, json)
