"""Opening environments, and reading tables and states with their names."""

import csv
import json
import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.toy_text import TaxiEnv
from user_environments import Corridor

import rulepress
from rulepress import InputError
from rulepress.envs.compiled_dynamics import (
    CompiledVectorEnvironment,
    create_vector_environment,
    have_equal_dynamics,
)
from rulepress.envs.factory import open_environment
from rulepress.envs.rollouts import GymVectorEnvironment, run_episodes

TAXI_ACTIONS = ("south", "north", "east", "west", "pickup", "dropoff")


@pytest.fixture(scope="module")
def taxi_q(tmp_path_factory):
    path = tmp_path_factory.mktemp("q") / "q.npy"
    rulepress.learn("Taxi-v4", path)
    return np.load(path)


def test_taxi_states_are_decoded_as_taxi_does(taxi_q):
    table, taxi = rulepress.read(taxi_q, env="Taxi-v4"), gymnasium.make("Taxi-v4").unwrapped
    assert table.actions == TAXI_ACTIONS
    for index in range(0, 500, 7):
        row, col, passenger, destination = table.states.get_row(index).values()
        locations = ["R", "G", "Y", "B", "taxi"]
        number = taxi.encode(row, col, locations.index(passenger), locations.index(destination))
        assert table.q[index].tolist() == taxi_q[number].tolist()


@pytest.mark.parametrize(
    "saved",
    [
        lambda q: q.reshape(5, 5, 5, 4, 6),
        lambda q: dict(enumerate(q)),
        lambda q: {s: dict(zip("SNEWPD", row, strict=True)) for s, row in enumerate(q)},
        lambda q: {s: {f"a{a}": row[a] for a in range(5, -1, -1)} for s, row in enumerate(q)},
        lambda q: {
            s: {TAXI_ACTIONS[a].title(): row[a] for a in (3, 2, 5, 0, 1, 4)}
            for s, row in enumerate(q)
        },
    ],
)
def test_other_layouts_give_the_same_table(taxi_q, saved):
    table, expected = (rulepress.read(q, env="Taxi-v4") for q in (saved(taxi_q), taxi_q))
    assert (table.features, table.actions) == (expected.features, expected.actions)
    assert np.array_equal(table.q, expected.q)


def test_verify_and_predict_take_numbered_states(cli, write, taxi_q, taxi_rules):
    rows = [",".join(map(str, [s, *row])) for s, row in enumerate(taxi_q)]
    table = write("\n".join(["state,0,1,2,3,4,5", *rows]))
    assert cli("verify", taxi_rules, table, "--env", "Taxi-v4").code == 0
    states = write("id,State\na,16\nb,97\n", "states.csv")
    result = cli("predict", taxi_rules, states, "--env", "Taxi-v3")
    assert [row[-1] for row in csv.reader(result.out.splitlines())][2] == "dropoff"
    assert "Taxi-v3 is retired" in result.err
    assert rulepress.predict(taxi_rules, 97, "Taxi-v4") == "dropoff"
    assert rulepress.predict(taxi_rules, [97, 1], "Taxi-v4").tolist() == ["dropoff", "pickup"]
    assert (
        "is no state" in cli("predict", taxi_rules, write("state\n500\n"), "--env", "Taxi-v4").err
    )


def test_rules_made_without_the_environment_run_in_it(taxi_q):
    for q in (taxi_q, taxi_q.reshape(5, 5, 5, 4, 6)):
        rules = rulepress.extract(q, effort=0)
        assert rulepress.evaluate(rules, "Taxi-v4").value == pytest.approx(7.93)
        assert rulepress.verify(rules, q, env="Taxi-v4").exact
        assert rulepress.predict(rules, {"state": 97}, "Taxi-v4") == "dropoff"


