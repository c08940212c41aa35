"""The `export` command."""

from typing import Annotated

import typer

import rulepress
from rulepress.cli.options import Output, RulesFile


def export(
    rules: RulesFile,
    to: Annotated[
        str,
        typer.Option(
            metavar="LANGUAGE", help="python, c, javascript, soar, or patterns for (100,1,*):-2."
        ),
    ] = "python",
    output: Output = None,
    prefix: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For C: name the function NAME_act, and so on."),
    ] = None,
) -> None:
    """Write the rules as a program that needs no library."""
    source = rulepress.export(rules, to, output, prefix=prefix)
    if output is None:
        print(source, end="")
