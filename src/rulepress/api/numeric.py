"""`extract` for a table of continuous actions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.jobs import configure_workers
from rulepress._utils.parameters import format_parameter, validate_integer
from rulepress.api.inspect import summarize_table
from rulepress.api.metadata import create_metadata
from rulepress.api.results import annotate_use_counts, finalize_rules
from rulepress.data.table import Table
from rulepress.induction.linear.learner import fit_numeric_rules
from rulepress.induction.registry import get_all_parameters
from rulepress.rules.ruleset import RuleSet
lazy from rulepress.distillation.return_search.extraction import ReturnComparison
lazy from rulepress.envs.rule_policy import RulesPolicy
lazy from rulepress.evaluation.returns import ReturnEvaluator

DEFAULT_EPISODES = 100
_SIZE_PARAMETERS = ("max_rules", "max_symbols")
_ACCEPTED_PARAMETERS = (*_SIZE_PARAMETERS, "seed", "constructed_features")


def extract_numeric_rules(table: Table, arguments: Mapping[str, Any]) -> RuleSet:
    """`arguments` are those of `extract`."""
    _reject_discrete_options(arguments)
    tolerance, seed = arguments["tolerance"], validate_integer("seed", arguments["seed"])
    limits = {
        name: validate_integer(name, arguments[name], 1)
        for name in _SIZE_PARAMETERS
        if arguments.get(name) is not None
    }
    summary = summarize_table(table, tolerance)
    progress.log_info(f"Read: {summary.format_line()}.")
    constructed_features = arguments.get("constructed_features") is not False
    rules = fit_numeric_rules(table, seed=seed, constructed_features=constructed_features, **limits)
    rules = replace(annotate_use_counts(rules, table), metadata=create_metadata(table, tolerance))
    returns = None
    if (env := table.environment) is not None:
        episodes = arguments["episodes"]
        evaluator = ReturnEvaluator(env, DEFAULT_EPISODES if episodes is None else episodes, seed)
        with configure_workers(arguments["jobs"], arguments["scheduler"]):
            evaluation = evaluator.evaluate(RulesPolicy(rules, env), parallel=True)
        random = evaluator.evaluate_random_policy()
        returns = ReturnComparison(evaluation, None, random, evaluation.exceeds(random))
    return finalize_rules(
        rules,
        table,
        summary,
        tolerance=tolerance,
        output=arguments["output"],
        store=None,
        origin="extract",
        returns=returns,
    )


def _reject_discrete_options(arguments: Mapping[str, Any]) -> None:
    names = [*get_all_parameters(), "knowledge", "store", "keep_return", "slack", "legal", "bins"]
    names += ["method"] * (arguments["method"] != "lists")
    for name in names:
        if name not in _ACCEPTED_PARAMETERS and arguments.get(name):
            raise InputError(
                f"{format_parameter(name)} is for discrete actions, and the table's are continuous; "
                f"to take each number for an action, add {format_parameter('layout', 'allowed')} "
                f"or {format_parameter('layout', 'log')}"
            )
