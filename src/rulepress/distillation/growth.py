"""The first phase of the search: add rules, and tune each size, until a list matches the teacher."""

from collections.abc import Sequence

from rulepress._utils import progress
from rulepress._utils.exceptions import format_count
from rulepress.distillation.search_state import RACING_SYMBOL_COST, SearchState
from rulepress.distillation.selection import ScoredList, get_mean_return
from rulepress.distillation.tuning import run_successive_halving
from rulepress.distillation.variation import RandomVariation, add_input_terms
from rulepress.induction.linear.model import LinearList

# Of the budget.
GROWTH_FRACTION, ROUND_FRACTION, IMITATION_FRACTION = 0.5, 0.05, 0.012
MAX_TUNING_ROUNDS, MAX_RESTART_ROUNDS = 8, 4  # for one number of rules
# The normalised returns below which a round without gain, or the second restart, is the last.
MIN_RETRIED_RETURN, MIN_RESTARTED_RETURN = 0.3, 0.6
MAX_SIZES_WITHOUT_GAIN = 2
MAX_DENSE_INPUTS = 12  # up to this, restarts tune a weight for every input
MIN_GAIN = 0.02  # of the teacher's gain over random play
MAX_REQUIRED_RULES = 5  # below one rule for each action, up to this, a list may be unable to gain


def grow_lists(state: SearchState) -> list[ScoredList]:
    """Return the best list of each size tried."""
    env, target, failure_count = state.env, state.target, 0
    lists = [_search_size(state, 1, None) if env.outputs else _search_constants(state)]
    # Where episodes are cheap, one more size shows by how much the teacher can be exceeded.
    has_extra_size = state.has_restarts and not state.is_saturated
    for size in range(2, state.max_rules + 1):
        if (
            (target.is_sufficient(lists[-1]) and not has_extra_size)
            or failure_count == MAX_SIZES_WITHOUT_GAIN
            or (
                size > 2 - bool(env.outputs)
                and state.evaluator.cost > GROWTH_FRACTION * state.budget
            )
            or lists[-1].symbols > state.max_symbols
        ):
            break
        best = max(lists, key=get_mean_return)
        lists.append(scored := _search_size(state, size, lists[-1]))
        gain = target.normalize_return(scored.mean_return) - target.normalize_return(
            best.mean_return
        )
        is_failure = gain < MIN_GAIN and size >= _count_required_rules(state)
        failure_count = failure_count + 1 if is_failure else 0
        if target.is_sufficient(best):
            break
    return lists


def _count_required_rules(state: SearchState) -> int:
    if state.env.outputs:
        return 1
    return min(len(state.env.actions), state.max_rules, MAX_REQUIRED_RULES)


def _search_constants(state: SearchState) -> ScoredList:
    """Archive the constant action with the best return, and return the one that imitates best."""
    fitted = state.imitation.create_fitters()[0].fit_single_rule()
    constants = [
        fitted.replace_rule(0, fitted.rules[0]._replace(action=action))
        for action in range(len(state.env.actions))
    ]
    state.score_list(run_successive_halving(state.evaluator, constants, 0.001 * state.budget, 1)[0])
    return state.score_list(fitted)


def _search_size(state: SearchState, size: int, parent: ScoredList | None) -> ScoredList:
    """Return the best list of `size` rules, from imitation and then tuning."""
    progress.set_status(f"{format_count(size, 'rule')}: imitating the teacher")
    starts = state.imitation.propose_lists(
        size, parent and parent.rule_list, IMITATION_FRACTION * state.budget
    )
    if not starts:
        assert parent is not None
        return parent
    best = state.score_list(starts[0])
    if state.has_restarts:
        return _tune_with_restarts(state, best, starts[1:], parent, size)
    return _tune_in_rounds(state, best, size)


def _can_continue(state: SearchState, iteration: int) -> bool:
    """A size may finish a little beyond the phase's budget, and always gets its first round."""
    return not iteration or state.evaluator.cost <= (GROWTH_FRACTION + 0.1) * state.budget


def _tune_in_rounds(state: SearchState, best: ScoredList, size: int) -> ScoredList:
    """Continue one strategy until the list is sufficient, or stops improving."""
    target, failure_count = state.target, 0
    is_incomplete = size < _count_required_rules(state)
    state.resample_states(best.rule_list)
    strategy = state.create_strategy(best.rule_list, state.compute_step_size(best))
    for iteration in range(MAX_TUNING_ROUNDS):
        normalized_return = target.normalize_return(best.mean_return)
        if (
            (target.is_sufficient(best) and (iteration or state.is_saturated))
            or (is_incomplete and normalized_return < (0.8 if iteration else 0.6))
            or failure_count
            >= (1 if is_incomplete or normalized_return < MIN_RETRIED_RETURN else 2)
            or not _can_continue(state, iteration)
        ):
            break
        progress.set_status(f"{format_count(size, 'rule')}: tuning, at {best.mean_return:.4g}")
        scored = state.score_list(strategy.optimize(state.evaluator, ROUND_FRACTION * state.budget))
        gain = target.normalize_return(scored.mean_return) - normalized_return
        failure_count = failure_count + 1 if gain < MIN_GAIN else 0
        best = max(best, scored, key=get_mean_return)
    return best


def _tune_with_restarts(
    state: SearchState,
    best: ScoredList,
    starts: Sequence[LinearList],
    parent: ScoredList | None,
    size: int,
) -> ScoredList:
    """Each round races new structures. A sufficient list gets rounds while they bring a gain."""
    target, has_gain = state.target, True
    for iteration in range(MAX_RESTART_ROUNDS):
        is_sufficient = target.is_sufficient(best)
        if (
            (is_sufficient and (state.is_saturated or not has_gain))
            or (iteration > 1 and target.normalize_return(best.mean_return) < MIN_RESTARTED_RETURN)
            or not _can_continue(state, iteration)
        ):
            break
        progress.set_status(f"{format_count(size, 'rule')}: tuning, at {best.mean_return:.4g}")
        origins = [best.rule_list, (parent or best).rule_list]
        scored = state.score_list(_tune_structures(state, [best.rule_list, *starts], origins, size))
        has_gain = scored.mean_return - best.mean_return > RACING_SYMBOL_COST * target.scale
        best, starts = max(best, scored, key=get_mean_return), []
    return best


def _tune_structures(
    state: SearchState, starts: Sequence[LinearList], origins: Sequence[LinearList], size: int
) -> LinearList:
    """Race the tuning of `starts` and of the best random variants of `origins`."""
    evaluator, budget = state.evaluator, ROUND_FRACTION * state.budget
    variation = RandomVariation(state.env, state.basis, state.z, state.rng)
    count = min(256, evaluator.count_episodes(budget / 100) + 4)
    variants = [variation.mutate_list(origins[index % 2], size) for index in range(count)]
    lists = [*starts[:4], *run_successive_halving(evaluator, variants, 0.2 * budget, 3)]
    if len(state.basis.inputs) <= MAX_DENSE_INPUTS:
        lists = [add_input_terms(rule_list, state.basis, state.z) for rule_list in lists]
    strategies = [state.create_strategy(rule_list, 0.5) for rule_list in lists]
    for winner_count in (2, 1):
        tuned = {
            strategy.optimize(evaluator, 0.4 * budget / len(strategies)): strategy
            for strategy in strategies
        }
        winners = run_successive_halving(evaluator, list(tuned), 0.03 * budget, winner_count)
        strategies = [tuned[winner] for winner in winners]
    return winners[0]
