"""Print the results that several commands share."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rulepress._utils.exceptions import format_count
from rulepress.api.formatting import format_generalization, format_size, format_verification
from rulepress.cli.console import print_json, print_message
lazy from rulepress.evaluation.results import VerificationResult
lazy from rulepress.rules.ruleset import RuleSet
lazy from rulepress.rules.writer import format_rules


def print_rules(rules: RuleSet) -> None:
    """Print the file. A terminal gets the count of the exceptions in place of their lines."""
    if rules.exceptions and sys.stdout.isatty():
        omitted = format_count(len(rules.exceptions), "exception")
        print(f"{format_rules(rules, include_exceptions=False)}\n# and {omitted}", flush=True)
    else:
        print(rules.result.text or rules, end="", flush=True)


def print_rule_metrics(rules: RuleSet, other_metrics: dict[str, Any]) -> None:
    size = {
        "symbols": rules.symbols,
        "rules": len(rules),
        "conditions": rules.conditions,
        "exceptions": len(rules.exceptions),
    } | {
        name: getattr(rules.generalization, name, None)
        for name in ("held_out_states", "value_share", "constant_value_share", "has_structure")
    }
    verification = rules.result.verification
    print_json(
        size
        | other_metrics
        | ({} if verification is None else get_verification_metrics(verification))
    )


def print_summary(rules: RuleSet, output: Path | None) -> None:
    """Print the size, the verification result and the return on standard error."""
    verification = rules.result.verification
    outcome = (
        "Check them with 'rulepress verify'."
        if verification is None
        else format_verification(verification)
    )
    if rules.exceptions and verification:
        outcome = f"With its exceptions, right in all {format_count(verification.checked, 'state')} checked."
    print_message(f"{format_size(rules)}. {outcome}" + (f" Saved in {output}." if output else ""))
    if rules.generalization is not None:
        print_message(format_generalization(rules.generalization))
    if rules.result.returns is not None:
        print_message(str(rules.result.returns))


def get_verification_metrics(verification: VerificationResult) -> dict[str, Any]:
    return {
        "exact": verification.exact,
        "agreement": verification.agreement,
        **asdict(verification),
    }
