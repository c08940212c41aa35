"""The `rewrite` command."""

from typing import Any

import rulepress
from rulepress._utils.output_guard import allow_in_place
from rulepress.cli.console import show_progress
from rulepress.cli.options import (
    OPTIONAL_ENVIRONMENT,
    READING,
    TOLERANCE,
    Json,
    Knowledge,
    Output,
    RulesFile,
    Store,
    TableFile,
    add_options,
    parse_env_args,
)
from rulepress.cli.results import (
    print_rule_metrics,
    print_rules,
    print_summary,
)


@allow_in_place("rules")
@add_options(TOLERANCE | READING | OPTIONAL_ENVIRONMENT)
def rewrite(
    rules: RulesFile,
    table: TableFile,
    output: Output = None,
    knowledge: Knowledge = None,
    store: Store = None,
    json: Json = False,
    **options: Any,
) -> None:
    """Restate rules in the terms of new knowledge, checking each against the table."""
    with show_progress("Rewriting"):
        original = rulepress.load(rules)
        rewritten = rulepress.rewrite(
            original,
            table,
            output=output,
            knowledge=knowledge,
            store=store,
            **parse_env_args(options),
        )
    if json:
        print_rule_metrics(rewritten, {"rules_before": len(original)})
    else:
        print_rules(rewritten)
    print_summary(rewritten, output)
