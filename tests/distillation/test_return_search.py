"""`evaluate`, and rules that keep their table's return."""

import json

import gymnasium
import numpy as np
import pytest
from helpers import load_python_export
from hypothesis import given, settings
from hypothesis import strategies as st
from user_environments import Corridor, RandomModelEnv, compute_reference_return

import rulepress
from rulepress.rules.loader import parse_rules

LAKE = (
    "rulepress 1\nfeature row, col: int\nif col >= 2 then down\nif row == 0 then right\nelse left\n"
)


def test_exact_and_sampled_returns_match_the_reference(cli, write):
    path, lake = write(LAKE, "lake.rules"), gymnasium.make("FrozenLake-v1")

    def select_action(state):
        return 1 if state % 4 >= 2 else 2 if state < 4 else 0

    for discount, steps in ((1, 100), (0.9, 100), (1, 12)):
        options = ["--discount", discount] + ["--max-steps", steps] * (steps != 100)
        metrics = json.loads(
            cli("evaluate", path, "--env", "FrozenLake-v1", "--json", *options).out
        )
        assert metrics["return"] == pytest.approx(
            compute_reference_return(lake.unwrapped, select_action, steps, discount)
        )
        assert (metrics["exact"], metrics["max_steps"], metrics["discount"]) == (
            True,
            steps,
            discount,
        )

    def run_episode(seed):
        state, terminated, truncated = lake.reset(seed=seed)[0], False, False
        while not (terminated or truncated):
            state, reward, terminated, truncated, _ = lake.step(select_action(state))
        return reward

    returns = [run_episode(seed) for seed in range(5, 305)]
    sampled = rulepress.evaluate(path, "FrozenLake-v1", episodes=300, seed=5)
    assert sampled.value == np.mean(returns) > 0
    assert sampled.standard_error == pytest.approx(np.std(returns, ddof=1) / 300**0.5)


def test_step_limit_has_a_default_and_can_be_raised(cli, write):
    constant = write("rulepress 1\nfeature row: int\nelse left\n", "constant.rules")
    result = cli("evaluate", constant, "--env", "CliffWalking-v0", "--episodes", 2)
    assert "Return -1000 " in result.out
    assert "100.0% of episodes reach the step limit" in result.out
    assert rulepress.evaluate(constant, "MountainCar-v0", episodes=2, max_steps=300).value == -300


@settings(max_examples=40)
@given(st.integers(0, 10_000), st.booleans())
def test_rules_keep_the_table_return(seed, keep_return):
    env, random = RandomModelEnv(seed), np.random.default_rng(seed)
    q = random.integers(1, 3, (12, 3)) * (random.random((12, 1)) < 0.7)  # ties, and unvisited rows
    q[0] = 1
    rules = rulepress.extract(q, env=env, max_steps=40, keep_return=keep_return, effort=0.01)
    evaluation = compute_reference_return(env, lambda state: rules.predict({"state": state}), 40)
    assert evaluation >= compute_reference_return(env, lambda state: q[state].argmax(), 40) - 1e-8
    assert keep_return or rulepress.verify(rules, q, env=env).exact


@pytest.mark.parametrize("keep_return", [False, True])
@pytest.mark.parametrize(("slippery", "minimum"), [(False, 1), (True, 0.85)])
def test_undiscounted_frozen_lake_does_not_loop(slippery, minimum, keep_return):
    table = rulepress.learn("FrozenLake8x8-v1", env_args={"is_slippery": slippery}, discount=1)
    rules = rulepress.extract(table, keep_return=keep_return, effort="low")
    assert rulepress.evaluate(table).value == 0
    assert rulepress.evaluate(rules, table.environment).value >= minimum
    assert rulepress.evaluate(rules, table.environment, max_steps=20_000).unfinished < 1e-6


def test_size_targets(cli, taxi):
    result = cli("extract", taxi, "--env", "Taxi-v4", "--keep-return", "--json")
    metrics = json.loads(result.out)
    assert metrics["symbols"] <= 110
    assert metrics["exceptions"] == 0
    assert metrics["return"] == metrics["table_return"] == pytest.approx(7.93)
    assert "The rules' return is 7.93, the table's 7.93" in result.err
    lake = rulepress.learn("FrozenLake8x8-v1")
    assert rulepress.extract(lake, keep_return=True, discount=0.99, effort="low").symbols <= 72


def test_slack_reduces_the_symbol_count():
    lake = rulepress.learn("FrozenLake8x8-v1")
    options = {"keep_return": True, "discount": 0.99, "effort": "low"}
    rules = rulepress.extract(lake, slack=0.05, **options)
    assert rules.symbols < rulepress.extract(lake, **options).symbols
    evaluation, best = (
        rulepress.evaluate(policy, "FrozenLake8x8-v1", discount=0.99) for policy in (rules, lake)
    )
    assert evaluation.value >= best.value - 0.05


