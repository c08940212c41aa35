"""The `extract` command."""

from typing import Annotated, Any

import typer

import rulepress
from rulepress._utils.parameters import validate_choice
from rulepress.api.docstrings import SHARED_DESCRIPTIONS, describe_learner_parameter
from rulepress.cli.console import show_progress
from rulepress.cli.options import (
    OPTIONAL_ENVIRONMENT,
    READING,
    SCORING,
    TOLERANCE,
    WORKERS,
    Json,
    Knowledge,
    Output,
    Seed,
    Store,
    TableFile,
    add_options,
    create_option,
    create_shared_option,
    create_switch,
    format_flag,
    parse_env_args,
)
from rulepress.cli.results import (
    print_rule_metrics,
    print_rules,
    print_summary,
)
from rulepress.induction.registry import get_all_parameters

RETURN_OPTIONS = {
    "keep_return": create_switch("--keep-return", SHARED_DESCRIPTIONS["keep_return"]),
    "slack": create_shared_option("slack", float, "R"),
    "episodes": SCORING["episodes"],
}


def _create_learner_options() -> dict[str, Any]:
    options = {}
    for name, declarations in get_all_parameters().items():
        info, description = next(iter(declarations.values())), describe_learner_parameter(name)
        options[name] = (
            create_switch(f"{format_flag(name)}/{format_flag(name, False)}", description)
            if info.value_type is bool
            else create_option(info.value_type, info.metavar, description)
        )
    del options["seed"]  # every method has it
    return options


@add_options(
    TOLERANCE
    | _create_learner_options()
    | RETURN_OPTIONS
    | READING
    | OPTIONAL_ENVIRONMENT
    | WORKERS
)
def extract(
    table: TableFile,
    output: Output = None,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="lists (the default), patterns (for values), clusters or associations.",
        ),
    ] = None,
    notation: Annotated[
        str, typer.Option(metavar="NAME", help="Print as rules, or as in the paper: (100,1,*):-2.")
    ] = "rules",
    knowledge: Knowledge = None,
    store: Store = None,
    seed: Seed = 0,
    json: Json = False,
    **options: Any,
) -> None:
    """Turn a table into a few rules, and verify them."""
    validate_choice("notation", notation, ("rules", "paper"))
    options = {name: value for name, value in parse_env_args(options).items() if value is not None}
    with show_progress("Extracting rules"):
        rules = rulepress.extract(
            table,
            method,
            output=output,
            knowledge=knowledge,
            store=store,
            seed=seed,
            **options,
        )
    if json:
        summary, returns = rules.result.table, rules.result.returns
        state_counts = {
            "states": summary.states,
            "visited": summary.visited,
            "unvisited": summary.states - summary.visited,
        }
        print_rule_metrics(rules, state_counts | ({} if returns is None else returns.to_dict()))
    elif notation == "paper":
        print(rulepress.export(rules, "patterns"), end="", flush=True)
    else:
        print_rules(rules)
    print_summary(rules, output)
