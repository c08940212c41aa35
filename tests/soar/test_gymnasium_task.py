"""The agent in users' environments: transfer, accumulated learning, and memorized states."""

import sys
from pathlib import Path

import numpy as np

from rulepress import soar
from rulepress.rules.ruleset import RuleSet
from rulepress.rules.states import build_symbol_table
from rulepress.soar import gymnasium_task, mining
from rulepress.soar.experience import TaskExperience, concatenate_states
from rulepress.soar.policy import PreferencePolicy

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
sys.path.insert(0, str(Path(__file__).parents[2] / "experiments"))
from courier import Courier
from subgoal_worlds import FetchDeliver, RoundTrip


def test_rules_transfer_to_other_arguments(tmp_path):
    store = tmp_path / "agent.db"
    test = {
        "env": Courier,
        "env_args": {"size": 11},
        "episodes": 30,
        "seed": 1000,
        "learning": False,
    }
    assert soar.solve(store=store, **test).solved == 0
    assert soar.train(env=Courier, env_args={"size": 7}, episodes=30, store=store).solved == 30
    report = soar.solve(store=store, **test)
    assert (report.solved >= 24, report.exceptions) == (True, 0)


def test_learning_accumulates_across_impasses_and_runs(monkeypatch, tmp_path):
    monkeypatch.setattr(mining, "mine_list_rules", lambda *arguments: ([], arguments[2]))
    options = {"env": Courier, "episodes": 1, "store": tmp_path / "agent.db"}
    complete = soar.solve(env=Courier, episodes=1)
    monkeypatch.setattr(gymnasium_task, "STEPS_PER_IMPASSE", complete.steps // 10)
    assert not soar.solve(**options, max_steps=20).solved
    report = soar.solve(**options)
    assert (report.solved, report.impasses > 1, report.steps < 2 * complete.steps) == (
        1,
        True,
        True,
    )
    assert report.exceptions > 0
    assert f"{report.exceptions} memorized states" in str(report)
    assert soar.solve(**options, learning=False).solved == 1


def train_and_test(env, tmp_path, episodes):
    store = tmp_path / "agent.db"
    training = soar.train(env=env, env_args={"size": 6}, episodes=episodes, store=store)
    options = {"env": env, "env_args": {"size": 10}, "episodes": 10, "seed": 1000}
    return training, soar.solve(store=store, learning=False, **options)


def test_a_negative_final_reward_is_a_success_with_other_arguments(tmp_path):
    assert train_and_test(FetchDeliver, tmp_path, 8)[1].solved >= 8


def test_a_final_reward_that_decreases_with_time_is_not_random(tmp_path):
    training, test = train_and_test(RoundTrip, tmp_path, 16)
    assert (training.solved, training.median_steps < 2000, test.solved >= 8) == (16, True, True)


def test_coordinates_are_compared_with_each_other():
    """In these states `x >= 3` is exact too, and no longer."""
    x = np.arange(7).repeat(2)
    columns = {"x": x, "y": np.arange(14) % 7, "goal_x": np.full(14, 3)}
    states, best = concatenate_states([columns]), np.column_stack([x < 3, x >= 3])
    experience = TaskExperience(columns, x, best, best, best, best, best, {})
    symbol_table = build_symbol_table(states.features, ("right", "left"))
    (rule, _), _ = mining.mine_list_rules(experience, states, symbol_table, {"x", "y"})
    assert symbol_table.format(*rule.conditions) in ("x < goal_x", "x >= goal_x")


def test_equal_states_may_have_different_best_actions():
    """Environments with other arguments can disagree about a state."""
    columns, best = {"x": np.array([0, 0, 0, 1])}, np.eye(2, dtype=bool)[[0, 1, 1, 0]]
    states = concatenate_states([columns])
    experience = TaskExperience(columns, columns["x"], best, best, best, best, best, {})
    symbol_table = build_symbol_table(states.features, ("right", "left"))
    rules, _ = mining.mine_list_rules(experience, states, symbol_table, {"x"})
    policy = PreferencePolicy(RuleSet(states.features, symbol_table.actions, rules, "preference"))
    assert policy.select_actions(states).tolist() == [1, 1, 1, 0]
