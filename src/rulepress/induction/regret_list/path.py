"""Lower the penalty step by step from a warm start, and choose one by validation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from rulepress._utils import progress
from rulepress._utils.parallel import open_thread_pool
from rulepress._utils.types import Array
from rulepress.induction.regret_list.model import ListRule
from rulepress.induction.regret_list.search import ListSearch
from rulepress.induction.regret_list.space import SearchSpace

PENALTY_RATIO = 0.6
FIRST_PENALTY = 1 / 16  # of the best constant action's regret
STRUCTURE_Z_SCORE = 3.0  # by which a list must beat the constant action
# In validation, a symbol must save this share of one state's mean range of regrets.
VALIDATION_PENALTY = 0.2
MIN_SYMBOL_GAIN = 1.5e-4  # and this share of the best constant action's regret
MAX_TIED_REGRET_RATIO = 1.05
MIN_THREADED_CELLS = 200_000  # states times terms; below it, threads only contend for the GIL
# The path ends when the size has grown by this factor and offset without a better validation.
STALL_FACTOR, STALL_SYMBOLS = 1.5, 30


@dataclass(frozen=True, eq=False)
class PathPoint:
    penalty: float
    lists: list[list[ListRule]]  # one for each training set
    symbol_count: float  # their mean
    training_regret: float  # their mean
    validation_regrets: Array  # [state]: weighted; 0 where the state is in no validation set
    validation_penalty: float  # for each symbol

    @property
    def validation_regret(self) -> float:
        return float(self.validation_regrets.sum())

    @property
    def validation_objective(self) -> float:
        return self.validation_regret + self.validation_penalty * self.symbol_count


@dataclass(frozen=True)
class PenaltyPath:
    points: list[PathPoint]  # the first is the best constant action
    last: PathPoint  # at the lowest penalty
    selected: PathPoint
    has_stalled: bool  # much longer lists than the selected one were no better in validation

    @property
    def has_structure(self) -> bool:
        return self.selected is not self.points[0]


def compute_path(
    space: SearchSpace,
    training_masks: Sequence[Array],
    seed: int,
    *,
    work_per_step: float,
    min_penalty: float = 0,
    max_symbols: float = inf,
    start: Sequence[ListRule] = (),
) -> PenaltyPath:
    """Fit a list for each training mask. The states outside a mask validate its list.

    A search continues from `start` once that is better than its own list.
    """
    sample = space.sample
    searches = [
        ListSearch(space, sample.training_weights * mask / mask.mean(), seed + index)
        for index, mask in enumerate(training_masks)
    ]

    def advance(search: ListSearch) -> None:
        search.penalty = penalty
        search.adopt_if_better(start)
        search.optimize(penalty, work_per_step)

    is_validated = not all(mask.all() for mask in training_masks)
    path = [measure_point(searches, training_masks)]
    penalty = FIRST_PENALTY * max(search.regret for search in searches)
    with open_thread_pool() as map_threads:
        map_tasks = map_threads if space.codes.size >= MIN_THREADED_CELLS else _map_serially
        while path[-1].training_regret > 0:
            penalty = max(penalty, min_penalty)
            progress.set_status(f"Fitting a list: {path[-1].symbol_count:,.0f} symbols")
            map_tasks(advance, searches)
            path.append(point := measure_point(searches, training_masks))
            if (
                penalty <= max(min_penalty, 1e-4 * point.training_regret)
                or point.symbol_count > max_symbols
                or (is_validated and _has_stalled(path))
            ):
                break
            is_unchanged = point.lists == path[-2].lists
            penalty = min(penalty * PENALTY_RATIO ** (1 + is_unchanged), point.training_regret / 4)
        last, has_stalled = path[-1], is_validated and _has_stalled(path)
        if not is_validated or _select_point(path) is path[0]:
            return PenaltyPath(path, last, path[0] if is_validated else last, has_stalled)
        # Rules found at a low penalty often replace those of a higher one, so it is raised again.
        best = _select_point(path)
        turn = path[min(path.index(best) + 1, len(path) - 1)]
        for search, rules in zip(searches, turn.lists, strict=True):
            search.set_rules(rules)
        penalty = turn.penalty
        while (
            turn.penalty <= best.penalty or turn.validation_objective <= best.validation_objective
        ):
            penalty /= PENALTY_RATIO ** (1 + (turn.lists == path[-2].lists))
            if penalty > path[1].penalty:
                break
            map_tasks(advance, searches)
            path.append(turn := measure_point(searches, training_masks))
    return PenaltyPath(path, last, _select_point(path), has_stalled)


def _has_stalled(path: Sequence[PathPoint]) -> bool:
    return path[-1].symbol_count > STALL_FACTOR * _select_point(path).symbol_count + STALL_SYMBOLS


def _select_point(path: Sequence[PathPoint]) -> PathPoint:
    best = min(path, key=lambda point: point.validation_objective)
    # Among tied actions, a longer list can win by chance, through the order in which it tries them.
    equivalent = (
        point
        for point in path[1:]
        if point.symbol_count <= best.symbol_count
        and point.training_regret <= MAX_TIED_REGRET_RATIO * best.training_regret
        and not is_significantly_better(best, point, 2)
    )
    best = min(equivalent, key=lambda point: point.symbol_count, default=best)
    # Where several penalties give the same lists, the middle one is the safest to search at.
    plateau = sorted((p for p in path[1:] if p.lists == best.lists), key=lambda p: p.penalty)
    best = plateau[(len(plateau) - 1) // 2] if plateau else best
    return best if is_significantly_better(best, path[0], STRUCTURE_Z_SCORE) else path[0]


def _map_serially(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return list(map(function, items))


def measure_point(searches: Sequence[ListSearch], training_masks: Sequence[Array]) -> PathPoint:
    sample = searches[0].sample
    regrets, validated_share = np.zeros(len(sample)), 0.0
    for search, mask in zip(searches, training_masks, strict=True):
        regrets += search.get_costs() * sample.weights * ~mask
        validated_share += 1 - mask.mean()
    mean_range = np.mean(sample.weights * sample.problem.costs.max(axis=1))
    constant_regret = (sample.weights @ sample.problem.costs).min()
    symbol_penalty = max(VALIDATION_PENALTY * mean_range, MIN_SYMBOL_GAIN * constant_regret)
    return PathPoint(
        searches[0].penalty,
        [search.rules for search in searches],
        float(np.mean([search.symbol_count for search in searches])),
        float(np.mean([search.regret for search in searches])),
        regrets,
        float(symbol_penalty * validated_share),
    )


def is_significantly_better(first: PathPoint, second: PathPoint, z_score: float) -> bool:
    """A paired test on the states' validation regrets."""
    differences = second.validation_regrets - first.validation_regrets
    differences /= np.abs(differences).max() or 1  # so that their squares stay finite
    return bool(differences.sum() > z_score * differences.std() * np.sqrt(len(differences)))
