"""`learn`, and the files that it writes."""

import json

import numpy as np
import pytest
from helpers import get_best_actions
from hypothesis import given, settings
from hypothesis import strategies as st
from user_environments import RandomModelEnv

import rulepress
from rulepress.rl import temporal


def compute_reference_values(env, discount):
    q = np.zeros((len(env.P), len(env.P[0])))
    for _ in range(300):
        best = q.max(axis=1)
        for state, action in np.ndindex(q.shape):
            q[state, action] = sum(
                probability * (reward + (0 if terminated else discount * best[next_state]))
                for probability, next_state, reward, terminated in env.P[state][action]
            )
    return q


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_value_iteration_matches_the_reference(seed):
    table = rulepress.learn(RandomModelEnv(seed), discount=0.9)
    assert np.allclose(
        table.q[table.visited], compute_reference_values(RandomModelEnv(seed), 0.9)[table.visited]
    )


@pytest.mark.parametrize("seed", range(4))
def test_q_learning_approaches_the_true_values(seed):
    table = rulepress.learn(
        RandomModelEnv(seed), discount=0.8, steps=500_000, epsilon=1, max_steps=20
    )
    is_frequent = table.visits > 2000
    assert table.visits.sum() == 500_000
    assert (
        np.abs(table.q - compute_reference_values(RandomModelEnv(seed), 0.8))[is_frequent].mean()
        < 0.06
    )
    assert np.isnan(table.q[table.visits == 0]).all()


@pytest.mark.parametrize("sarsa", [False, True])
def test_update_matches_the_reference(sarsa):
    q, visits, counters, parameters = temporal.LearnerState.create(
        5, 3, np.array([0.3, 0.5, 0.9, sarsa, 1]), 0
    )
    random, expected = np.random.default_rng(0), np.zeros((5, 3))
    state, action = 0, temporal.select_action(q, counters, parameters, 0, np.arange(3))
    for next_state, reward in zip(
        random.integers(5, size=300).tolist(), random.normal(size=300), strict=True
    ):
        next_action = temporal.update_values(
            q, visits, counters, parameters, reward, next_state, np.arange(3)
        )
        next_value = expected[next_state, next_action] if sarsa else expected[next_state].max()
        expected[state, action] += 0.3 * (reward + 0.9 * next_value - expected[state, action])
        state, action = next_state, next_action
    assert np.allclose(q, expected)


def test_sarsa_avoids_the_cliff_and_q_learning_does_not():
    options = {"steps": 1_000_000, "epsilon": 0.1}
    evaluation = [
        rulepress.evaluate(rulepress.learn("CliffWalking-v1", method=method, **options)).value
        for method in ("q-learning", "sarsa")
    ]
    assert evaluation[0] == -13
    assert evaluation[1] in (-15, -17)


@pytest.mark.parametrize("suffix", [".csv", ".npy", ".npz"])
@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Taxi-v4", {}),
        ("FrozenLake-v1", {"steps": 300}),
        ("user_environments:RandomModelEnv", {}),
        ("Blackjack-v1", {"steps": 500}),
        ("MountainCar-v0", {"steps": 3000}),
        ("CartPole-v1", {"steps": 3000}),
    ],
)
def test_a_saved_table_reads_back(tmp_path, env, options, suffix):
    path = (tmp_path / "q").with_suffix(suffix)
    learned = rulepress.learn(env, path, **options)
    expected, found = get_best_actions(learned), get_best_actions(rulepress.read(path, env=env))
    assert found == {s: a for s, a in expected.items() if s in found}
    assert len(found) >= np.count_nonzero(np.nan_to_num(learned.q).any(axis=1))


def test_the_command_is_seeded(cli, tmp_path):
    def learned(seed):
        result = cli(
            "learn", "Taxi-v4", "--steps", 9000, "--seed", seed, "-o", tmp_path / "q.csv", "--json"
        )
        assert json.loads(result.out)["states"] == 500
        return (tmp_path / "q.csv").read_text()

    assert learned(1) == learned(1) != learned(2)
    assert rulepress.read(tmp_path / "q.csv").visits.sum() == 9000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Blackjack-v1", "--method", "value-iteration"], "needs a model"),
        (["Taxi-v4", "--method", "sarza"], "did you mean 'sarsa'"),
        (["Taxi-v4", "--alpha", "0"], "--alpha must be above 0"),
        (["Taxi-v4", "--steps", "0"], "--steps is 0, but must be"),
        (["Taxi-v4", "-o", "q.xlsx"], "saved as .csv, .npy or .npz"),
        (["CartPole-v1", "--bins", "3,3"], "one each for position"),
    ],
)
def test_errors_name_their_cause(cli, tmp_path, arguments, message):
    result = cli("learn", "-o", tmp_path / "q.csv", *arguments)
    assert (result.code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.err
