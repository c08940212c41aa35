"""Compiled geometry of each box and its four pushes.

A push is described by itself: by the squares around its target, and by walking distances before
and after it. No feature compares pushes, and none searches sequences of pushes.
"""

from typing import NamedTuple

import numpy as np

from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array
from rulepress.envs.sokoban.board import ACTIONS, Board
from rulepress.envs.sokoban.features import (
    FEATURE_NAMES,
    UNREACHABLE,
    Workspace,
    allocate_workspace,
    compute_goal_distances,
    compute_player_distances,
    fill_push_geometry,
    propagate_distances,
)

BOX_FEATURES = ("x", "y", "box_x", "box_y", "width", "height", "boxes_left")
# A move has these too, and they mean the same.
_SHARED_FEATURES = (
    "push", "walk", "gain", "room", "on_goal", "off_goal", "goal_ahead", "front", "side_walls",
    "side_boxes", "edge", "ledge", "row_goals", "block",
)  # fmt: skip
PUSH_FEATURES = (
    "pushable", "distance", "turn_ahead", "open_sides", "follow", "reversible", "area_gain",
    "hidden_goals", "hidden_boxes", "sealed_goals", "stuck_boxes", "cover_gain", "match_gain",
    *_SHARED_FEATURES,
)  # fmt: skip
BOX_FEATURE_NAMES = (
    *BOX_FEATURES,
    *(f"{name}_{index}" for name in PUSH_FEATURES for index in range(len(ACTIONS))),
)
(
    PUSHABLE, _DISTANCE, _TURN_AHEAD, _OPEN_SIDES, _FOLLOW, _REVERSIBLE, _AREA_GAIN, _HIDDEN_GOALS,
    _HIDDEN_BOXES, _SEALED_GOALS, _STUCK_BOXES, _COVER_GAIN, _MATCH_GAIN, _SHARED, WALK,
) = range(len(BOX_FEATURES), len(BOX_FEATURES) + 15 * len(ACTIONS), len(ACTIONS))  # fmt: skip
_SHARED_COLUMNS = tuple(FEATURE_NAMES.index(f"{name}_0") for name in _SHARED_FEATURES)
ALL_DIRECTIONS = 0b1111
MAX_MATCHED_BOXES = 10  # with more, match_gain is 0


class PushWorkspace(NamedTuple):
    current: Workspace
    successor: Workspace  # shares `boxes`; its `goal_distances` hold distances to the nearest box
    move_row: Array
    goal_tables: Array  # [goal, square]: walking distances
    subset_costs: Array  # [set of goals]: the least cost of assigning the first boxes to them


def allocate_push_workspace(board: Board) -> PushWorkspace:
    current = allocate_workspace(board)
    successor = allocate_workspace(board)._replace(boxes=current.boxes)
    goals = np.flatnonzero(board.goals)
    tables = np.full(
        (len(goals) * (len(goals) <= MAX_MATCHED_BOXES), len(board.walls)), UNREACHABLE
    )
    _fill_goal_tables(board, goals, current, tables)
    move_row = np.zeros(len(FEATURE_NAMES), np.int16)
    return PushWorkspace(current, successor, move_row, tables, np.zeros(1 << len(tables), np.int64))


def compute_box_features(
    board: Board, positions: Array, workspace: PushWorkspace | None = None
) -> Array:
    """Return a [position, box, feature] array, in the order of BOX_FEATURE_NAMES."""
    positions = np.ascontiguousarray(positions, np.int16)
    rows = np.zeros((len(positions), positions.shape[1] - 1, len(BOX_FEATURE_NAMES)), np.int16)
    _fill_rows(board, positions, workspace or allocate_push_workspace(board), rows)
    return rows


def find_walk(board: Board, position: Array, target: int) -> list[int]:
    """Return the moves of a shortest walk to `target`, which must be reachable without a push."""
    boxes, offsets, queue = set(position[1:].tolist()), board.offsets.tolist(), [target]
    next_moves = {target: -1}
    for square in queue:
        for move, offset in enumerate(offsets):
            previous = square - offset
            if not (previous in next_moves or previous in boxes or board.walls[previous]):
                next_moves[previous] = move
                queue.append(previous)
    square, moves = int(position[0]), []
    while square != target:
        moves.append(next_moves[square])
        square += offsets[moves[-1]]
    return moves


@compile_kernel
def _fill_goal_tables(board: Board, goals: Array, workspace: Workspace, tables: Array) -> None:
    for index in range(len(tables)):
        for square in range(len(board.walls)):
            workspace.player_distances[square] = UNREACHABLE
        compute_player_distances(board, goals[index], workspace)
        for square in range(len(board.walls)):
            tables[index, square] = workspace.player_distances[square]


@compile_subroutine
def _compute_matching_cost(position: Array, workspace: PushWorkspace, box: int, target: int) -> int:
    """Return the least total distance from boxes to distinct goals, with `box` on `target`."""
    costs, tables = workspace.subset_costs, workspace.goal_tables
    for subset in range(1, len(costs)):
        costs[subset], box_index = UNREACHABLE * MAX_MATCHED_BOXES, 0
        for goal in range(len(tables)):
            box_index += subset >> goal & 1
        square = target if position[box_index] == box else int64(position[box_index])
        for goal in range(len(tables)):
            if subset >> goal & 1:
                costs[subset] = min(costs[subset], costs[subset ^ 1 << goal] + tables[goal, square])
    return int64(costs[-1])


