"""RGoal's kernel against a reference implementation, its maze, and its table."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress.pro5 import Maze, RGoal

SMALL = "m..#m\n.#.#.\n..m..\nm#..m"


class ReferenceRGoal:
    """The published algorithm in plain Python, drawing the same random numbers."""

    def __init__(self, agent):
        self.maze, self.q, self.state = agent.maze, agent.q.copy(), int(agent._random[0])
        self.landmark_cells, self.alpha, self.beta = (
            agent.maze.landmarks.tolist(),
            agent.alpha,
            agent.beta,
        )

    def uniform(self):
        z = self.state = (self.state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return ((z ^ z >> 31) >> 11) / 2**53

    def policy(self, s, g, can_call):
        q = self.q[g, s] if s in self.landmark_cells and can_call else self.q[g, s, :8]
        weights = np.exp(self.beta * (q - q.max()))
        return weights / weights.sum(), q

    def choose(self, s, g, can_call):
        return int(np.searchsorted(self.policy(s, g, can_call)[0].cumsum(), self.uniform()))

    def episode(self, start, goal, depth, is_simulated, max_moves):
        s, goals, move_count = self.landmark_cells[start], [goal], 0
        a = self.choose(s, goal, depth > 0)
        while s != self.landmark_cells[goal] and move_count < max_moves:
            g, before = goals[-1], s
            if s == self.landmark_cells[g]:
                goals.pop()
                a = self.choose(s, goals[-1], len(goals) <= depth)
                continue
            if a >= 8:
                reward = -1 + np.dot(
                    *self.policy(self.landmark_cells[a - 8], g, len(goals) <= depth)
                )
                goals.append(a - 8)
            else:
                reward, move_count = self.maze.rewards[s, a], move_count + 1
                s = self.landmark_cells[g] if is_simulated else self.maze.successors[s, a]
            following = self.choose(s, goals[-1], len(goals) <= depth)
            if a >= 8 or not is_simulated:
                self.q[g, before, a] += self.alpha * (
                    reward + self.q[goals[-1], s, following] - self.q[g, before, a]
                )
            a = following
        return move_count, s == self.landmark_cells[goal]

    def train(self, steps, depth, thoughts):
        move_count, ends, tasks = 0, [], self.maze.get_landmark_pairs()
        while move_count < steps:
            task = tasks[int(self.uniform() * len(tasks))]
            for _ in range(thoughts):
                self.episode(*task, depth, True, len(self.maze.cells))
            moves, reached_goal = self.episode(*task, depth, False, steps - move_count)
            move_count += moves
            ends += [move_count] * bool(reached_goal)
        return ends


@given(
    st.integers(0, 99),
    st.sampled_from([0, 1, 2, 100]),
    st.integers(0, 2),
    st.sampled_from([0.3, 1.0]),
)
def test_the_kernel_matches_the_reference_implementation(seed, depth, thoughts, beta):
    agent = RGoal(Maze.parse(SMALL), seed=seed, beta=beta, initial=-5)
    reference = ReferenceRGoal(agent)
    assert agent.train(200, depth=depth, thoughts=thoughts).tolist() == reference.train(
        200, depth, thoughts
    )
    np.testing.assert_allclose(agent.q, reference.q)


def test_values_converge_to_costs_computed_analytically():
    agent = RGoal(Maze.parse("m.m.m"), alpha=0.2, beta=5, initial=0)
    agent.train(200_000, depth=1)
    east, call_middle = agent.q[2, 0, 2], agent.q[2, 0, 8 + 1]
    assert east == pytest.approx(-4, abs=0.3) and call_middle == pytest.approx(-5, abs=0.3)


def test_moves():
    maze = Maze.parse("m#\n#m")
    assert maze.successors[0].tolist() == [0, 0, 0, 1, 0, 0, 0, 0]
    assert maze.rewards[0].tolist() == [-1, -1, -1, -math.sqrt(2), -1, -1, -1, -1]


def test_the_published_maze_has_120_near_pairs_of_380():
    maze = Maze.parse()
    assert (len(maze.get_landmark_pairs(8)) - 20, len(maze.get_landmark_pairs()) - 20) == (120, 380)


def test_thought_alone_makes_far_goals_reachable_at_once():
    scores = {}
    for thoughts in (0, 100):
        agent = RGoal()
        agent.train(2_000_000, depth=0, within=8)
        scores[thoughts] = len(agent.train(3_000, thoughts=thoughts)) / 3_000
    assert scores[0] < 0.03 and scores[100] > 0.05


def test_the_table_is_an_ordinary_one_that_extract_compresses(cli, write, tmp_path):
    path = tmp_path / "maze.csv"
    ran = cli("pro5", "rgoal", write(SMALL, "maze.txt"), "--steps", 50_000, "-o", path, "--json")
    agent = RGoal(Maze.parse(SMALL))
    agent.train(50_000)
    table, saved = agent.table(), rulepress.read(path)
    assert json.loads(ran.out)["states"] == len(table) == 5 * (16 - 1)
    assert saved.actions == table.actions
    np.testing.assert_array_equal(saved.q, table.q)
    rules = rulepress.extract(table)
    assert rulepress.verify(rules, table) and len(rules) < len(table) / 2
    assert rules.predict([{"row": 1, "col": 4, "goal_row": 0, "goal_col": 4}]) == ["north"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m.x\n..m", "line 1, column 3: found 'x'"),
        ("m..\n.m", "line 2: this row has 2 cells"),
        ("m..", "two landmarks or more"),
        ("m#m", "no path leads from the first landmark to the one in row 1, column 3"),
        ("m" * 1_000, "too many values"),
        ("\n", "the maze is empty"),
    ],
    ids=lambda text: text[:20],
)
def test_an_invalid_maze_exits_2(cli, write, tmp_path, text, message):
    ran = cli("pro5", "rgoal", write(text), "-o", tmp_path / "out.csv")
    assert ran.code == 2 and message in ran.err and not (tmp_path / "out.csv").exists()
