"""Compiled R-max (Brafman and Tennenholtz, 2002) for Sokoban, whose transitions are
deterministic.

The learner moves to the nearest state with an untried action and executes it. A new episode
starts when no such state is near or the level is solved. Every move on the way counts as a step.
"""

from typing import NamedTuple

from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array
from rulepress.envs.sokoban.board import (
    Board,
    apply_move,
    count_unplaced_boxes,
    find_box,
    is_blocked,
)
from rulepress.envs.sokoban.features import fill_features
from rulepress.envs.sokoban.pushes import PushWorkspace, fill_box_features

UNTRIED, BLOCKED, DEFERRED = -1, -2, -3  # sentinels for a successor
OPEN, CLOSED, SOLVED = range(3)  # no untried action is reachable from a CLOSED state
UNKNOWN, DEADLOCK = -1, -2  # sentinels for a distance
# Indices into Model.counters.
(
    STATE_COUNT,
    STEP_COUNT,
    CURRENT_STATE,
    RANDOM_STATE,
    SEARCH_COUNT,
    ACTION,
    SLOT,
    FRONTIER_HEAD,
    FRONTIER_TAIL,
) = range(9)
# Return codes of run_exploration.
FOUND, EXHAUSTED, PAUSED, FULL, CACHE_MISS = range(5)
UNCLASSIFIED, PERMITTED, AVOIDED = range(3)
MAX_LOCAL_SEARCH = 64  # states expanded before a new episode starts
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


class Model(NamedTuple):
    positions: Array  # [state]
    successors: Array  # [state, action]
    statuses: Array  # [state]
    search_ids: Array  # [state]: the last search that visited it
    queue: Array
    frontier: Array  # breadth-first queue from the episodes' start state
    depths: Array  # [state]: breadth-first depth plus 1, or 0 if not yet queued
    slots: Array  # a hash table of state + 1, twice as long as the other arrays
    counters: Array
    position: Array  # temporary buffer


class PushCache(NamedTuple):
    """Caches whether a `worst` rule matches a push, keyed by a hash of the tested features."""

    tested_features: Array  # [action, feature]
    directions: Array  # [action]: a bit mask of the directions that those features describe
    keys: Array  # a hash table; empty where there are no rules
    classes: Array
    row: Array  # features of the state that missed the cache
    describes_box: bool  # whether the row has the features of the pushed box, or of the moves


@compile_subroutine
def _mix_hash(key: int, value: int) -> int:
    key = (key ^ value) * _HASH_MULTIPLIER
    return key ^ (key >> 29)


@compile_subroutine
def _find_slot(model: Model, position: Array) -> int:
    key, mask = int64(0), len(model.slots) - 1
    for square in position:
        key = _mix_hash(key, int64(square))
    while model.slots[key & mask]:
        is_equal = True
        for index in range(len(position)):
            is_equal = (
                is_equal and position[index] == model.positions[model.slots[key & mask] - 1, index]
            )
        if is_equal:
            break
        key += 1
    return key & mask


@compile_kernel
def rebuild_hash_table(model: Model) -> None:
    for state in range(model.counters[STATE_COUNT]):
        model.slots[_find_slot(model, model.positions[state])] = state + 1


@compile_kernel
def find_state(model: Model, position: Array) -> int:
    return int64(model.slots[_find_slot(model, position)] - 1)


@compile_kernel
def intern_state(board: Board, model: Model, position: Array) -> int:
    """Return the state index of `position`, adding the state if it is new."""
    slot = _find_slot(model, position)
    if not model.slots[slot]:
        state, solved = model.counters[STATE_COUNT], count_unplaced_boxes(board, position) == 0
        model.slots[slot] = model.counters[STATE_COUNT] = state + 1
        model.statuses[state] = SOLVED if solved else OPEN
        for index in range(len(position)):
            model.positions[state, index] = position[index]
        for action in range(4):
            is_unavailable = solved or is_blocked(board, position, int64(action))
            model.successors[state, action] = BLOCKED if is_unavailable else UNTRIED
    return int64(model.slots[slot] - 1)


