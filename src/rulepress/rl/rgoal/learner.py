"""An RGoal agent in a maze: its settings, its training, and its values as a Table."""

import math
from dataclasses import replace

import numpy as np

from rulepress._utils import limits, progress
from rulepress._utils.exceptions import InputError
from rulepress._utils.parameters import format_parameter, validate_integer, validate_number
from rulepress._utils.public import public_function
from rulepress._utils.types import Array
from rulepress.data.build import build_wide_table
from rulepress.data.columns import Column
from rulepress.data.table import Table
from rulepress.envs.maze import MOVES, Maze
from rulepress.rl.rgoal.kernels import AgentState, run_episodes

MAX_VALUES = 50_000_000  # cells times landmarks times actions
MAX_DEPTH = 10_000
MAX_THOUGHTS = 100_000
BATCH_SIZE = 1 << 20  # moves between progress updates, at which interrupts are handled


class RGoal:
    """Learns to go from any landmark to any other, with landmarks as subgoals.

    Parameters
    ----------
    maze : Maze, optional
        The published maze by default.
    alpha : float
        Learning rate, above 0 and at most 1.
    beta : float
        Inverse temperature of the softmax policy.
    initial : float
        Values start up to 0.01 below it, and at 0 in the subgoal.
    seed : int
        Seed of the initial values, the tasks and the policy.
    """

    @public_function
    def __init__(
        self,
        maze: Maze | None = None,
        *,
        alpha: float = 0.1,
        beta: float = 1.0,
        initial: float = -50.0,
        seed: int = 0,
    ) -> None:
        if validate_number("alpha", alpha, 0, 1) == 0:
            raise InputError(f"{format_parameter('alpha')} is 0, but must be above 0")
        validate_number("beta", beta, 0)
        validate_number("initial", initial)
        self.maze = maze = maze or Maze.parse()
        self.alpha, self.beta = float(alpha), float(beta)
        subgoals = len(maze.landmarks)
        shape = subgoals, len(maze.cells), len(MOVES) + subgoals
        limits.require_at_most(
            math.prod(shape), MAX_VALUES, "values (cells times landmarks times actions)"
        )
        random = np.random.default_rng(seed)
        self.q = random.uniform(initial - 0.01, initial, shape)  # [subgoal, state, action]
        self.q[np.arange(subgoals), maze.landmarks] = 0
        self._visits = np.zeros(shape[:2], np.int64)
        self._random = random.integers(2**64, size=1, dtype=np.uint64)
        self._is_landmark = np.isin(np.arange(shape[1]), maze.landmarks)
        self._has_called = False

    @public_function
    def train(
        self, steps: int, *, depth: int = 100, thoughts: int = 0, within: float = math.inf
    ) -> Array:
        """Continue training on tasks between random landmarks.

        Parameters
        ----------
        steps : int
            Number of physical moves.
        depth : int
            Maximum call depth; 0 is plain Sarsa.
        thoughts : int
            Number of simulated episodes before each real one.
        within : float
            Maximum Euclidean distance between start and goal.

        Returns
        -------
        numpy.ndarray
            The move count at the end of each episode.
        """
        validate_integer("steps", steps)
        validate_integer("depth", depth, 0, MAX_DEPTH)
        validate_integer("thoughts", thoughts, 0, MAX_THOUGHTS)
        maze, tasks = self.maze, np.ascontiguousarray(self.maze.get_landmark_pairs(within))
        if len(tasks) <= len(maze.landmarks):
            raise InputError(f"no two landmarks are within {within:g} of each other")
        agent = AgentState(
            maze.successors,
            maze.rewards,
            maze.landmarks,
            self._is_landmark,
            self.q,
            self._visits,
            np.empty(depth, np.int64),
            np.empty(self.q.shape[2]),
            self._random,
            self.alpha,
            self.beta,
        )
        self._has_called |= depth > 0 and steps > 0
        move_count, end_steps = 0, [np.empty(0, np.int64)]
        batch = np.empty(BATCH_SIZE // 16 // (1 + thoughts) + 1, np.int64)
        while move_count < steps:
            progress.set_status(f"Learning: {move_count:,} of {steps:,} moves")
            remaining = int(steps - move_count)
            episodes, moves = run_episodes(
                agent, tasks, int(thoughts), min(remaining, BATCH_SIZE), remaining, batch
            )
            end_steps.append(move_count + batch[:episodes])
            move_count += moves
        return np.concatenate(end_steps)

    def table(self) -> Table:
        """Values over (row, col, goal_row, goal_col). A call is missing where it is not allowed,
        and a state where nothing was learned is left out."""
        subgoals, states = np.nonzero(self._visits)
        if not len(states):
            raise InputError("nothing was learned yet; train for more steps")
        maze, q = self.maze, self.q[subgoals, states]
        q[~self._is_landmark[states], len(MOVES) :] = np.nan
        landmark_cells = maze.cells[maze.landmarks]
        calls = [f"call_{row}_{col}" for row, col in landmark_cells] if self._has_called else []
        actions = (*MOVES, *calls)
        features = np.hstack([maze.cells[states], landmark_cells[subgoals]]).T
        table = build_wide_table(
            list(map(Column, ("row", "col", "goal_row", "goal_col"), features, strict=False)),
            actions,
            list(map(Column, actions, q.T, strict=False)),
        )
        return replace(table, zeros_known=True, source="RGoal")
