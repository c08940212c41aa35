"""The command `evaluate`."""

from typing import Any

import rulepress
from rulepress.cli.console import print_json, show_progress
from rulepress.cli.options import (
    ENVIRONMENT,
    SCORING,
    WORKERS,
    Json,
    RulesFile,
    Seed,
    add_options,
    create_option,
    parse_env_args,
)

RECORDED_ENV = {
    "env": create_option(str, "ID", "A Gymnasium id, or MODULE:NAME [default: the recorded id].")
}


@add_options(RECORDED_ENV | SCORING | ENVIRONMENT | WORKERS)
def evaluate(rules: RulesFile, seed: Seed = 0, json: Json = False, **options: Any) -> None:
    """Measure the rules' return in an environment: exactly, if it has a model."""
    with show_progress("Evaluating"):
        evaluation = rulepress.evaluate(rules, seed=seed, **parse_env_args(options))
    if json:
        print_json(evaluation.to_dict())
    else:
        print(evaluation)
