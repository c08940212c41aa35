"""Array representation of a level, and the compiled step. A square is `row * width + column`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulepress._utils.jit import compile_kernel
from rulepress._utils.types import Array
from rulepress.envs.sokoban.levels import Level

ACTIONS = ("up", "down", "left", "right")
ACTION_LETTERS = "udlr"


class Board(NamedTuple):
    """The static part of a level. Walls enclose the floor, so no step indexes out of bounds."""

    walls: Array
    goals: Array
    offsets: Array  # [action]: square offset
    width: int


def build_board(level: Level) -> Board:
    width = level.width
    walls, goals = (
        np.ones((level.height, width), np.bool_),
        np.zeros((level.height, width), np.bool_),
    )
    walls[tuple(zip(*level.floor, strict=True))] = False
    for goal in level.goals:
        goals[goal] = True
    return Board(walls.ravel(), goals.ravel(), np.array([-width, width, -1, 1]), width)


def get_start_position(level: Level) -> Array:
    """Return the initial position: the player's square, then the box squares in ascending order."""
    width = level.width
    cells = [level.player, *sorted(level.boxes)]
    return np.array([row * width + column for row, column in cells], np.int16)


def apply_position(level: Level, position: Array) -> Level:
    width = level.width
    player, *boxes = (divmod(square, width) for square in position.tolist())
    return replace(level, player=player, boxes=frozenset(boxes))


@compile_kernel
def find_box(position: Array, square: int) -> int:
    """Return the index in `position` of the box on `square`, or 0 if there is none."""
    for index in range(1, len(position)):
        if position[index] == square:
            return index
    return 0


@compile_kernel
def is_blocked(board: Board, position: Array, action: int) -> bool:
    next_square = position[0] + board.offsets[action]
    if board.walls[next_square] or not find_box(position, next_square):
        return board.walls[next_square]
    box_target = next_square + board.offsets[action]
    return board.walls[box_target] or find_box(position, box_target) > 0


@compile_kernel
def apply_move(board: Board, position: Array, action: int) -> None:
    """Update `position` in place. A blocked move leaves it unchanged."""
    if is_blocked(board, position, action):
        return
    next_square = position[0] + board.offsets[action]
    position[0], index = next_square, find_box(position, next_square)
    if index:
        box_target = next_square + board.offsets[action]
        while index > 1 and position[index - 1] > box_target:
            position[index], index = position[index - 1], index - 1
        while index + 1 < len(position) and position[index + 1] < box_target:
            position[index], index = position[index + 1], index + 1
        position[index] = box_target


@compile_kernel
def count_unplaced_boxes(board: Board, position: Array) -> int:
    """Count the boxes that are not on a goal."""
    count = 0
    for index in range(1, len(position)):
        count += not board.goals[position[index]]
    return count
