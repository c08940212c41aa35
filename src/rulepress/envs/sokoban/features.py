"""Compiled geometric features of the board and of each move. No push is simulated.

A move is described by its target push (its *aim* in the shipped knowledge): the push that it
makes, or else the best-ranked push whose shortest path starts with it. The ranking uses path
lengths only.
"""

from typing import NamedTuple

import numpy as np

from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array
from rulepress.envs.sokoban.board import ACTIONS, Board, is_blocked

BOARD_FEATURES = (
    "x", "y", "box_x", "box_y", "goal_x", "goal_y", "width", "height", "boxes_left",
    "top_gain", "top_room", "top_walk",
)  # fmt: skip
MOVE_FEATURES = (
    "stopped", "push", "rank", "walk", "gain", "room", "on_goal", "off_goal", "goal_ahead",
    "front", "side_walls", "side_boxes", "edge", "ledge", "row_goals", "block",
)  # fmt: skip
FEATURE_NAMES = (
    *BOARD_FEATURES,
    *(f"{name}_{index}" for name in MOVE_FEATURES for index in range(len(ACTIONS))),
)

_X, _BOX, _GOAL, _WIDTH, _LEFT, _TOP = 0, 2, 4, 6, 8, 9
_MOVE_OFFSET = len(BOARD_FEATURES)
(
    _STOPPED, _PUSH, _RANK, _WALK, _GAIN, _ROOM, _ON_GOAL, _OFF_GOAL, _GOAL_AHEAD,
    _FRONT, _SIDE_WALLS, _SIDE_BOXES, _EDGE, _LEDGE, _ROW_GOALS, _BLOCK,
) = range(_MOVE_OFFSET, len(FEATURE_NAMES), len(ACTIONS))  # fmt: skip
UNREACHABLE = 1 << 15


class Workspace(NamedTuple):
    boxes: Array  # [square]
    player_distances: Array  # [square]: shortest path length from the player, avoiding boxes
    first_moves: Array  # [square]: bit mask of the moves that start a shortest path to it
    goal_distances: Array  # [square]: path length to the nearest free goal, ignoring boxes
    queue: Array
    target_pushes: Array  # [move]: ranking key, box square, push direction


def allocate_workspace(board: Board) -> Workspace:
    player_distances, first_moves, goal_distances, queue = np.zeros((4, len(board.walls)), np.int64)
    boxes = np.zeros(len(board.walls), np.bool_)
    return Workspace(
        boxes, player_distances, first_moves, goal_distances, queue, np.zeros((4, 3), np.int64)
    )


def compute_features(board: Board, positions: Array) -> Array:
    """Return a [position, feature] array, with columns in the order of FEATURE_NAMES."""
    rows = np.zeros((len(positions), len(FEATURE_NAMES)), np.int16)
    _fill_rows(board, np.ascontiguousarray(positions, np.int16), allocate_workspace(board), rows)
    return rows


@compile_kernel
def _fill_rows(board: Board, positions: Array, workspace: Workspace, rows: Array) -> None:
    for index in range(len(positions)):
        fill_features(board, positions[index], workspace, rows[index])


@compile_subroutine
def fill_features(board: Board, position: Array, workspace: Workspace, row: Array) -> None:
    for index in range(len(row)):
        row[index] = 0
    for square in range(len(board.walls)):
        workspace.boxes[square], workspace.first_moves[square] = False, 0
        workspace.player_distances[square] = workspace.goal_distances[square] = UNREACHABLE
    for index in range(1, len(position)):
        workspace.boxes[position[index]] = True
    _fill_board_features(board, position, workspace, row)
    compute_player_distances(board, int64(position[0]), workspace)
    compute_goal_distances(board, workspace)
    _select_target_pushes(board, position, workspace)
    for move in range(4):
        row[_STOPPED + move] = is_blocked(board, position, move)
        key, box, direction = (
            workspace.target_pushes[move, 0],
            workspace.target_pushes[move, 1],
            workspace.target_pushes[move, 2],
        )
        if box:
            row[_RANK + move] = _compute_rank(workspace.target_pushes, key)
            fill_push_geometry(board, workspace, box, direction, row, move)
            if row[_RANK + move] == 1:
                row[_TOP], row[_TOP + 1] = row[_GAIN + move], row[_ROOM + move]
                row[_TOP + 2] = row[_WALK + move]


@compile_subroutine
def _fill_board_features(board: Board, position: Array, workspace: Workspace, row: Array) -> None:
    """Report the first unplaced box and the first free goal in row-major order."""
    width, box, goal = board.width, int64(position[1]), int64(position[1])
    for square in range(len(board.walls) - 1, -1, -1):
        if workspace.boxes[square] and not board.goals[square]:
            box = square
            row[_LEFT] += 1
        elif board.goals[square] and not workspace.boxes[square]:
            goal = square
    row[_X], row[_X + 1] = position[0] % width, position[0] // width
    row[_BOX], row[_BOX + 1] = box % width, box // width
    row[_GOAL], row[_GOAL + 1] = goal % width, goal // width
    row[_WIDTH], row[_WIDTH + 1] = width, len(board.walls) // width


@compile_subroutine
def compute_player_distances(board: Board, player: int, workspace: Workspace) -> None:
    player_distances, first_moves, queue = (
        workspace.player_distances,
        workspace.first_moves,
        workspace.queue,
    )
    player_distances[player], queue[0] = 0, player
    head, tail = 0, 1
    while head < tail:
        square, head = queue[head], head + 1
        for move in range(4):
            neighbor = square + board.offsets[move]
            if board.walls[neighbor] or workspace.boxes[neighbor]:
                continue
            if player_distances[neighbor] == UNREACHABLE:
                player_distances[neighbor], queue[tail], tail = (
                    player_distances[square] + 1,
                    neighbor,
                    tail + 1,
                )
            if player_distances[neighbor] == player_distances[square] + 1:
                first_moves[neighbor] |= 1 << move if square == player else first_moves[square]


