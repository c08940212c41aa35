"""The search on return: grow a list, prune it, then select one point of the curve and round it."""

from collections.abc import Sequence
from itertools import starmap

from rulepress._utils import progress
from rulepress._utils.exceptions import format_count
from rulepress._utils.types import Array
from rulepress.distillation.growth import grow_lists
from rulepress.distillation.pruning import prune_lists
from rulepress.distillation.search_state import SearchState
from rulepress.distillation.selection import ScoredList, compute_standard_error, find_pareto_front
from rulepress.distillation.tuning import tune_gain
from rulepress.induction.linear.conversion import round_list
from rulepress.induction.linear.model import LinearList

# The step size and the fraction of the budget. Large steps expose rare failures.
FINAL_ROUNDS = ((0.2, 0.06), (0.35, 0.1), (0.15, 0.08), (0.35, 0.1), (0.2, 0.1))
FINALIST_COUNT = 3
NEGLIGIBLE_ERROR = 0.005  # of the teacher's return
RESTART_STEP_SIZE, RESTART_TUNING_FRACTION = 0.05, 0.05
FINE_GAIN_FACTORS = (1, 0.7, 0.8, 0.9, 1.1, 1.2, 1.35, 1.5)
MAX_ROUNDING_LOSS = 0.002  # of the teacher's return
# Each tolerance, and the standard errors added to its measured loss. Noise must neither let a
# coarse rounding pass nor make a fine one fail.
ROUNDING_TESTS = ((0.1, 1), (0.03, 1), (0.01, -1), (0.001, -2))
CURVE_TOLERANCE, MIN_TOLERANCE = 0.003, 0.0001


def find_curve(state: SearchState) -> tuple[list[ScoredList], ScoredList]:
    """Return the rounded lists of the curve by increasing size, and the selected one."""
    prune_lists(state, grow_lists(state))
    selected = _select_list(state)
    others = [
        scored._replace(rule_list=round_list(scored.rule_list, state.z, CURVE_TOLERANCE))
        for scored in find_pareto_front(state.get_allowed_lists())
        if scored.symbols != selected.symbols
    ]
    return sorted([*others, selected], key=lambda scored: scored.symbols), selected


class _FinalComparison:
    """Lists with their returns on all the validation seeds."""

    def __init__(self, state: SearchState) -> None:
        self.state, self.returns = state, dict[LinearList, Array]()

    def add_lists(self, lists: Sequence[LinearList]) -> None:
        lists = [rule_list for rule_list in dict.fromkeys(lists) if rule_list not in self.returns]
        evaluator = self.state.evaluator
        seeds = evaluator.get_validation_seeds(len(self.state.teacher_returns))
        self.returns.update(
            zip(lists, evaluator.compute_validation_returns(lists, seeds), strict=True)
        )

    def select_list(self) -> ScoredList:
        return self.state.target.select_list(
            [*starmap(self.state.summarize_returns, self.returns.items())]
        )


def _select_list(state: SearchState) -> ScoredList:
    """Compare the best list with others on more seeds, and tune it until its match is certain."""
    target, comparison = state.target, _FinalComparison(state)
    front = find_pareto_front(state.get_allowed_lists())
    finalists: list[ScoredList] = []
    for _ in range(min(FINALIST_COUNT, len(front))):
        finalists.append(
            target.select_list([scored for scored in front if scored not in finalists])
        )
    # A larger list may be needed, since the best of many noisy estimates is too high.
    larger = [scored for scored in front if scored.symbols > finalists[0].symbols]
    is_noisy = finalists[0].standard_error > NEGLIGIBLE_ERROR * target.scale
    compared = finalists if is_noisy else finalists[:1]
    compared = [*compared, target.select_list(larger)] if larger else compared
    comparison.add_lists([scored.rule_list for scored in compared])
    for scored in finalists if state.has_restarts else ():
        budget = RESTART_TUNING_FRACTION * state.budget
        scaled = tune_gain(state.evaluator, scored.rule_list, FINE_GAIN_FACTORS, budget)
        tuned = _tune_list(state, scaled, RESTART_STEP_SIZE, RESTART_TUNING_FRACTION)
        comparison.add_lists([scaled, tuned])
    for iteration, (step_size, fraction) in enumerate(FINAL_ROUNDS):
        selected = comparison.select_list()
        is_exhausted = state.evaluator.cost > (1 - fraction / 2) * state.budget
        is_optional = iteration or state.has_restarts or state.is_saturated
        if is_optional and (target.is_certain_match(selected) or is_exhausted):
            break
        comparison.add_lists([_tune_list(state, selected.rule_list, step_size, fraction)])
    selected = comparison.select_list()
    rounded = _round_list(state, selected.rule_list, comparison.returns[selected.rule_list])
    return selected._replace(rule_list=rounded)


def _tune_list(
    state: SearchState, rule_list: LinearList, step_size: float, budget_fraction: float
) -> LinearList:
    progress.set_status(f"Tuning {format_count(rule_list.count_symbols(state.basis), 'symbol')}")
    state.resample_states(rule_list)
    strategy = state.create_strategy(rule_list, step_size)
    return strategy.optimize(state.evaluator, budget_fraction * state.budget)


def _round_list(state: SearchState, rule_list: LinearList, returns: Array) -> LinearList:
    """Return the coarsest rounding that loses a negligible part of `returns`."""
    is_constant = returns.std() == 0  # then a rare failure would be the whole loss
    returns = returns if is_constant else returns[: 2 * state.validation_count]
    seeds = state.evaluator.get_validation_seeds(len(returns))
    max_loss = 0 if is_constant else MAX_ROUNDING_LOSS * state.target.scale
    for tolerance, error_count in ROUNDING_TESTS:
        rounded = round_list(rule_list, state.z, tolerance)
        losses = returns - state.evaluator.compute_validation_returns([rounded], seeds)[0]
        margin = 0 if is_constant else error_count * compute_standard_error(losses)
        if losses.mean() + margin <= max_loss:
            return rounded
    return round_list(rule_list, state.z, MIN_TOLERANCE)
