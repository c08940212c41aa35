"""The `prove` command, and the options and exit codes that it shares with `diff`."""

from typing import Annotated, Any

import typer

import rulepress
from rulepress.api.docstrings import SHARED_DESCRIPTIONS
from rulepress.cli.console import print_json, show_progress
from rulepress.cli.options import (
    ENVIRONMENT,
    Json,
    RulesFile,
    add_options,
    create_option,
    create_shared_option,
    parse_env_args,
)
lazy from rulepress.evaluation.proof_results import DiffResult, ProofResult

UNKNOWN_EXIT_CODE = 3
PROOF_OPTIONS = {
    "assume": Annotated[
        list[str] | None, typer.Option(metavar="EXPR", help=SHARED_DESCRIPTIONS["assume"])
    ],
    "timeout": create_shared_option("timeout", float, "SECONDS"),
}
_ENV = {"env": create_option(str, "ID", "Check only the states reachable in this environment.")}


@add_options(PROOF_OPTIONS | _ENV | ENVIRONMENT)
def prove(
    rules: RulesFile,
    never: Annotated[
        list[str],
        typer.Option(metavar="EXPR", help="A condition on the state and on `action`."),
    ],
    json: Json = False,
    **options: Any,
) -> None:
    """Prove that no state satisfies an expression. Exits 1 if one does, and 3 if that is unknown."""
    if len(never) > 1:  # the last would silently replace the others
        raise rulepress.InputError("give --never once; join several conditions with 'or'")
    with show_progress("Proving"):
        result = rulepress.prove(rules, never[0], **parse_env_args(options))
    exit_with_result(result, json)


def exit_with_result(result: ProofResult | DiffResult, json: bool) -> None:
    if json:
        print_json(result.to_dict())
    else:
        print(result)
    raise typer.Exit(0 if result else UNKNOWN_EXIT_CODE if result.status == "unknown" else 1)
