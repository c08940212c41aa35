"""Drive the R-max kernels on one level: grow the model's arrays and fill the push cache."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from rulepress._utils import progress
from rulepress._utils.types import Array
from rulepress.envs.sokoban.board import ACTIONS, build_board, get_start_position
from rulepress.envs.sokoban.features import FEATURE_NAMES
from rulepress.envs.sokoban.levels import Level
from rulepress.envs.sokoban.pushes import allocate_push_workspace
from rulepress.soar import rmax_kernels as kernels
from rulepress.soar.policy import PreferencePolicy

MAX_MODEL_BYTES = 1 << 30
STEPS_PER_CALL = 1 << 18  # between progress reports and interrupt checks
MAX_CACHED_PUSHES = 1 << 13  # beyond this count the rules are no longer consulted


class RMaxLearner:
    def __init__(
        self, level: Level, seed: int, feature_names: Sequence[str] = FEATURE_NAMES
    ) -> None:
        """`feature_names` are those that the rules test: of the moves, or of a box."""
        self.feature_names, self.seed = feature_names, seed
        self.level, self.board, start = level, build_board(level), get_start_position(level)
        self.workspace, self.is_full = allocate_push_workspace(self.board), False
        counters = np.zeros(kernels.FRONTIER_TAIL + 1, np.int64)
        counters[kernels.RANDOM_STATE] = np.random.default_rng(seed).integers(1 << 62)
        self.model = _allocate_model(1 << 11, start, counters)
        self.start = kernels.intern_state(self.board, self.model, start)

    @property
    def steps(self) -> int:
        return int(self.model.counters[kernels.STEP_COUNT])

    @property
    def state_count(self) -> int:
        return int(self.model.counters[kernels.STATE_COUNT])

    def step(self, state: int, action: int) -> int:
        if self.state_count == len(self.model.statuses):
            self._grow_model()
        return kernels.take_step(self.board, self.model, state, action)

    def find_state(self, position: Array) -> int:
        """Return the index of the state, or -1 if it was never visited."""
        return kernels.find_state(self.model, position)

    def find_solution(
        self, current_state: int, step_limit: int, policy: PreferencePolicy | None
    ) -> bool:
        """Explore until the first solution. Preferred pushes come first, and avoided ones last."""
        guides = [] if policy is None else [policy.heuristic_guide, policy]
        if policy is not None and self.feature_names != FEATURE_NAMES:  # the rules rank pushes
            guides.insert(1, policy.ranking_guide)
        for guide in (*filter(None, guides), None):
            push_cache = _allocate_push_cache(guide, self.feature_names)
            for origin in (current_state, self.start):
                self._set_origin(origin)
                if (status := self._run_kernel(step_limit, guide, push_cache)) != kernels.EXHAUSTED:
                    return status == kernels.FOUND
            self._reopen_deferred()
        return False

    def explore_all(self, current_state: int, step_limit: int) -> bool:
        """Explore every reachable state, and return whether that finished within `step_limit`."""
        self._reopen_deferred()
        push_cache = _allocate_push_cache(None, self.feature_names)
        for origin in (current_state, self.start):
            self._set_origin(origin)
            while (status := self._run_kernel(step_limit, None, push_cache)) == kernels.FOUND:
                pass
        return status == kernels.EXHAUSTED

    def compute_distances(self, *, in_pushes: bool = False) -> Array:
        count = self.state_count
        offsets, predecessors = np.zeros(count + 1, np.int32), np.empty(4 * count, np.int32)
        distances = np.empty(count, np.int32)
        kernels.compute_distances(self.model, offsets, predecessors, distances)
        if in_pushes:
            kernels.count_pushes(self.model, offsets, predecessors, distances)
        return distances

    def explore_without_goals(self, step_limit: int) -> RMaxLearner | None:
        """Return a complete model of the board in which no episode ends, or None at a limit.

        Its steps count as this learner's.
        """
        other = RMaxLearner(replace(self.level, goals=frozenset()), self.seed, self.feature_names)
        is_complete = other.explore_all(other.start, step_limit - self.steps)
        self.model.counters[kernels.STEP_COUNT] += other.steps
        return other if is_complete else None

    def relabel_goal(self, square: int) -> RMaxLearner:
        """Return this model of one box and no goal, as if `square` were the goal."""
        other, count, goals = copy(self), self.state_count, np.zeros_like(self.board.goals)
        goals[square] = True
        is_solved = self.model.positions[:count, 1] == square
        successors = self.model.successors[:count].copy()
        successors[is_solved] = kernels.BLOCKED
        statuses = np.where(is_solved, kernels.SOLVED, kernels.OPEN).astype(np.uint8)
        other.board = self.board._replace(goals=goals)
        other.workspace = allocate_push_workspace(other.board)
        other.model = self.model._replace(successors=successors, statuses=statuses)
        return other

    def _set_origin(self, origin: int) -> None:
        model = self.model
        model.depths[: self.state_count] = 0
        model.frontier[0], model.depths[origin] = origin, 1
        model.counters[[kernels.CURRENT_STATE, kernels.FRONTIER_HEAD, kernels.FRONTIER_TAIL]] = (
            origin,
            0,
            1,
        )

    def _run_kernel(
        self, step_limit: int, policy: PreferencePolicy | None, push_cache: kernels.PushCache
    ) -> int:
        counters = self.model.counters
        while self.steps < step_limit and not self.is_full:
            stop = min(step_limit, self.steps + STEPS_PER_CALL)
            status = kernels.run_exploration(
                self.board, self.model, push_cache, self.workspace, stop
            )
            if status == kernels.FULL:
                self.is_full = 2 * sum(array.nbytes for array in self.model) > MAX_MODEL_BYTES
                if not self.is_full:
                    self._grow_model()
            elif status == kernels.CACHE_MISS:
                assert policy is not None
                state = dict(zip(self.feature_names, push_cache.row.tolist(), strict=True))
                is_avoided = policy.is_avoided(state, int(counters[kernels.ACTION]))
                push_cache.classes[counters[kernels.SLOT]] = (
                    kernels.AVOIDED if is_avoided else kernels.PERMITTED
                )
                if np.count_nonzero(push_cache.classes) >= MAX_CACHED_PUSHES:
                    push_cache = _allocate_push_cache(None, self.feature_names)
            elif status == kernels.PAUSED:
                progress.set_status(f"Learning {self.level.name}: {self.steps:,} steps")
            else:
                return status
        return kernels.PAUSED

    def _reopen_deferred(self) -> None:
        successors, statuses = (
            self.model.successors[: self.state_count],
            self.model.statuses[: self.state_count],
        )
        if (deferred := successors == kernels.DEFERRED).any():
            successors[deferred], statuses[statuses == kernels.CLOSED] = (
                kernels.UNTRIED,
                kernels.OPEN,
            )

    def _grow_model(self) -> None:
        old = self.model
        self.model = _allocate_model(2 * len(old.statuses), old.position, old.counters)
        for name in ("positions", "successors", "statuses", "frontier", "depths"):
            getattr(self.model, name)[: len(old.statuses)] = getattr(old, name)
        kernels.rebuild_hash_table(self.model)


def _allocate_model(capacity: int, position: Array, counters: Array) -> kernels.Model:
    return kernels.Model(
        positions=np.empty((capacity, len(position)), np.int16),
        successors=np.empty((capacity, len(ACTIONS)), np.int32),
        statuses=np.empty(capacity, np.uint8),
        search_ids=np.zeros(capacity, np.int32),
        queue=np.empty(capacity, np.int32),
        frontier=np.empty(capacity, np.int32),
        depths=np.zeros(capacity, np.int32),
        slots=np.zeros(2 * capacity, np.int32),
        counters=counters,
        position=position.copy(),
    )


def _allocate_push_cache(
    policy: PreferencePolicy | None, names: Sequence[str]
) -> kernels.PushCache:
    tested_features, capacity = np.zeros((len(ACTIONS), len(names)), np.bool_), 0
    directions = np.zeros(len(ACTIONS), np.int64)
    if policy is not None and policy.worst:
        capacity = 2 * MAX_CACHED_PUSHES
        for action, tested in enumerate(policy.tested_features):
            tested_features[action] = np.isin(names, tested)
            suffixes = {name[-2:] for name in tested}
            directions[action] = sum(1 << d for d in range(len(ACTIONS)) if f"_{d}" in suffixes)
    keys, classes = np.zeros(capacity, np.int64), np.zeros(capacity, np.uint8)
    row = np.zeros(len(names), np.int16)
    return kernels.PushCache(
        tested_features, directions, keys, classes, row, names != FEATURE_NAMES
    )
