"""The `verify` command."""

from typing import Annotated, Any

import typer

import rulepress
from rulepress.api.formatting import format_verification_lines
from rulepress.cli.console import print_json, show_progress
from rulepress.cli.options import (
    OPTIONAL_ENVIRONMENT,
    READING,
    TOLERANCE,
    Json,
    RulesFile,
    TableFile,
    add_options,
    parse_env_args,
)
from rulepress.cli.results import (
    get_verification_metrics,
)


@add_options(TOLERANCE | READING | OPTIONAL_ENVIRONMENT)
def verify(
    rules: RulesFile,
    table: TableFile,
    permissive: Annotated[
        bool, typer.Option("--permissive", help="Require each state's whole set of actions.")
    ] = False,
    max_error: Annotated[
        float | None, typer.Option(min=0, metavar="E", help="The maximum error of any value.")
    ] = None,
    redundancy: Annotated[
        bool, typer.Option(help="List dead rules and redundant conditions.")
    ] = True,
    json: Json = False,
    **options: Any,
) -> None:
    """Check rules against a table. Exits 1, with counterexamples, if they disagree."""
    with show_progress("Verifying"):
        verification = rulepress.verify(
            rules,
            table,
            permissive=permissive,
            max_error=max_error,
            redundancy=redundancy,
            **parse_env_args(options),
        )
    if json:
        print_json(get_verification_metrics(verification))
    else:
        print("\n".join(format_verification_lines(verification)))
    raise typer.Exit(0 if verification else 1)