@compile_kernel
def take_step(board: Board, model: Model, state: int, action: int) -> int:
    """Execute one environment step and record the transition."""
    for index in range(len(model.position)):
        model.position[index] = model.positions[state, index]
    apply_move(board, model.position, action)
    model.counters[STEP_COUNT] += 1
    successor = intern_state(board, model, model.position)
    model.successors[state, action] = successor
    return successor


@compile_subroutine
def _find_untried_action(model: Model, state: int, first: int) -> int:
    for offset in range(4):
        if model.successors[state, (first + offset) & 3] == UNTRIED:
            return (first + offset) & 3
    return -1


@compile_subroutine
def _search_locally(model: Model, start: int) -> tuple[int, int]:
    """Return the nearest state with an untried action and its distance, or (-1, 0).

    If the search is exhaustive and finds none, the visited states become CLOSED.
    """
    model.counters[SEARCH_COUNT] += 1
    queue, search = model.queue, model.counters[SEARCH_COUNT]
    queue[0], model.search_ids[start] = start, search
    head, tail, layer_end, distance = 0, 1, 1, 0
    while head < tail:
        if head == MAX_LOCAL_SEARCH:
            return -1, 0
        if head == layer_end:
            layer_end, distance = tail, distance + 1
        state, head = int64(queue[head]), head + 1
        for action in range(4):
            neighbor = model.successors[state, action]
            if neighbor == UNTRIED:
                return state, distance
            if (
                neighbor >= 0
                and model.statuses[neighbor] == OPEN
                and model.search_ids[neighbor] != search
            ):
                queue[tail], model.search_ids[neighbor], tail = neighbor, search, tail + 1
    for index in range(tail):
        model.statuses[queue[index]] = max(model.statuses[queue[index]], CLOSED)
    return -1, 0


@compile_subroutine
def _advance_frontier(model: Model) -> int:
    """Resume the breadth-first search shared by all episodes, up to a state with an untried
    action.
    """
    counters = model.counters
    while counters[FRONTIER_HEAD] < counters[FRONTIER_TAIL]:
        state = int64(model.frontier[counters[FRONTIER_HEAD]])
        if _find_untried_action(model, state, int64(0)) >= 0:
            return state
        for neighbor in model.successors[state]:
            if neighbor >= 0 and model.statuses[neighbor] == OPEN and not model.depths[neighbor]:
                model.frontier[counters[FRONTIER_TAIL]], model.depths[neighbor] = (
                    neighbor,
                    model.depths[state] + 1,
                )
                counters[FRONTIER_TAIL] += 1
        counters[FRONTIER_HEAD] += 1
    return -1


@compile_subroutine
def _classify_push(
    board: Board,
    model: Model,
    push_cache: PushCache,
    workspace: PushWorkspace,
    state: int,
    action: int,
) -> int:
    position, mask = model.positions[state], len(push_cache.keys) - 1
    box = find_box(position, position[0] + board.offsets[action])
    if mask < 0 or not box:
        return PERMITTED
    if push_cache.describes_box:
        directions = push_cache.directions[action]
        fill_box_features(board, position, workspace, box, directions, push_cache.row)
    else:
        fill_features(board, position, workspace.current, push_cache.row)
    key = action + 1
    for index in range(len(push_cache.row)):
        if push_cache.tested_features[action, index]:
            key = _mix_hash(key, int64(push_cache.row[index]) + 1000)
    slot = key & mask
    while push_cache.classes[slot] != UNCLASSIFIED and push_cache.keys[slot] != key:
        slot = (slot + 1) & mask
    push_cache.keys[slot], model.counters[SLOT], model.counters[ACTION] = key, slot, action
    return int64(push_cache.classes[slot])


