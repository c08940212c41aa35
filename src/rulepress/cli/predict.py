"""The `predict` command."""

import sys
from io import StringIO
from pathlib import Path
from typing import Annotated, Any

import typer

import rulepress
from rulepress._utils.files import write_text
from rulepress.cli.console import show_progress
from rulepress.cli.options import (
    OPTIONAL_ENVIRONMENT,
    Output,
    RulesFile,
    add_options,
    parse_env_args,
)
lazy from rulepress.api.predict import write_predictions


@add_options(OPTIONAL_ENVIRONMENT)
def predict(
    rules: RulesFile,
    states: Annotated[
        Path, typer.Argument(metavar="STATES", help="A CSV file of states.", readable=False)
    ],
    output: Output = None,
    **options: Any,
) -> None:
    """Write the states again as CSV, with the rules' action for each."""
    text = StringIO()
    with show_progress("Predicting"):
        write_predictions(rulepress.load(rules), states, text, **parse_env_args(options))
    if output is None:
        sys.stdout.write(text.getvalue())
    else:
        write_text(output, text.getvalue())
