"""A Sokoban level as a task for the agent."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rulepress._utils.exceptions import InputError, quote_value, suggest_name
from rulepress._utils.parameters import validate_integer
from rulepress._utils.public import public_function
from rulepress._utils.types import Array
from rulepress.data.features import Feature
from rulepress.data.table import Table
from rulepress.envs import sokoban
from rulepress.envs.sokoban.board import ACTION_LETTERS, ACTIONS
from rulepress.envs.sokoban.features import FEATURE_NAMES, compute_features
from rulepress.envs.sokoban.levels import Level, read_levels
from rulepress.expressions.nodes import Constant
from rulepress.soar.experience import TaskExperience, concatenate_states, hash_state
from rulepress.soar.policy import PreferencePolicy
from rulepress.soar.report import MAX_STEPS
from rulepress.soar.rmax import RMaxLearner
from rulepress.soar.rmax_kernels import BLOCKED, DEADLOCK, SOLVED, UNKNOWN
from rulepress.soar.task import Domain, LearningResult, Task

KNOWLEDGE = Path(sokoban.__file__).with_name("sokoban.knowledge")
SOKOBAN = Domain(
    "sokoban",
    tuple(Feature(name, "int") for name in FEATURE_NAMES),
    ACTIONS,
    legality="stopped[action] == 0",
    knowledge=KNOWLEDGE,
    mines_raw_features=False,  # coordinates do not transfer between boards
)
MAX_SAMPLED_STATES = 4000
MAX_LABELED_DISTANCE = 32  # a first solution is suboptimal, so only its last steps are labeled best


class SokobanTask(Task):
    """The operators are moves, as in stores from release 0.1.0 and in rules about moves."""

    feature_names = FEATURE_NAMES

    def __init__(self, level: Level, seed: int) -> None:
        self.name, self.experience_key, self.seed = level.name, str(level), seed
        self.learner = RMaxLearner(level, seed, self.feature_names)
        self.trajectory: list[int] = []

    @property
    def steps(self) -> int:
        return self.learner.steps

    def reset(self, experience: TaskExperience | None) -> None:
        self.trajectory = []
        self._enter_state(self.learner.start)

    def observe(self) -> tuple[int, list[dict[str, Constant]]]:
        position = self.learner.model.positions[self.trajectory[-1]]
        row = compute_features(self.learner.board, position[None])[0]
        return hash_state(position.tobytes()), [dict(zip(FEATURE_NAMES, row.tolist(), strict=True))]

    def step(self, action: int) -> None:
        self._enter_state(self.learner.step(self.trajectory[-1], action))

    def _enter_state(self, state: int) -> None:
        self.trajectory.append(state)
        self.ending = "solved" if self.learner.model.statuses[state] == SOLVED else None

    def format_moves(self, actions: Sequence[int]) -> str:
        return "".join(ACTION_LETTERS[action] for action in actions)

    def _explore_level(
        self, policy: PreferencePolicy, *, exhaustive: bool
    ) -> tuple[Array, bool] | str:
        """Return the states' distances and whether all are known, or else a final ending."""
        learner, current_state = self.learner, self.trajectory[-1]
        is_exact = exhaustive and learner.explore_all(
            current_state, (self.steps + self.step_limit) // 2
        )
        distances = learner.compute_distances()
        if distances[learner.start] == UNKNOWN:
            learner.find_solution(current_state, self.step_limit, policy)
            distances = learner.compute_distances()
        if distances[learner.start] < 0:
            limit = "memory limit" if learner.is_full else "step limit"
            return "unsolvable" if distances[learner.start] == DEADLOCK else limit
        return distances, is_exact

    def learn(self, policy: PreferencePolicy, *, exhaustive: bool) -> LearningResult | str:
        if isinstance(result := self._explore_level(policy, exhaustive=exhaustive), str):
            return result
        (distances, is_exact), current_state = result, self.trajectory[-1]
        trajectory_distances = distances[self.trajectory]
        error_steps = np.flatnonzero(
            (trajectory_distances[:-1] > 0)
            & (trajectory_distances[1:] != trajectory_distances[:-1] - 1)
        )
        experience = self._build_experience(distances, is_exact=is_exact, is_exhaustive=exhaustive)
        return LearningResult(
            experience,
            int(error_steps[-1]) if len(error_steps) else None,
            distances[current_state] < 0,
        )

    def _build_experience(
        self, distances: Array, *, is_exact: bool, is_exhaustive: bool
    ) -> TaskExperience:
        model, solvable = self.learner.model, np.flatnonzero(distances > 0)
        path: dict[int, int] = {}
        for state in (self.learner.start, self.trajectory[-1]):
            while distances[state] > 0 and state not in path:
                successor_distances = _get_successor_distances(model.successors[state], distances)
                path[state] = int(np.argmax(successor_distances == distances[state] - 1))
                state = int(model.successors[state, path[state]])
        sampled = np.setdiff1d(solvable, list(path)) if is_exact else solvable[:0]
        sampled = np.random.default_rng(self.seed).permutation(sampled)[:MAX_SAMPLED_STATES]
        rows = np.concatenate([list(path), sampled])
        successors, positions = model.successors[rows], model.positions[rows]
        successor_distances, legal = (
            _get_successor_distances(successors, distances),
            successors != BLOCKED,
        )
        best = allowed = successor_distances == distances[rows, None] - 1
        if (
            len(rows) < len(solvable) or not is_exact
        ):  # another optimal move could leave the stored states
            allowed = np.zeros_like(best)
            allowed[np.arange(len(path)), list(path.values())] = True
        return TaskExperience(
            dict(
                zip(FEATURE_NAMES, compute_features(self.learner.board, positions).T, strict=True)
            ),
            np.array([hash_state(position.tobytes()) for position in positions]),
            legal,
            best & (is_exact | (distances[rows, None] <= MAX_LABELED_DISTANCE)),
            successor_distances == DEADLOCK,
            successor_distances != UNKNOWN,
            allowed,
            {"studied": is_exhaustive},
        )


