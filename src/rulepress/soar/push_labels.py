"""Sample the states of an explored level, and label their pushes for mining."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np

from rulepress._utils.types import Array
from rulepress.envs.sokoban.board import ACTIONS
from rulepress.envs.sokoban.pushes import BOX_FEATURE_NAMES, PUSHABLE, WALK, compute_box_features
from rulepress.soar.experience import TaskExperience, hash_state
from rulepress.soar.rmax import RMaxLearner
from rulepress.soar.rmax_kernels import DEADLOCK, UNKNOWN
from rulepress.soar.sokoban_task import MAX_LABELED_DISTANCE

ROLLOUT_COUNT = 100  # of sampled solutions; half of them begin at the level's start
MAX_SAMPLED_STATES = 150
MAX_HINDSIGHT_GOALS, MAX_HINDSIGHT_STATES = 32, 50  # the states are for each goal
DETOUR_PROBABILITY = 0.15  # of a push that keeps the level solvable without progress


class _Pushes(NamedTuple):
    """The pushes of one state, by action. They do not depend on the goals."""

    successors: list[int]  # -1 if the push is illegal or its successor was never visited
    walk_lengths: Array


type PushFinder = Callable[[int], _Pushes]


def create_push_finder(learner: RMaxLearner) -> PushFinder:
    @cache
    def find_pushes(state: int) -> _Pushes:
        position = learner.model.positions[state]
        rows = compute_box_features(learner.board, position[None], learner.workspace)[0]
        successors = [-1] * len(rows) * len(ACTIONS)
        for box, direction in np.argwhere(rows[:, PUSHABLE : PUSHABLE + len(ACTIONS)]).tolist():
            successor = position.copy()
            successor[0] = position[box + 1]
            successor[box + 1] += learner.board.offsets[direction]
            successor[1:].sort()
            successors[box * len(ACTIONS) + direction] = learner.find_state(successor)
        return _Pushes(successors, rows[:, WALK : WALK + len(ACTIONS)].ravel())

    return find_pushes


class PushLabeler:
    """A push is `best` if it starts a solution with the fewest pushes.

    The fewest moves would depend on the order of the boxes, which no single push shows. Only the
    memorized paths have them.
    """

    def __init__(self, learner: RMaxLearner, distances: Array, find_pushes: PushFinder) -> None:
        self.learner, self.find_pushes = learner, find_pushes
        self.distances = np.append(distances, UNKNOWN)  # the last is that of successor -1
        self.push_counts = learner.compute_distances(in_pushes=True)
        self._actions: dict[int, int | None] = {}  # of each sampled state, if it is memorized

    def add_path(self, state: int) -> None:
        """Memorize a shortest known solution from `state`. Call it before `sample_states`."""
        while self.distances[state] > 0 and state not in self._actions:
            successors, walk_lengths = self.find_pushes(state)
            remaining = self.distances[successors]
            action = int(np.where(remaining >= 0, remaining + walk_lengths, np.inf).argmin())
            self._actions[state], state = action, successors[action]

    def sample_states(self, random: Random, max_count: int) -> None:
        distances, counts = self.distances, self.push_counts
        solvable = np.flatnonzero(distances > 0)
        for index in range(ROLLOUT_COUNT):
            state = int(random.choice(solvable)) if index % 2 else self.learner.start
            while distances[state] > 0 and len(self._actions) < max_count:
                self._actions.setdefault(state)
                options = [s for s in self.find_pushes(state).successors if distances[s] >= 0]
                if random.random() > DETOUR_PROBABILITY:
                    options = [s for s in options if counts[s] < counts[state]]
                state = random.choice(options)

    def build_experience(self, *, is_exact: bool) -> TaskExperience:
        states = list(self._actions)
        positions = self.learner.model.positions[states]
        rows = np.concatenate(
            compute_box_features(self.learner.board, positions, self.learner.workspace)
        )
        successors = np.array([self.find_pushes(state).successors for state in states])
        remaining = self.distances[successors]
        actions = [-1 if action is None else action for action in self._actions.values()]
        is_progress = self.push_counts[successors] < self.push_counts[states][:, None]
        is_near = self.distances[states][:, None] <= MAX_LABELED_DISTANCE
        legal = rows[:, PUSHABLE : PUSHABLE + len(ACTIONS)] == 1
        keys = [hash_state(position.tobytes()) for position in positions]
        return TaskExperience(
            features=dict(zip(BOX_FEATURE_NAMES, rows.T, strict=True)),
            keys=np.repeat(keys, positions.shape[1] - 1),
            legal=legal,
            best=((remaining >= 0) & is_progress & (is_exact | is_near)).reshape(legal.shape),
            worst=legal & (remaining == DEADLOCK).reshape(legal.shape),
            is_labeled=legal & (remaining != UNKNOWN).reshape(legal.shape),
            allowed=np.equal.outer(actions, range(successors.shape[1])).reshape(legal.shape),
            metadata={},
        )


def iter_hindsight_experience(
    learner: RMaxLearner, random: Random, step_limit: int
) -> Iterator[TaskExperience]:
    """Label a one-box level for other goal squares. The goal does not change its transitions."""
    if (goalless := learner.explore_without_goals(step_limit)) is None:
        return
    squares = np.unique(goalless.model.positions[: goalless.state_count, 1])
    squares = squares[~learner.board.goals[squares]].tolist()
    find_pushes = create_push_finder(goalless)
    for square in random.sample(squares, min(len(squares), MAX_HINDSIGHT_GOALS)):
        relabeled = goalless.relabel_goal(square)
        if (distances := relabeled.compute_distances())[relabeled.start] > 0:
            labeler = PushLabeler(relabeled, distances, find_pushes)
            labeler.sample_states(random, MAX_HINDSIGHT_STATES)
            experience = labeler.build_experience(is_exact=True)
            yield replace(experience, keys=experience.keys ^ square)  # not the real states' keys