def test_stored_settings_apply_unless_overridden(cli, write, tmp_path):
    arguments = {"map_name": "8x8", "is_slippery": False}
    rulepress.learn("FrozenLake-v1", tmp_path / "q.npy", env_args=arguments)
    stored = {"env_id": "FrozenLake-v0", "map_name": "8x8", "slippery": False, "max_steps": 99}
    path = write(pickle.dumps(stored | {"qtable": np.load(tmp_path / "q.npy")}), "q.pkl")
    result = cli("extract", path, "--env", "FrozenLake-v1", "--json")
    assert (json.loads(result.out)["return"], json.loads(result.out)["max_steps"]) == (1, 99)
    assert "--env-arg is_slippery=False" in result.err
    result = cli(
        "extract", path, "--env", "FrozenLake-v1", "--env-arg", "is_slippery=TRUE", "--json"
    )
    assert json.loads(result.out)["table_return"] < 0.5
    assert "for FrozenLake-v1, not Taxi-v4" in cli("extract", path, "--env", "Taxi-v4").err
    assert "With --env" in cli("extract", path).err


def test_a_stored_id_never_imports(write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write(f"open({str(tmp_path / 'ran')!r}, 'w').close()", "planted.py")
    table = {"env_id": "planted:Lake-v1", "render_mode": "human", "q": np.eye(16, 4).tolist()}
    rulepress.read(write(json.dumps(table), "q.json"), env="FrozenLake-v1")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((16, 4), ["--env", "Taxy-v4"], "did you mean 'Taxi-v4'"),
        ((16, 4), ["--env", "Taxi-v9"], "no environment 'Taxi-v9'"),
        ((16, 4), ["--env", "Pendulum-v1"], "actions are continuous"),
        ((16, 4), ["--env", "FrozenLake8x8-v1"], "has 16 states, but FrozenLake8x8-v1 has 64"),
        ((4, 4, 4), ["--env", "FrozenLake8x8-v1"], "has 16 states, but FrozenLake8x8-v1 has 64"),
        ((64, 4), ["--env", "FrozenLake-v1"], "has 64 states, but FrozenLake-v1 has 16"),
        ((8, 8, 4), ["--env", "FrozenLake-v1"], "row from 0 to 7"),
        ((500, 4), ["--env", "Taxi-v4"], "has 4 actions, but Taxi-v4 has 6"),
        ((9, 9, 9, 3), ["--env", "MountainCar-v0"], "has 3 features"),
        ((9, 9, 3), ["--env", "MountainCar-v0", "--bins", "5"], "--bins has 0 to 4"),
        ((9, 9, 3), ["--env", "MountainCar-v0", "--bins", "9,x"], "neither a count"),
        ((16, 4), ["--env", "FrozenLake-v1", "--bins", "5"], "for continuous"),
        (
            (16, 4),
            ["--env", "FrozenLake-v1", "--env-arg", "slipery=0"],
            "did you mean 'is_slippery'",
        ),
        ((16, 4), ["--env", "FrozenLake-v1", "--env-arg", "map_name=5x5"], "raised KeyError"),
        ((16, 4), ["--env", "FrozenLake-v1", "--env-arg", "8x8"], "KEY=VALUE"),
        (
            (16, 4),
            ["--env", "FrozenLake-v1", "--discount", "2"],
            "--discount is 2.0, but must be a finite number from 0 up to 1",
        ),
        (
            (16, 4),
            ["--env", "FrozenLake-v1", "--decoder", "user_environments:raise_error"],
            "user_environments.py, line",
        ),
        ((16, 4), ["--env", "nowhere:Lake"], "No module named 'nowhere'"),
        ((16, 4), ["--keep-return"], "--keep-return needs --env"),
        ((16, 4), ["--env-arg", "a=1"], "--env-arg needs --env"),
    ],
)
def test_errors_name_their_cause(cli, tmp_path, shape, arguments, message):
    np.save(tmp_path / "q.npy", np.random.default_rng(0).random(shape))
    result = cli("extract", tmp_path / "q.npy", *arguments)
    assert result.code == 2
    assert message in result.err


