"""Constructed terms for the learners other than lists: those that a short list finds useful."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rulepress._utils.exceptions import InputError
from rulepress._utils.types import Array
from rulepress.expressions.nodes import Expression, iter_nodes
from rulepress.induction.definitions import define_repeated_terms
from rulepress.induction.features.construction import ConstructionOptions
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list.decoding import decode_rules, refine_thresholds
from rulepress.induction.regret_list.model import TermKind
from rulepress.induction.regret_list.sample import Sample
from rulepress.induction.validated_list import MIN_VALIDATED_STATES, draw_sample, find_language
from rulepress.rules.rule import get_outcome_actions
from rulepress.rules.ruleset import RuleSet

type FitFunction = Callable[[InductionProblem], RuleSet]

MAX_EXTRA_TERMS = 6  # from one list; each is one more position in every item
MAX_EFFORT = 0.3
ERROR_TOLERANCE = 0.02  # the relative rise in error that a smaller result may have
MIN_ERROR_REDUCTION = 0.1  # relative, for a result that is not smaller


def add_constructed_terms(
    problem: InductionProblem, *, for_values: bool, seed: int, effort: float = 1
) -> InductionProblem:
    """Extend `extra_terms` with those that predict the policy and, with `for_values`, the values."""
    options = ConstructionOptions(effort=min(effort, MAX_EFFORT), seed=seed)
    terms = _find_terms(problem, options, with_numbers=False) if problem.values is None else []
    if for_values and (split := _split_values(problem)) is not None:
        value_terms = _find_terms(split, options, with_numbers=True)
        terms += [term for term in value_terms if not split.symbol_table.mentions_action(term)]
    return replace(problem, extra_terms=tuple(dict.fromkeys((*problem.extra_terms, *terms))))


def fit_with_all_terms(
    problem: InductionProblem, fit: FitFunction, *, for_values: bool, seed: int
) -> RuleSet:
    """For the papers' own methods, which get constructed terms only on request."""
    return define_repeated_terms(
        fit(add_constructed_terms(problem, for_values=for_values, seed=seed))
    )


def fit_with_constructed_terms(
    problem: InductionProblem, fit: FitFunction, *, for_values: bool, seed: int, effort: float = 1
) -> RuleSet:
    """Keep the constructed terms only if the result shrinks, or its error falls more than it grows."""
    if len(problem) < MIN_VALIDATED_STATES:
        return fit(problem)
    extended = add_constructed_terms(problem, for_values=for_values, seed=seed, effort=effort)
    if extended.extra_terms == problem.extra_terms:
        return fit(problem)
    try:
        constructed = define_repeated_terms(fit(extended))
    except InputError:  # the terms may exceed a limit that the features alone do not
        return fit(problem)
    try:
        plain = fit(problem)
    except InputError:  # the features alone may allow no rule
        return constructed
    compute_error = _compute_squared_error if for_values else _compute_error_share
    error, plain_error = compute_error(constructed, problem), compute_error(plain, problem)
    is_smaller = constructed.symbols < plain.symbols
    if is_smaller and error <= (1 + ERROR_TOLERANCE) * plain_error + 1e-12:
        return constructed
    max_ratio = min(1 - MIN_ERROR_REDUCTION, plain.symbols / max(constructed.symbols, 1))
    return constructed if error < max_ratio * plain_error - 1e-12 else plain


def _find_terms(
    problem: InductionProblem, options: ConstructionOptions, *, with_numbers: bool
) -> list[Expression]:
    """Return the list's conditions on compound terms and, with `with_numbers`, those terms."""
    sample = draw_sample(table := Sample(problem), options.seed)
    rules = find_language(sample, options).rules
    used = dict.fromkeys(condition.term for rule in rules for condition in rule.all_conditions)
    terms = [term for term in used if term.symbol_count > 1]
    if not terms:
        return []
    # These learners test equality, so a threshold must be a term in itself.
    expressions = {term.expression for term in terms}
    conditions = dict.fromkeys(
        condition
        for rule in decode_rules(table, refine_thresholds(table, rules))
        for condition in rule.conditions
        if not expressions.isdisjoint(iter_nodes(condition))
    )
    numbers = [t.expression for t in terms if with_numbers and t.kind != TermKind.BOOLEAN]
    return [*numbers[: MAX_EXTRA_TERMS // 2], *conditions][:MAX_EXTRA_TERMS]


def _split_values(problem: InductionProblem) -> InductionProblem | None:
    """Return the problem of classifying state values as low or high; None if they do not vary."""
    problem = problem.filter_states(problem.visited)
    values = problem.values if problem.q is None else np.fmax.reduce(problem.q, axis=1)
    if values is None:
        return None
    values = values.astype(np.float64)
    offsets = values - np.average(values, weights=problem.weights)
    if not (offsets > 0).any() or not (offsets < 0).any() or not np.isfinite(offsets).all():
        return None
    q = np.stack([-offsets, offsets], axis=1) / np.abs(offsets).max()
    symbol_table = problem.symbol_table
    definitions = {
        name: body
        for name, body in symbol_table.definitions.items()
        if name not in symbol_table.action_definitions
    }
    return InductionProblem(
        states=problem.states,
        symbol_table=replace(
            symbol_table, actions=("low", "high"), definitions=definitions, attributes={}
        ),
        acceptable=q >= 0,
        weights=problem.weights,
        visited=problem.visited,
        q=q,
        binned_features=problem.binned_features,
    )


def _compute_squared_error(rules: RuleSet, problem: InductionProblem) -> float:
    """Return the weighted mean squared error, relative to the variance of the values."""
    problem = problem.filter_states(problem.visited)
    expected = problem.values if problem.q is None else problem.q
    assert expected is not None
    errors: Array = np.nan_to_num(rules.values(problem.states) - expected).reshape(len(problem), -1)
    mean_error = np.average((errors**2).mean(axis=1), weights=problem.weights)
    return float(mean_error / (np.nanvar(expected) or 1))


def _compute_error_share(rules: RuleSet, problem: InductionProblem) -> float:
    """Return the share of states in which `rules` select no action, or an unacceptable one."""
    outcomes, indices = rules.selector.select_outcomes(rules.bind_states(problem.states))
    is_selected = np.zeros((len(outcomes) + 1, len(problem.actions)), np.bool_)
    for row, outcome in zip(is_selected, outcomes, strict=False):
        row[[rules.selector.action_indices[a] for a in get_outcome_actions(outcome)]] = True
    is_wrong = (is_selected[indices] & ~problem.acceptable).any(axis=1) | (indices < 0)
    return float(is_wrong.mean())
