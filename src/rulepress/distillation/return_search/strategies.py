"""Searches for a list without exceptions that meets a ReturnObjective."""

from dataclasses import replace

import numpy as np

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.distillation.return_search.fitter import ListFitter
from rulepress.distillation.return_search.growth import ListGrowth
from rulepress.distillation.return_search.objective import (
    MAX_REPAIR_ROUNDS,
    Candidate,
    RegretEstimate,
    get_rank,
)
from rulepress.distillation.return_search.pruning import prune_list
from rulepress.distillation.return_search.tuning import tune_list
from rulepress.induction.definitions import define_repeated_terms

MAX_RESTRICTION_ROUNDS = 12  # in one search within a margin
MARGIN_FRACTIONS = (0.0, 0.003, 0.01, 0.03, 0.1, 0.3)  # that one state may use
RELAXED_EFFORT = 0.25  # of each of the many fits within a margin
LONG_LIST_LENGTH = 40  # above it, fits are slower and one rule matters less, so fewer are run
MAX_EXCESS = 1.5  # an exact list that exceeds a size limit by a larger factor is not shortened
MAX_TRUSTED_SYMBOLS = 30  # a list this short needs no second search


def repair_list(fitter: ListFitter, acceptable: Array) -> Candidate:
    """Fit an exact list of acceptable actions, and restrict them while it misses the target."""
    objective = fitter.objective
    for _ in range(MAX_REPAIR_ROUNDS):
        candidate = objective.evaluate_rules(fitter.fit_exact(acceptable))
        if candidate.meets_target:
            return candidate
        acceptable = objective.restrict_actions(acceptable, candidate)
    pinned = objective.pin_reference(acceptable, objective.reference_rows)
    return objective.evaluate_rules(fitter.fit_exact(pinned))


def minimize_list(fitter: ListFitter, acceptable: Array) -> Candidate:
    """Return the list of fewest symbols found that meets the target. It may differ from the table.

    If none is within the fitter's limits, return the one of best return that is.
    """
    objective, effort = fitter.objective, fitter.learner.effort
    objective.requires_validation = True
    growth = ListGrowth(fitter)
    best = growth.search_list()
    if fitter.limits.bounds_list and not best.meets_target:
        best = tune_list(objective, best, effort)
    best = _define_terms(prune_list(objective, best, effort))
    if best.meets_target and (best.rules.symbols <= MAX_TRUSTED_SYMBOLS or not objective.is_exact):
        return best

    # Where nearly every visited state must be right, the exact learner finds shorter lists.
    objective.requires_validation = False  # the last repair need not pass it
    if fitter.learner.constructed_features and not fitter.limits.bounds_list:
        # Shared conjunctions can make the exact list shorter than any relaxed one.
        shared = prune_list(objective, repair_list(fitter, acceptable), effort)
        best = max(best, _define_terms(shared), key=get_rank)
    learner = replace(fitter.learner, constructed_features=False)
    fitter = replace(fitter, learner=learner, extra_terms=growth.constructed_terms)
    exact = repair_list(fitter, acceptable)
    objective.requires_validation = True
    is_promising = len(exact.rules) <= MAX_EXCESS * fitter.limits.max_rules
    if is_promising and exact.rules.symbols <= MAX_EXCESS * fitter.limits.max_symbols:
        exact = _define_terms(prune_list(objective, _relax_list(fitter, exact), effort))
    return max(best, exact, key=get_rank) if fitter.is_within_limits(exact.rules) else best


def _define_terms(candidate: Candidate) -> Candidate:
    return candidate._replace(rules=define_repeated_terms(candidate.rules))


def _relax_list(fitter: ListFitter, best: Candidate) -> Candidate:
    objective = fitter.objective
    for estimate in objective.regret_estimates:
        is_long = len(best.rules) > LONG_LIST_LENGTH
        fractions = MARGIN_FRACTIONS[::3] if is_long or not objective.is_exact else MARGIN_FRACTIONS
        round_count = MAX_RESTRICTION_ROUNDS // 3 if is_long else MAX_RESTRICTION_ROUNDS
        for index, fraction in enumerate(fractions if estimate.margin > 1e-9 else fractions[:2]):
            progress.set_status(f"Keeping the return: {best.rules.symbols:,} symbols")
            seed = fitter.learner.seed + index
            best = _search_within_margin(fitter, estimate, fraction, round_count, best, seed)
    return best


def _search_within_margin(
    fitter: ListFitter,
    estimate: RegretEstimate,
    fraction: float,
    round_count: int,
    best: Candidate,
    seed: int,
) -> Candidate:
    """Allow every action with a small expected loss; then forbid those that lose the most."""
    objective, regret, margin = fitter.objective, estimate.regret, max(estimate.margin, 0)
    allowed = objective.available_actions & (estimate.visits[:, None] * regret <= fraction * margin)
    for _ in range(round_count):
        constrained = ~allowed.all(axis=1, keepdims=True)
        acceptable = allowed & constrained if constrained.any() else allowed
        rules = fitter.fit_exact(
            acceptable, seed=seed, effort=RELAXED_EFFORT * fitter.learner.effort
        )
        if rules.symbols >= best.rules.symbols:
            break
        candidate = objective.evaluate_rules(rules, may_stop_early=True)
        if candidate.meets_target:
            return candidate
        selected_regret = regret[np.arange(len(regret)), candidate.actions]
        losses = candidate.visits * selected_regret
        order = np.argsort(losses, kind="stable")
        worst_rows = order[np.cumsum(losses[order]) > min(margin, losses.sum()) / 2]
        if not len(worst_rows):
            break
        allowed[worst_rows] &= regret[worst_rows] < selected_regret[worst_rows, None]
    return best