@compile_kernel
def _fill_rows(board: Board, positions: Array, workspace: PushWorkspace, rows: Array) -> None:
    for index in range(len(positions)):
        for box in range(1, positions.shape[1]):
            row, directions = rows[index, box - 1], int64(ALL_DIRECTIONS)
            fill_box_features(board, positions[index], workspace, box, directions, row)


@compile_subroutine
def fill_box_features(
    board: Board,
    position: Array,
    workspace: PushWorkspace,
    box_index: int,
    directions: int,
    row: Array,
) -> None:
    """Describe the box `position[box_index]`, and its pushes in the bit mask `directions`."""
    current, box, width = workspace.current, int64(position[box_index]), board.width
    for index in range(len(row)):
        row[index] = 0
    for square in range(len(board.walls)):
        current.boxes[square] = False
        current.player_distances[square] = current.goal_distances[square] = UNREACHABLE
    for index in range(1, len(position)):
        current.boxes[position[index]] = True
        row[6] += not board.goals[position[index]]
    row[0], row[1] = position[0] % width, position[0] // width
    row[2], row[3], row[4], row[5] = box % width, box // width, width, len(board.walls) // width
    compute_player_distances(board, int64(position[0]), current)
    compute_goal_distances(board, current)
    matching_cost = _compute_matching_cost(position, workspace, box, box)
    for direction in range(4):
        offset = board.offsets[direction]
        if directions >> direction & 1 and _can_push(board, current, box, offset):
            for column in _SHARED_COLUMNS:
                workspace.move_row[column + direction] = 0
            fill_push_geometry(board, current, box, direction, workspace.move_row, direction)
            for index in range(len(_SHARED_COLUMNS)):
                value = workspace.move_row[_SHARED_COLUMNS[index] + direction]
                row[_SHARED + 4 * index + direction] = value
            _fill_push_effects(board, workspace, box, direction, row)
            new_cost = _compute_matching_cost(position, workspace, box, box + offset)
            row[_MATCH_GAIN + direction] = matching_cost - new_cost


@compile_subroutine
def _can_push(board: Board, workspace: Workspace, box: int, offset: int) -> bool:
    is_blocked = board.walls[box + offset] or workspace.boxes[box + offset]
    return not is_blocked and workspace.player_distances[box - offset] != UNREACHABLE


@compile_subroutine
def _fill_push_effects(
    board: Board, workspace: PushWorkspace, box: int, direction: int, row: Array
) -> None:
    current, successor, forward = workspace.current, workspace.successor, board.offsets[direction]
    target, goal_distances = box + forward, workspace.current.goal_distances
    row[PUSHABLE + direction], row[_DISTANCE + direction] = 1, min(goal_distances[target], 999)
    _add_board_totals(board, current, successor, row, direction, int64(-1))
    current.boxes[box], current.boxes[target] = False, True
    for square in range(len(board.walls)):
        successor.player_distances[square] = UNREACHABLE
    compute_player_distances(board, box, successor)
    _add_board_totals(board, successor, successor, row, direction, int64(1))
    for offset in board.offsets:
        if _can_push(board, successor, target, offset):
            row[_OPEN_SIDES + direction] += 1
            row[_FOLLOW + direction] |= goal_distances[target + offset] < goal_distances[target]
            row[_REVERSIBLE + direction] |= offset == -forward
    lateral, square = board.width if direction >= 2 else 1, target
    while not board.walls[square] and (square == target or not current.boxes[square]):
        for side in (-lateral, lateral):
            other = square + side
            while not (board.walls[other] or current.boxes[other] or board.goals[other]):
                other += side
            is_free_goal = board.goals[other] and not current.boxes[other]
            has_floor = not (board.walls[square - side] or current.boxes[square - side])
            row[_TURN_AHEAD + direction] |= is_free_goal and has_floor
        square += forward
    current.boxes[box], current.boxes[target] = True, False


@compile_subroutine
def _add_board_totals(
    board: Board, state: Workspace, scratch: Workspace, row: Array, direction: int, sign: int
) -> None:
    """Add `sign` times the totals of the board, so that the row gets their change."""
    boxes, goals, walls = state.boxes, board.goals, board.walls
    box_distances, queue = scratch.goal_distances, scratch.queue
    box_count = int64(0)
    for square in range(len(walls)):
        box_distances[square] = 0 if boxes[square] else UNREACHABLE
        is_reachable = state.player_distances[square] != UNREACHABLE
        row[_AREA_GAIN + direction] += sign * is_reachable
        if boxes[square]:
            queue[box_count], box_count = square, box_count + 1
        if boxes[square] != goals[square]:
            is_touched = has_approach = has_axis = False
            for offset in board.offsets:
                neighbor, second_neighbor = square + offset, square + 2 * offset
                is_touched |= state.player_distances[neighbor] != UNREACHABLE
                if not (walls[neighbor] or (boxes[neighbor] and goals[neighbor])):
                    has_approach |= not (
                        walls[second_neighbor]
                        or (boxes[second_neighbor] and goals[second_neighbor])
                    )
                    has_axis |= not (
                        boxes[neighbor] or walls[square - offset] or boxes[square - offset]
                    )
            if boxes[square]:
                row[_HIDDEN_BOXES + direction] += sign * (not is_touched)
                row[_STUCK_BOXES + direction] += sign * (not has_axis)
            else:
                row[_HIDDEN_GOALS + direction] += sign * (not is_reachable)
                row[_SEALED_GOALS + direction] += sign * (not has_approach)
    for index in range(propagate_distances(board, box_distances, queue, box_count)):
        row[_COVER_GAIN + direction] -= sign * box_distances[queue[index]] * goals[queue[index]]