@compile_kernel
def run_exploration(
    board: Board, model: Model, push_cache: PushCache, workspace: PushWorkspace, step_limit: int
) -> int:
    """Explore from the current state until a return code applies, at most to `step_limit`."""
    counters = model.counters
    while counters[STEP_COUNT] < step_limit:
        state, random = counters[CURRENT_STATE], _mix_hash(counters[RANDOM_STATE], int64(1))
        if counters[STATE_COUNT] == len(model.statuses):
            return FULL
        action = _find_untried_action(model, state, random >> 40)
        if action < 0:
            nearest, distance = _search_locally(model, state)
            if nearest < 0:
                nearest = _advance_frontier(model)
                if nearest < 0:
                    return EXHAUSTED
                distance = model.depths[nearest] - 1
            counters[CURRENT_STATE], counters[STEP_COUNT] = (
                nearest,
                min(step_limit, counters[STEP_COUNT] + distance),
            )
            continue
        push_class = _classify_push(board, model, push_cache, workspace, state, action)
        if push_class == UNCLASSIFIED:
            return CACHE_MISS
        counters[RANDOM_STATE] = random
        if push_class == AVOIDED:
            model.successors[state, action] = DEFERRED
            continue
        counters[CURRENT_STATE] = take_step(board, model, state, action)
        if model.statuses[counters[CURRENT_STATE]] == SOLVED:
            return FOUND
    return PAUSED


@compile_kernel
def compute_distances(model: Model, offsets: Array, predecessors: Array, distances: Array) -> None:
    """Compute each state's distance to a solution, which is value iteration with unit costs.

    `offsets` (all zeros) and `predecessors` receive the reversed transitions in CSR form.
    """
    count, queue = model.counters[STATE_COUNT], model.queue
    for state in range(count):
        distances[state] = DEADLOCK
        for neighbor in model.successors[state]:
            if neighbor >= 0:
                offsets[neighbor] += 1
    for state in range(count):
        offsets[state + 1] += offsets[state]
    for state in range(count):
        for neighbor in model.successors[state]:
            if neighbor >= 0:
                offsets[neighbor] -= 1
                predecessors[offsets[neighbor]] = state
    for value in (0, UNKNOWN):
        head = tail = 0
        for state in range(count):
            is_source = model.statuses[state] == SOLVED
            for neighbor in model.successors[state]:
                is_source = is_source or (value == UNKNOWN and neighbor in (UNTRIED, DEFERRED))
            if is_source and distances[state] == DEADLOCK:
                distances[state], queue[tail], tail = value, state, tail + 1
        while head < tail:
            state, head = queue[head], head + 1
            for index in range(offsets[state], offsets[state + 1]):
                if distances[predecessors[index]] == DEADLOCK:
                    distances[predecessors[index]] = distances[state] + (value == 0)
                    queue[tail], tail = predecessors[index], tail + 1


@compile_kernel
def count_pushes(model: Model, offsets: Array, predecessors: Array, counts: Array) -> None:
    """Compute each state's fewest pushes to a solution, or UNKNOWN, by 0-1 breadth-first search.

    `offsets` and `predecessors` come from `compute_distances`.
    """
    queue, positions, tail = model.queue, model.positions, 0
    for state in range(model.counters[STATE_COUNT]):
        counts[state] = UNKNOWN
        if model.statuses[state] == SOLVED:
            counts[state], queue[tail], tail = 0, state, tail + 1
    start = 0
    while start < tail:
        end = tail
        for cost in range(2):  # walks extend the layer, and then pushes start the next
            head = start
            while head < end:
                state, head = queue[head], head + 1
                for other in predecessors[offsets[state] : offsets[state + 1]]:
                    is_push = find_box(positions[other], int64(positions[state, 0])) > 0
                    if counts[other] == UNKNOWN and is_push == cost:
                        counts[other], queue[tail], tail = counts[state] + cost, other, tail + 1
                        end += 1 - cost
        start = end