def test_model_is_ignored_if_step_disagrees():
    assert open_environment("Taxi-v4", env_args={"is_rainy": True}).model is not None
    assert open_environment("Taxi-v4", env_args={"fickle_passenger": True}).model is None
    doubled = gymnasium.wrappers.TransformReward(gymnasium.make("Taxi-v4"), lambda r: 2 * r)
    assert open_environment(doubled).model is None

    class StepCost(type(gymnasium.make("FrozenLake-v1").unwrapped)):
        def step(self, action):
            next_state, reward, *rest = super().step(action)
            return next_state, reward - 0.01, *rest

    assert open_environment(StepCost).model is None


def test_user_environment_and_decoder_supply_names():
    env = open_environment("user_environments:Corridor")
    assert (sorted(env.feature_names), env.actions) == (["lamp", "position"], ("back", "on"))
    table = rulepress.learn(
        Corridor(), decoder="user_environments:decode_lamp", steps=5000, max_steps=30
    )
    assert sorted(table.features[1].categories) == ["dark", "lit"]
    assert rulepress.evaluate(table, episodes=50).value == 1


def test_decoder_that_merges_conflicting_states_raises(taxi_q):
    with pytest.raises(InputError, match="need different actions"):
        rulepress.read(taxi_q, env="Taxi-v4", decoder=lambda state: {"cell": state // 20})


@pytest.mark.parametrize("name", ["CartPole-v1", "MountainCar-v0", "Acrobot-v1"])
def test_compiled_dynamics_match_gymnasium(name):
    env = open_environment(name)
    compiled, reference, active = (
        create_vector_environment(env),
        GymVectorEnvironment(env),
        np.arange(20),
    )
    assert isinstance(compiled, CompiledVectorEnvironment)
    compiled.reset(active)
    observation = np.array(reference.reset(active)[0])
    for _ in range(200):
        # Pushing along the last velocity reaches the ends and the limits of speed.
        actions = (len(env.actions) - 1) * (observation[:, -1] > 0) ^ (name == "CartPole-v1")
        actual, expected = compiled.step(active, actions), reference.step(active, actions)
        assert [part.tolist() for part in actual[2:]] == [part.tolist() for part in expected[2:]]
        observation, active = actual[0], active[~actual.done]
        assert np.allclose(observation.ravel(), np.ravel(expected[0]), atol=1e-3)
        if not len(active):
            return
    pytest.fail("some episodes did not end")


@pytest.mark.parametrize("name", ["Pendulum-v1", "MountainCarContinuous-v0"])
def test_compiled_continuous_dynamics_match_gymnasium(name):
    env = open_environment(name)
    compiled = create_vector_environment(env)
    assert isinstance(compiled, CompiledVectorEnvironment)

    def push_along_velocity(batch):
        return 3 * np.sign(np.asarray(batch.observations)[:, -1:])

    actual, expected = (
        run_episodes(env, vector_env, push_along_velocity, range(5))
        for vector_env in (compiled, GymVectorEnvironment(env))
    )
    assert actual.lengths.tolist() == expected.lengths.tolist()
    assert np.allclose(actual.returns, expected.returns, rtol=1e-4)


def test_modified_task_is_not_compiled():
    changed = gymnasium.make("CartPole-v1")
    changed.unwrapped.length = 0.7
    env = open_environment(changed)
    assert isinstance(create_vector_environment(env), GymVectorEnvironment)
    assert not have_equal_dynamics(
        create_vector_environment(open_environment("CartPole-v1")),
        GymVectorEnvironment(env),
        env.action_space,
    )


def test_rare_deviation_from_the_model_is_detected():
    class RewardOverride(TaxiEnv):
        def step(self, action):
            next_state, reward, *rest = super().step(action)
            return next_state, 100 if reward == 20 else reward, *rest

    class Delegating(gymnasium.Env):
        def __init__(self):
            self.inner = RewardOverride()
            for name in ("P", "initial_state_distrib", "observation_space", "action_space"):
                setattr(self, name, getattr(self.inner, name))

        def reset(self, **options):
            return self.inner.reset(**options)

        def step(self, action):
            return self.inner.step(action)

    class OneStart(TaxiEnv):
        def reset(self, **options):
            super().reset(**options)
            self.s = 1
            return 1, {}

    assert open_environment(RewardOverride).model is open_environment(Delegating).model is None
    assert open_environment(OneStart).model.start_probabilities[1] == 1


@pytest.mark.parametrize(
    "names",
    [
        "West South East North",
        "\u2190 \u2193 \u2192 \u2191",
        "W S E N",
        "go_left go_down go_right go_up",
    ],
)
def test_directions_match_in_any_order(names):
    q = np.random.default_rng(0).random((16, 4))
    saved = {"state": range(16)} | {names.split()[index]: q[:, index] for index in (3, 1, 0, 2)}
    assert np.array_equal(rulepress.read(pd.DataFrame(saved), env="FrozenLake-v1").q, q)


def test_a_variant_in_the_stored_id_and_stored_bins():
    stored = {"env_id": "FrozenLake-v1-8x8-no_slippery", "qtable": np.ones((64, 4))}
    opened = rulepress.read(stored, env="FrozenLake-v1").environment
    assert opened.arguments == {"map_name": "8x8", "is_slippery": False}
    as_text = {"slippery": "False", "qtable": np.ones((16, 4))}
    assert (
        rulepress.read(as_text, env="FrozenLake-v1").environment.arguments["is_slippery"] is False
    )
    stored = {"q_table": {(0, 1): [1.0, 2, 3], (4, 2): [3.0, 2, 1]}, "n_bins": [6, 7], "seed": 1}
    assert [
        b.size for b in rulepress.read(stored, env="MountainCar-v0").environment.bins.values()
    ] == [6, 7]
    with pytest.raises(InputError, match="number the bins between such edges"):
        rulepress.read(stored | {"n_bins": [np.linspace(0, 1, 5)] * 2}, env="MountainCar-v0")


def test_grid_without_the_visited_states_raises():
    from_twelve = np.random.default_rng(0).random((10, 10, 2, 2))
    with pytest.raises(InputError, match="lacks the state in"):
        rulepress.extract(from_twelve, env="Blackjack-v1", episodes=50)

    def decoder(observation):
        return max(observation[0] - 12, 0), observation[1] - 1, observation[2]

    assert rulepress.extract(
        from_twelve, env="Blackjack-v1", episodes=50, decoder=decoder, effort=0
    )


def test_an_array_of_actions(taxi_q):
    table = rulepress.read(taxi_q.argmax(axis=1), env="Taxi-v4", entries="actions")
    assert rulepress.evaluate(table).value == pytest.approx(7.93)


def test_bins_are_inferred_from_sparse_centers():
    rows = pd.DataFrame({"position": [-1.155, -0.975, -0.705], "velocity": 0.0035, "action": 2})
    bins = rulepress.read(rows, env="MountainCar-v0").environment.bins
    assert list(map(str, bins.values())) == ["20:-1.2:0.6", "20:-0.07:0.07"]


def test_predict_decodes_keys_and_evaluate_rejects_other_inputs(cli, write, tmp_path):
    rules = write(
        "rulepress 1\nfeature player_sum: int\nif player_sum < 17 then 1\nelse 0\n", "r.rules"
    )
    result = cli(
        "predict", rules, write('state\n"(14, 10, 1)"\n"(19, 2, 0)"\n'), "--env", "Blackjack-v1"
    )
    assert [line.split(",")[-1] for line in result.out.splitlines()] == ["action", "hit", "stick"]
    np.save(tmp_path / "q.npy", np.ones((16, 4)))
    assert "not a rules file" in cli("evaluate", tmp_path / "q.npy", "--env", "FrozenLake-v1").err
    with pytest.raises(TypeError, match="rules is the int"):
        rulepress.evaluate(3, "FrozenLake-v1")
