"""The second phase of the search: remove terms down to a constant action, which gives the curve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rulepress._utils import progress
from rulepress.distillation.search_state import SearchState
from rulepress.distillation.selection import ScoredList, Target, get_mean_return
from rulepress.distillation.tuning import compute_metrics, run_successive_halving, tune_gain
from rulepress.distillation.variation import propose_reductions
from rulepress.induction.linear.model import LinearList

# Of the budget: where pruning ends, one tuning round, and the race of one step's removals.
END_FRACTION, ROUND_FRACTION, RACING_FRACTION = 0.8, 0.02, 0.008
MAX_TUNING_ROUNDS = 4
# Of the terms, in one step: while lists match, and afterwards.
FINE_REMOVAL_FRACTION, COARSE_REMOVAL_FRACTION = 0.11, 0.3
GAIN_FACTORS = (1, 0.25, 0.35, 0.5, 0.6, 0.7, 0.85, 1.4, 2)


def prune_lists(state: SearchState, lists: Sequence[ScoredList]) -> None:
    """Archive the pruning path of the best of `lists` or, with restarts, of the first two matches."""
    matching = [scored for scored in lists if scored.mean_return >= state.target.min_return]
    starts = matching[:2] if state.has_restarts and matching else [state.target.select_list(lists)]
    visited: set[object] = set()
    for index, start in enumerate(starts):
        remaining = END_FRACTION * state.budget - state.evaluator.cost
        _prune_list(state, start, state.evaluator.cost + remaining / (len(starts) - index), visited)


def _prune_list(
    state: SearchState, current: ScoredList, max_cost: float, visited: set[object]
) -> None:
    """`visited` holds the structures from which an earlier path has continued."""
    evaluator, failure_count = state.evaluator, 0
    # If the list does not match, the path is measured against the list itself.
    start_return = current.mean_return + (state.target.slack or 0)
    target = replace(state.target, teacher_return=min(state.target.teacher_return, start_return))
    best = current
    while True:
        progress.set_status(
            f"Removing terms: {current.symbols} symbols, at {current.mean_return:.4g}"
        )
        is_tuning = failure_count < 2 + state.has_restarts
        term_count = np.count_nonzero(current.rule_list.weights)
        remaining = max(max_cost - evaluator.cost, 0) * is_tuning
        budget = max(remaining / np.clip(term_count / 3, 4, 8), 0.002 * state.budget)
        if is_tuning:
            state.resample_states(current.rule_list)
        fraction = FINE_REMOVAL_FRACTION if is_tuning else COARSE_REMOVAL_FRACTION
        winners = _race_reductions(state, current.rule_list, round(term_count * fraction), budget)
        if not winners or winners[0].structure in visited:
            return
        visited.add(winners[0].structure)
        current = state.score_list(winners[0])
        if is_tuning and state.has_restarts:
            current = _tune_winners(state, current, winners, target, 0.7 * budget)
        elif is_tuning:
            current = _tune_in_rounds(state, current, best, 0.7 * budget)
        if best.symbols > state.max_symbols or _is_preferred(current, best, state.target):
            best = current
        if current.symbols <= state.max_symbols:
            failure_count = failure_count + 1 if current.mean_return < target.min_return else 0


def _is_preferred(scored: ScoredList, other: ScoredList, target: Target) -> bool:
    return scored.mean_return >= target.min_return and target.select_list([other, scored]) is scored


def _race_reductions(
    state: SearchState, rule_list: LinearList, removal_count: int, budget: float
) -> list[LinearList]:
    """Return the best two reductions, or none for a constant action."""
    metrics = compute_metrics(rule_list, state.z, state.env.outputs)
    proposal_count = int(np.clip(state.evaluator.count_episodes(0.03 * budget), 2, 12))
    proposals = propose_reductions(
        rule_list, metrics, state.basis, max(1, removal_count), proposal_count, state.rng
    )
    racing_budget = min(0.25 * budget, RACING_FRACTION * state.budget)
    return proposals and run_successive_halving(state.evaluator, proposals, racing_budget, 2)


def _tune_winners(
    state: SearchState,
    current: ScoredList,
    winners: Sequence[LinearList],
    target: Target,
    budget: float,
) -> ScoredList:
    """Tune the first reduction, and the second too if the first stays below the teacher."""
    for winner in winners:
        start = tune_gain(state.evaluator, winner, GAIN_FACTORS, budget / 4)
        strategy = state.create_strategy(start, state.compute_step_size(current))
        tuned = state.score_list(strategy.optimize(state.evaluator, budget / 2))
        current = max(current, tuned, key=get_mean_return)
        if current.mean_return >= target.required_return:
            break
    return current


def _tune_in_rounds(
    state: SearchState, current: ScoredList, best: ScoredList, budget: float
) -> ScoredList:
    """Tune until `current` is preferred to `best`, a round brings no gain, or `budget` is spent."""
    strategy = state.create_strategy(current.rule_list, state.compute_step_size(current))
    round_count = int(np.clip(budget / (ROUND_FRACTION * state.budget), 1, MAX_TUNING_ROUNDS))
    for iteration in range(round_count):
        if _is_preferred(current, best, state.target):
            break
        round_budget = min(budget, ROUND_FRACTION * state.budget)
        tuned = state.score_list(strategy.optimize(state.evaluator, round_budget))
        has_gain = tuned.mean_return > current.mean_return + 0.005 * state.target.scale
        current = max(current, tuned, key=get_mean_return)
        state.adapt_step_size(has_gain=current is tuned)
        if iteration and not has_gain:
            break
        if current is not tuned:
            strategy = state.create_strategy(current.rule_list, state.compute_step_size(current))
    return current