def _get_successor_distances(successors: Array, distances: Array) -> Array:
    return np.where(successors >= 0, distances[successors.clip(0)], UNKNOWN)


@public_function
def q_table(
    level: Level,
    features: Sequence[str] = FEATURE_NAMES,
    *,
    max_steps: int = MAX_STEPS,
    seed: int = 0,
) -> Table:
    """Learn the exact Q-values of every reachable unsolved state of a level.

    A value is minus the number of steps to a solution. A move into a deadlock has minus the number
    of states, and a blocked move costs one step.

    Parameters
    ----------
    level : Level
        The level. Its initial state is the table's first row.
    features : sequence of str, default: all features
        The state columns of the table.
    max_steps : int, default 5,000,000
        Environment steps allowed for exploration. InputError is raised if they do not suffice.
    seed : int, default 0
        Seed of the exploration order, which determines the row order.

    Returns
    -------
    Table

    Examples
    --------
    >>> float(q_table(read_levels("5#|#@$.#|5#")[0]).q.max())
    -1.0
    """
    validate_integer("max_steps", max_steps, 1)
    validate_integer("seed", seed)
    (level,) = read_levels(level)
    if unknown := [name for name in features if name not in FEATURE_NAMES]:
        raise InputError(
            f"unknown feature {quote_value(unknown[0])}; {suggest_name(unknown[0], FEATURE_NAMES)}"
        )
    learner = RMaxLearner(level, seed)
    if not learner.explore_all(learner.start, max_steps):
        raise InputError(f"{level.name} has too many states to learn in {max_steps:,} steps")
    distances = learner.compute_distances()
    rows = np.flatnonzero(distances)
    if not len(rows):
        raise InputError(f"{level.name} is solved from the start, so there is nothing to learn")
    successors = learner.model.successors[rows]
    successor_distances = distances[np.where(successors == BLOCKED, rows[:, None], successors)]
    q = np.where(successor_distances == DEADLOCK, -len(distances), -1.0 - successor_distances)
    columns = compute_features(learner.board, learner.model.positions[rows]).T
    states = concatenate_states([{name: columns[FEATURE_NAMES.index(name)] for name in features}])
    return Table(states, ACTIONS, q=q, zeros_known=True, source=level.name, layout="Q-table")
