"""Lists in an environment: the default with exceptions, and the search from small to large."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

import rulepress

MOVES = np.array([(0, -1), (0, 1), (-1, 0), (1, 0)])


class GoalGrid(gymnasium.Env):
    """Each step costs 1, until (x, y) equals (goal_x, goal_y)."""

    def __init__(self, size=5):
        self.size, self.action_space = size, gymnasium.spaces.Discrete(4)
        self.observation_space = gymnasium.spaces.MultiDiscrete([size] * 4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        cells = self.np_random.choice(self.size**2, 2, replace=False)
        self.state = np.array([value for cell in cells for value in divmod(cell, self.size)])
        return self.state.copy(), {}

    def step(self, action):
        self.state[:2] = (self.state[:2] + MOVES[action]).clip(0, self.size - 1)
        return self.state.copy(), -1.0, bool((self.state[:2] == self.state[2:]).all()), False, {}


OPTIONS = {"env": GoalGrid, "max_steps": 20, "episodes": 60, "effort": "low"}


def create_q(noise, step_cost=1):
    states = np.moveaxis(np.indices((5,) * 4), 0, -1)[..., None, :]
    distances = np.abs((states[..., :2] + MOVES).clip(0, 4) - states[..., 2:]).sum(axis=-1)
    return 20 - step_cost * distances + np.random.default_rng(0).normal(0, noise, distances.shape)


def evaluate(rules, size=5):
    return rulepress.evaluate(rules, GoalGrid, env_args={"size": size}, max_steps=20, episodes=60)


def test_default_is_a_short_list_with_exceptions():
    q = create_q(0.3)
    rules = rulepress.extract(q, **OPTIONS)
    assert rules.symbols < 40
    assert len(rules.exceptions) > 20
    assert rules.generalization.value_share > 0.9
    assert rulepress.verify(rules, q).exact
    assert evaluate(rules).value >= rules.result.table_return


@pytest.mark.parametrize(
    "option", [{"exceptions": False}, {"max_symbols": 12}, {"exact": True, "effort": 0}]
)
def test_options_that_write_no_exceptions(option):
    rules = rulepress.extract(create_q(0.3), **(OPTIONS | option))
    assert not rules.exceptions
    assert evaluate(rules).value >= rules.result.table_return
    assert rules.symbols <= option.get("max_symbols", np.inf)
    assert (rules.result.agreement == 1) == ("exact" in option)


def test_kept_return_holds_on_a_larger_grid_and_needs_every_condition():
    rules = rulepress.extract(create_q(0.3), keep_return=True, **OPTIONS)
    assert (rules.symbols, len(rules.exceptions)) == (10, 0)
    assert evaluate(rules, size=9).unfinished == 0
    for index in range(len(rules) - 1):
        shorter = replace(rules, rules=(*rules.rules[:index], *rules.rules[index + 1 :]))
        assert evaluate(shorter).value < rules.result.table_return


def test_exceptions_break_ties_without_cycles():
    # The actions tie within the tolerance, so the table accepts a constant action.
    q = create_q(0, step_cost=1e-7)
    q[2, 2, 0, 2, :2] -= 1
    rules = rulepress.extract(q, **OPTIONS)
    assert rulepress.verify(rules, q).exact
    assert evaluate(rules).unfinished == 0


def test_planned_table_gets_an_exact_list(taxi):
    rules = rulepress.extract(taxi, env="Taxi-v4", effort="low")
    assert (rules.result.agreement, len(rules.exceptions)) == (1, 0)
    assert rules.generalization.constant_value_share < rules.generalization.value_share < 1
