"""The `inspect` command."""

from dataclasses import asdict
from typing import Any

import rulepress
from rulepress.cli.console import print_json, show_progress
from rulepress.cli.options import (
    OPTIONAL_ENVIRONMENT,
    READING,
    TOLERANCE,
    Json,
    TableFile,
    add_options,
    parse_env_args,
)


@add_options(TOLERANCE | READING | OPTIONAL_ENVIRONMENT)
def inspect(table: TableFile, json: Json = False, **options: Any) -> None:
    """Show how a table is read: its layout, features, actions, ties and unvisited rows."""
    with show_progress("Reading the table"):
        summary = rulepress.inspect(table, **parse_env_args(options))
    if json:
        print_json(asdict(summary) | {"actions": [str(action) for action in summary.actions]})
    else:
        print(summary)
