"""Check the numeric actions that rules give against a table's."""

import numpy as np

from rulepress._utils.exceptions import InputError, format_list
from rulepress.data.outputs import match_outputs
from rulepress.data.table import Table
from rulepress.evaluation.results import Counterexample, VerificationResult
from rulepress.rules.ruleset import RuleSet


def verify_outputs(
    rules: RuleSet, table: Table, tolerance: float, max_error: float | None, max_examples: int
) -> VerificationResult:
    """An action is wrong if an output is off by over `max_error`, or `tolerance` of its largest value."""
    indices = match_outputs(rules.outputs, table.outputs)
    if indices is None or table.targets is None:
        rule_names, table_names = (
            format_list(output.name for output in side.outputs) or "none" for side in (rules, table)
        )
        raise InputError(
            f"the rules' numeric outputs are {rule_names}, and the table's are {table_names}"
        )
    predicted = rules.predict(table.states).reshape(len(table), -1)[:, indices]
    errors = np.abs(predicted - table.targets)
    allowed = tolerance * np.abs(table.targets).max(axis=0) if max_error is None else max_error
    wrong = np.flatnonzero((errors > allowed).any(axis=1))
    examples = tuple(
        Counterexample(
            table.states.get_row(row),
            tuple(predicted[row].tolist()),
            tuple(table.targets[row].tolist()),
        )
        for row in wrong[np.argsort(-errors[wrong].max(axis=1), kind="stable")[:max_examples]]
    )
    return VerificationResult(
        "output",
        len(table),
        len(wrong),
        mean_squared_error=float(np.average((errors**2).mean(axis=1), weights=table.weights)),
        max_error=float(errors.max()),
        counterexamples=examples,
    )
