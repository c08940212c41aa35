"""The default result in an environment: a validated list, and exceptions that keep the return."""

from dataclasses import replace

import numpy as np

from rulepress._utils.types import Array
from rulepress.data.table import Table
from rulepress.distillation.return_search.fitter import ListFitter
from rulepress.distillation.return_search.objective import (
    MAX_REPAIR_ROUNDS,
    Candidate,
    ReturnObjective,
)
from rulepress.distillation.return_search.strategies import repair_list
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.validated_list import FOLD_COUNT, MIN_VALIDATED_STATES, draw_sample
from rulepress.rules.exception_keys import add_exceptions
from rulepress.rules.generalization import Generalization
from rulepress.rules.ruleset import RuleSet


def fit_default_list(fitter: ListFitter, table: Table, acceptable: Array) -> Candidate:
    """Return rules that take an `acceptable` action in every row, and meet the target.

    `table` is the user's, with its weights; `acceptable` has the rows of the objective's table.
    """
    objective = fitter.objective
    # An exception holds at one point, and a state of a grid stands for its whole cell.
    is_grid = bool(table.environment.bins) or any(f.cell_width for f in table.features)
    if is_grid or np.count_nonzero(acceptable.any(axis=1)) < MIN_VALIDATED_STATES:
        return repair_list(fitter, acceptable)
    rules = replace(fitter.fit_table(table), features=objective.table.features)
    actions = objective.create_policy(rules).select_actions(objective.table)
    short = _add_needed_exceptions(objective, rules, actions, acceptable)
    is_exact = not len(_find_errors(actions, acceptable))
    if not short.rules.exceptions or not (is_exact or objective.is_noise_free):
        return short
    exact = repair_list(fitter, acceptable)
    exception_symbols = len(short.rules.exceptions) * (len(short.rules.exceptions.columns) + 1)
    if exact.rules.symbols > rules.symbols + exception_symbols:
        return short
    generalization = rules.generalization and _validate_exact_list(
        fitter, table, rules.generalization
    )
    return exact._replace(rules=replace(exact.rules, generalization=generalization))


def _add_needed_exceptions(
    objective: ReturnObjective, rules: RuleSet, actions: Array, acceptable: Array
) -> Candidate:
    """An exception takes the reference action, which breaks ties so that it adds no cycle."""
    for index in range(MAX_REPAIR_ROUNDS + 1):
        if index == MAX_REPAIR_ROUNDS:
            acceptable = objective.pin_reference(acceptable, objective.reference_rows)
        rows = _find_errors(actions, acceptable)
        excepted = add_exceptions(
            rules, objective.table.states, rows, objective.reference_actions[rows]
        )
        if (candidate := objective.evaluate_rules(excepted)).meets_target:
            break
        acceptable = objective.restrict_actions(acceptable, candidate)
    return candidate


def _find_errors(actions: Array, acceptable: Array) -> Array:
    is_acceptable = acceptable[np.arange(len(actions)), actions] & (actions >= 0)
    return np.flatnonzero(acceptable.any(axis=1) & ~is_acceptable)


def _validate_exact_list(
    fitter: ListFitter, table: Table, generalization: Generalization
) -> Generalization:
    """Return `generalization` with the value share of an exact list, in the same held-out states."""
    sample = draw_sample(Sample(fitter.create_problem(table)), fitter.learner.seed)
    is_held_out = np.arange(len(sample)) % FOLD_COUNT == 0
    rules = replace(fitter.learner, exact=True).fit(sample.problem.filter_states(~is_held_out))
    held_out, weights = sample.problem.filter_states(is_held_out), sample.weights[is_held_out]
    actions = fitter.objective.create_policy(rules).select_actions(held_out.states)
    regret = weights @ held_out.costs[np.arange(len(actions)), actions]
    worst_regret = weights @ held_out.costs.max(axis=1)
    return replace(generalization, value_share=float(1 - regret / (worst_regret or 1)))