def test_lossy_lists_with_few_conditions_stay_in_bounds():
    table = rulepress.learn("MountainCar-v0", steps=60_000)
    assert len(rulepress.extract(table, max_rules=17, episodes=5, effort="low")) <= 17


def test_cycling_table_gives_a_warning(cli, tmp_path):
    np.save(tmp_path / "q.npy", np.tile([2.5, 1, 1, 1], (48, 1)))
    result = cli("extract", tmp_path / "q.npy", "--env", "CliffWalking-v1")
    assert "can loop for ever from 1 of 1 starts, such as row=3 col=0" in result.err


def test_lost_return_fails_unless_accepted(cli, taxi, tmp_path):
    arguments = ["extract", taxi, "--env", "Taxi-v4", "-o", tmp_path / "r.rules"]
    result = cli(*arguments, "--method", "clusters")
    assert (result.code, result.out, (tmp_path / "r.rules").exists()) == (1, "", False)
    slack = result.err.split("--slack ")[1].strip()
    assert cli(*arguments, "--method", "clusters", "--slack", slack).code == 0
    result = cli(*arguments, "--max-rules", 5, "--effort", "low")
    assert len(rulepress.load(tmp_path / "r.rules")) <= 5
    assert "these lose" in result.err


def test_permissive_rules_keep_sets_and_return(taxi):
    rules = rulepress.extract(taxi, env="Taxi-v4", permissive=True, effort=0)
    assert rulepress.verify(rules, taxi, permissive=True).exact
    assert rulepress.evaluate(rules, "Taxi-v4").value == pytest.approx(7.93)


def test_sampled_search_repairs_cycles():
    # The actions tie, but only `on` gets anywhere, and `back` alone is the shortest exact list.
    q = np.tile([1 - 1e-9, 1], (2, 8, 1))
    q[:, 7] = 1, 0
    names = rulepress.read(q, feature_names="lamp,position")
    options = {"env": Corridor, "max_steps": 30, "episodes": 40}
    assert len(rulepress.extract(names)) == 1
    for keep_return in (False, True):
        rules = rulepress.extract(names, keep_return=keep_return, **options)
        assert rulepress.evaluate(rules, **options).value == 1


def test_rules_from_bins_take_raw_observations():
    velocity = np.linspace(-1, 1, 10)[None, :, None]
    q = velocity * [-1, 0, 1] + np.random.default_rng(0).normal(size=(12, 10, 3)) / 10
    table = rulepress.read(q, env="MountainCar-v0")
    rules = parse_rules(str(rulepress.extract(table, episodes=20)))
    act, names = load_python_export(rules)["act"], ["left", "coast", "right"]
    for position, speed in np.random.default_rng(1).uniform([-1.2, -0.07], [0.6, 0.07], (500, 2)):
        cell = int((position + 1.2) / 0.15), int((speed + 0.07) / 0.014)
        assert act({"position": position, "velocity": speed}) == names[q[cell].argmax()]
    evaluation = rulepress.evaluate(rules, "MountainCar-v0", episodes=20).value
    assert evaluation == rulepress.evaluate(table, episodes=20).value > -200
    numbered = rulepress.extract(q)
    assert (
        rulepress.evaluate(numbered, "MountainCar-v0", bins="12,10", episodes=20).value
        == evaluation
    )
    with pytest.raises(rulepress.InputError, match="add bins"):
        rulepress.evaluate(numbered, "MountainCar-v0")


def test_equal_returns_have_zero_standard_error():
    costly = gymnasium.make("FrozenLake-v1", is_slippery=False)
    costly = gymnasium.wrappers.TransformReward(costly, lambda reward: reward - 0.01)
    rules = rulepress.extract(rulepress.learn("FrozenLake-v1", env_args={"is_slippery": False}))
    evaluation = rulepress.evaluate(rules, costly, episodes=70)
    assert (evaluation.format_value(), evaluation.standard_error) == ("0.94", 0)


@pytest.mark.parametrize(("method", "exact"), [("patterns", 0), ("associations", None)])
def test_other_methods_define_bin_indices(method, exact):
    q = np.broadcast_to(np.sign(np.arange(20) - 9.5)[None, :, None] * [-1, 0, 1], (6, 20, 3))
    options = {"env": "MountainCar-v0", "episodes": 10}
    rules = parse_rules(str(rulepress.extract(q, method, max_error=exact, **options)))
    assert rulepress.verify(rules, q, env="MountainCar-v0").exact
    assert rules.predict([[0.1, 0.0], [0.1, -0.0001]]).tolist() == ["right", "left"]
    assert rulepress.evaluate(rules, **options).value > -130


def test_unseeded_environment_gives_a_warning(cli, write):
    rules = write("rulepress 1\nfeature position: int\nelse on\n", "r.rules")
    for name, warns in (("UnseededCorridor", True), ("Corridor", False)):
        result = cli("evaluate", rules, "--env", f"user_environments:{name}", "--episodes", 5)
        assert ("ignores its seed" in result.err) == warns