@compile_subroutine
def compute_goal_distances(board: Board, workspace: Workspace) -> None:
    goal_distances, queue, count = workspace.goal_distances, workspace.queue, int64(0)
    for square in range(len(board.walls)):
        if board.goals[square] and not workspace.boxes[square]:
            goal_distances[square], queue[count], count = 0, square, count + 1
    propagate_distances(board, goal_distances, queue, count)


@compile_subroutine
def propagate_distances(board: Board, distances: Array, queue: Array, source_count: int) -> int:
    """Search breadth first from the squares in `queue`, through boxes. Return the queue's length."""
    head, tail = 0, source_count
    while head < tail:
        square, head = queue[head], head + 1
        for offset in board.offsets:
            if not board.walls[square + offset] and distances[square + offset] == UNREACHABLE:
                distances[square + offset] = distances[square] + 1
                queue[tail], tail = square + offset, tail + 1
    return tail


@compile_subroutine
def _select_target_pushes(board: Board, position: Array, workspace: Workspace) -> None:
    target_pushes = workspace.target_pushes
    for move in range(4):
        target_pushes[move, 1] = 0
    for index in range(1, len(position)):
        box = int64(position[index])
        for direction in range(4):
            push_square, target = box - board.offsets[direction], box + board.offsets[direction]
            if (
                workspace.player_distances[push_square] == UNREACHABLE
                or board.walls[target]
                or workspace.boxes[target]
            ):
                continue
            key = 1 - _compute_gain(board, workspace, box, target)
            key = key * 2 * UNREACHABLE + workspace.goal_distances[target]
            key = key * 2 + (not _has_room(board, workspace, target))
            key = key * UNREACHABLE + workspace.player_distances[push_square]
            starts = (
                workspace.first_moves[push_square]
                if workspace.player_distances[push_square]
                else 1 << direction
            )
            for move in range(4):
                if starts >> move & 1 and (
                    not target_pushes[move, 1] or key < target_pushes[move, 0]
                ):
                    target_pushes[move, 0], target_pushes[move, 1], target_pushes[move, 2] = (
                        key,
                        box,
                        direction,
                    )


@compile_subroutine
def _compute_rank(target_pushes: Array, key: int) -> int:
    """Return the dense rank of `key`, starting at 1."""
    rank = 1
    for move in range(4):
        is_distinct_lower = target_pushes[move, 1] > 0 and target_pushes[move, 0] < key
        for earlier in range(move):
            is_distinct_lower = is_distinct_lower and not (
                target_pushes[earlier, 1] and target_pushes[earlier, 0] == target_pushes[move, 0]
            )
        rank += is_distinct_lower
    return rank


@compile_subroutine
def _compute_gain(board: Board, workspace: Workspace, box: int, target: int) -> int:
    return (
        -1 if board.goals[box] else workspace.goal_distances[box] - workspace.goal_distances[target]
    )


@compile_subroutine
def _has_room(board: Board, workspace: Workspace, square: int) -> bool:
    """Return whether `square` is a goal, or has floor opposite a neighbor closer to a goal."""
    for offset in board.offsets:
        if (
            workspace.goal_distances[square + offset] < workspace.goal_distances[square]
            and not board.walls[square - offset]
        ):
            return True
    return board.goals[square]


@compile_subroutine
def fill_push_geometry(
    board: Board, workspace: Workspace, box: int, direction: int, row: Array, move: int
) -> None:
    walls, boxes, goals = board.walls, workspace.boxes, board.goals
    forward, lateral = board.offsets[direction], board.width if direction >= 2 else 1
    target = box + forward
    row[_WALK + move] = workspace.player_distances[box - forward]
    row[_PUSH + move] = workspace.player_distances[box - forward] == 0
    row[_GAIN + move] = _compute_gain(board, workspace, box, target)
    row[_ROOM + move] = _has_room(board, workspace, target)
    row[_ON_GOAL + move], row[_OFF_GOAL + move] = goals[target], goals[box]
    row[_FRONT + move] = walls[target + forward] + 2 * boxes[target + forward]

    square = target
    while not walls[square] and not boxes[square] and not goals[square]:
        square += forward
    row[_GOAL_AHEAD + move] = goals[square] and not boxes[square]

    is_continuous_wall, free_goals = walls[target + forward], int64(goals[target])
    for side in (-lateral, lateral):
        row[_SIDE_WALLS + move] += walls[target + side]
        row[_SIDE_BOXES + move] += boxes[target + side]
        is_occupied = True
        for square in (target + side, target + forward, target + forward + side):
            is_occupied = is_occupied and (walls[square] or boxes[square])
        row[_BLOCK + move] |= is_occupied
        square = target + side
        while not walls[square]:
            is_continuous_wall = is_continuous_wall and walls[square + forward]
            free_goals += goals[square] and not boxes[square]
            square += side
    front_coordinate = (
        (target + forward) // board.width if direction < 2 else (target + forward) % board.width
    )
    edge = (
        front_coordinate == 0
        or front_coordinate == (len(walls) // board.width if direction < 2 else board.width) - 1
    )
    row[_EDGE + move], row[_LEDGE + move] = edge, is_continuous_wall and not edge
    row[_ROW_GOALS + move] = free_goals
