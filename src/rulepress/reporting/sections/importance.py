"""Rank the features by permutation importance, for the rules without their exceptions."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.evaluation.actions import get_action_indices
from rulepress.expressions.evaluator import EvaluationContext
from rulepress.induction.problem import InductionProblem
from rulepress.reporting.formatting import format_number, format_share
from rulepress.reporting.inputs import ReportInputs

MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 1000, 20_000
MAX_RULE_EVALUATIONS = 200_000_000  # states times rules times features

type LossFunction = Callable[[EvaluationContext], float]


def create_section(inputs: ReportInputs) -> dict[str, Any] | None:
    rules, sample = inputs.rules_without_exceptions, inputs.sample
    used = [feature.name for feature in rules.features if feature.name in rules.used_names]
    if sample.source is None or not used or not len(rules):
        return None
    progress.set_status("Ranking the features")
    rng = np.random.default_rng(inputs.seed)
    size = np.clip(
        MAX_RULE_EVALUATIONS // len(rules) // len(used), MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE
    )
    # A small table is repeated, which averages several permutations.
    rows = np.resize(rng.permutation(sample.context.size), size)
    context = sample.context.take(rows)
    try:
        measure, compute_loss, format_loss = _create_loss(inputs, context, rows)
        baseline = compute_loss(context)
    except InputError:  # the rules are defined in some state only through its exception
        return None
    scores, undefined = dict[str, float](), list[str]()
    for name in used:
        columns = {**context.columns, name: rng.permutation(context.columns[name])}
        try:
            permuted = EvaluationContext(context.symbol_table, columns, context.texts, context.size)
            scores[name] = compute_loss(permuted) - baseline
        except InputError:
            undefined.append(name)
    max_score = max([*scores.values(), 0]) or 1
    return {
        "measure": measure,
        "source": sample.source,
        "ranking": [
            (name, format_loss(score), max(score, 0) / max_score)
            for name, score in sorted(scores.items(), key=lambda pair: -pair[1])
        ],
        "undefined": undefined,
        "unused": [feature.name for feature in rules.features if feature.name not in used],
    }


def _create_loss(
    inputs: ReportInputs, context: EvaluationContext, rows: Array
) -> tuple[str, LossFunction, Callable[[float], str]]:
    """Return the name of the measure, the loss over `rows` of the sample, and its formatter."""
    rules, table = inputs.rules_without_exceptions, inputs.table
    selector = rules.selector
    if not rules.actions:
        compute_values = selector.predict if rules.outputs else selector.values
        values = compute_values(context)

        def compute_change(states: EvaluationContext) -> float:
            return float(np.sqrt(np.mean((compute_values(states) - values) ** 2)))

        return (
            f"root mean squared change in {'action' if rules.outputs else 'value'}",
            compute_change,
            format_number,
        )

    outcomes, original = selector.select_outcomes(context)
    if table is None or any(isinstance(outcome, tuple) for outcome in outcomes):

        def compute_changed_share(states: EvaluationContext) -> float:
            return float(np.mean(selector.select_outcomes(states)[1] != original))

        return "share of decisions changed", compute_changed_share, format_share

    distinct, positions = np.unique(rows, return_inverse=True)
    subset = replace(table.take(np.flatnonzero(table.visited)[distinct]), legality=None)
    problem = InductionProblem.from_table(subset, tolerance=inputs.tolerance)
    # The last column is for no action, or one that the table lacks.
    costs = np.zeros((len(subset), len(table.actions) + 1))
    weights = np.zeros(len(subset))
    is_constrained = subset.get_acceptable_actions(inputs.tolerance).any(axis=1)
    costs[is_constrained] = np.column_stack([problem.costs, problem.costs.max(axis=1)])
    weights[is_constrained] = problem.weights
    action_indices = get_action_indices(rules.actions, table.actions)
    columns = np.array([*(action_indices[action] for action in rules.actions), -1])

    def compute_regret(states: EvaluationContext) -> float:
        actions = columns[selector.select_outcomes(states)[1]]
        return float(np.average(costs[positions, actions], weights=weights[positions]))

    if table.q is None:
        return "share of errors added", compute_regret, format_share
    return "mean regret added", compute_regret, format_number
