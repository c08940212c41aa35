"""The episodes of RGoal (Ichisugi et al., ICANN 2019).

Actions are the moves, then one call for each landmark. Subgoals are landmark indices.
"""

import math
from typing import NamedTuple

import numpy as np

from rulepress._utils.jit import compile_kernel, compile_subroutine, int64
from rulepress._utils.types import Array

CALL_REWARD = -1.0


class AgentState(NamedTuple):
    successors: Array  # [state, move]
    rewards: Array  # [state, move]
    landmarks: Array  # [subgoal]: its state
    is_landmark: Array  # [state]
    q: Array  # [subgoal, state, action]
    visits: Array  # [subgoal, state]: updates so far
    stack: Array  # its length is the maximum call depth
    weights: Array  # [action]: scratch
    random: Array  # [1]: the state of SplitMix64
    alpha: float
    beta: float


@compile_subroutine
def _draw_uniform(random: Array) -> float:
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    z = random[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@compile_subroutine
def _compute_softmax(agent: AgentState, s: int, g: int, depth: int) -> tuple[int, float]:
    """Fill `agent.weights` for the legal actions. Return their count and total weight."""
    may_call = agent.is_landmark[s] and depth < len(agent.stack)
    count = agent.q.shape[2] if may_call else agent.successors.shape[1]
    best, total = -math.inf, 0.0
    for a in range(count):
        best = max(best, agent.q[g, s, a])
    for a in range(count):
        agent.weights[a] = math.exp(agent.beta * (agent.q[g, s, a] - best))
        total += agent.weights[a]
    return count, total


@compile_subroutine
def _choose_action(agent: AgentState, s: int, g: int, depth: int) -> int:
    count, total = _compute_softmax(agent, s, g, depth)
    remaining = _draw_uniform(agent.random) * total
    for a in range(count - 1):
        remaining -= agent.weights[a]
        if remaining < 0:
            return a
    return count - 1


@compile_subroutine
def _compute_value(agent: AgentState, s: int, g: int, depth: int) -> float:
    count, total = _compute_softmax(agent, s, g, depth)
    value = 0.0
    for a in range(count):
        value += agent.weights[a] * agent.q[g, s, a]
    return value / total


@compile_subroutine
def _run_episode(
    agent: AgentState, start: int, goal: int, is_simulated: bool, max_moves: int
) -> tuple[int, bool]:
    """Return the move count, at most `max_moves`, and whether the goal was reached."""
    moves, landmarks = agent.successors.shape[1], agent.landmarks
    s, g, depth, move_count = int64(landmarks[start]), goal, int64(0), int64(0)
    a = _choose_action(agent, s, g, depth)
    while s != landmarks[goal] and move_count < max_moves:
        if s == landmarks[g]:  # return, which is free and never updated
            depth -= 1
            g = agent.stack[depth]
            a = _choose_action(agent, s, g, depth)
            continue
        next_s, next_g = s, g
        if a >= moves:
            next_g = a - moves
            target = CALL_REWARD + _compute_value(agent, int64(landmarks[next_g]), g, depth)
            agent.stack[depth] = g
            depth += 1
        else:
            next_s = int64(landmarks[g] if is_simulated else agent.successors[s, a])
            target = agent.rewards[s, a]
            move_count += 1
        next_a = _choose_action(agent, next_s, next_g, depth)
        if a >= moves or not is_simulated:
            target += agent.q[next_g, next_s, next_a]
            agent.q[g, s, a] += agent.alpha * (target - agent.q[g, s, a])
            agent.visits[g, s] += 1
        s, g, a = next_s, next_g, next_a
    return move_count, s == landmarks[goal]


@compile_kernel
def run_episodes(
    agent: AgentState, tasks: Array, thoughts: int, steps: int, move_limit: int, end_steps: Array
) -> tuple[int, int]:
    """Run random tasks until `steps` moves are made or `end_steps` is full.

    An episode is truncated only at `move_limit`. Each real episode follows `thoughts` simulated
    ones. Fills `end_steps` with the move count at each goal. Returns episode and move counts.
    """
    episodes, move_count = 0, 0
    while move_count < steps and episodes < len(end_steps):
        task = int64(_draw_uniform(agent.random) * len(tasks))
        for remaining in range(thoughts, -1, -1):
            max_moves = len(agent.is_landmark) if remaining else move_limit - move_count
            moves, reached_goal = _run_episode(
                agent, tasks[task, 0], tasks[task, 1], remaining > 0, max_moves
            )
            if not remaining:
                move_count += moves
                end_steps[episodes] = move_count
                episodes += reached_goal
    return episodes, move_count
