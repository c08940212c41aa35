"""The `explain` command."""

from typing import Annotated

import typer

import rulepress
from rulepress._utils.exceptions import InputError, quote_value
from rulepress.cli.options import RulesFile


def explain(
    rules: RulesFile,
    state: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE...", help="The state, feature by feature."),
    ] = None,
) -> None:
    """Show the rule that fires in one state, and why earlier ones do not."""
    loaded, values = rulepress.load(rules), dict[str, str]()
    names = sorted((feature.name for feature in loaded.features), key=len, reverse=True)
    for pair in state or ():
        # A feature's name may itself hold an equals sign.
        name = next((name for name in names if pair.startswith(f"{name}=")), pair.partition("=")[0])
        if name == pair or name in values:
            raise InputError(f"{quote_value(pair)}: give each feature once, as name=value")
        values[name] = pair[len(name) + 1 :]
    print(rulepress.explain(loaded, values))
