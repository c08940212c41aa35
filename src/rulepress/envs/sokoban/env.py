"""Sokoban as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rulepress._utils.exceptions import InputError, quote_value
from rulepress._utils.parameters import validate_integer
from rulepress._utils.types import Array
from rulepress.envs.sokoban.board import (
    ACTIONS,
    apply_move,
    apply_position,
    build_board,
    count_unplaced_boxes,
    get_start_position,
    is_blocked,
)
from rulepress.envs.sokoban.features import FEATURE_NAMES, compute_features
from rulepress.envs.sokoban.levels import LevelSource, read_levels
from rulepress.envs.sokoban.pushes import BOX_FEATURE_NAMES, compute_box_features
from rulepress.envs.sokoban.rendering import render_rgb_array

DEFAULT_LEVEL = """
#########
#       #
#   #   #
#  $  . #
#  #    #
#  @    #
#       #
#########
"""
STEP_REWARD, SOLVED_REWARD = -1.0, 100.0


class SokobanEnv(gymnasium.Env[Array, int]):
    """One Sokoban level; `level` is its 1-based number in `levels`.

    An observation is the player's square, then the box squares, each `row * width + column`. The
    reward is -1 per step, and 100 for the terminal step that puts the last box on a goal.
    """

    metadata = {"render_modes": ["ansi", "rgb_array"], "render_fps": 8}  # noqa: RUF012
    action_names = ACTIONS
    feature_names = FEATURE_NAMES

    def __init__(
        self, levels: LevelSource = DEFAULT_LEVEL, level: int = 1, render_mode: str | None = None
    ) -> None:
        parsed_levels = read_levels(levels)
        validate_integer("level", level, 1, len(parsed_levels))
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise InputError(
                f"render_mode is {quote_value(render_mode)}, but must be ansi or rgb_array"
            )
        self.level, self.render_mode = parsed_levels[level - 1], render_mode
        self.board, self.position = build_board(self.level), get_start_position(self.level)
        self.action_space = spaces.Discrete(len(ACTIONS))  # type: ignore[assignment]
        self.observation_space = spaces.MultiDiscrete([len(self.board.walls)] * len(self.position))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = get_start_position(self.level)
        return self.position.astype(np.int64), self._build_info()

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if action not in range(len(ACTIONS)):
            raise InputError(f"the action is {quote_value(action)}, but must be 0, 1, 2 or 3")
        apply_move(self.board, self.position, int(action))
        solved = not count_unplaced_boxes(self.board, self.position)
        reward = SOLVED_REWARD if solved else STEP_REWARD
        return self.position.astype(np.int64), reward, solved, False, self._build_info()

    def features(self, observation: Array) -> dict[str, int]:
        row = compute_features(self.board, self._to_position(observation)[None])[0]
        return dict(zip(FEATURE_NAMES, row.tolist(), strict=True))

    def describe_boxes(self, observation: Array) -> list[dict[str, int]]:
        """Return the features of each box and its four pushes, which the Soar agent's rules test."""
        rows = compute_box_features(self.board, self._to_position(observation)[None])[0]
        return [dict(zip(BOX_FEATURE_NAMES, row, strict=True)) for row in rows.tolist()]

    def _to_position(self, observation: Array) -> Array:
        position = np.asarray(observation)
        if position.shape != self.position.shape or not (
            np.isin(position, np.flatnonzero(~self.board.walls)).all()
        ):
            raise InputError(f"{quote_value(observation)} is not a position on this level's floor")
        return position

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        text = str(apply_position(self.level, self.position))
        return text + "\n" if self.render_mode == "ansi" else render_rgb_array(text)

    def _build_info(self) -> dict[str, Any]:
        is_legal = [
            not is_blocked(self.board, self.position, action) for action in range(len(ACTIONS))
        ]
        return {"action_mask": np.array(is_legal, np.int8)}
