"""Returns and names agree with what Gymnasium itself gives, for environments as users write them."""

import json
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.classic_control import MountainCarEnv
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils import EzPickle
from gymnasium.wrappers import RepeatAction

import rulepress
from rulepress import InputError, RulepressWarning
from rulepress.distillation.return_search.sampled import SampledObjective
from rulepress.envs.factory import open_environment
from rulepress.evaluation.returns import ReturnEvaluator
from rulepress.rules.loader import parse_rules

COAST = parse_rules("rulepress 1\nfeature position: float\nelse coast\n")


class Chain(gymnasium.Env):
    """Positions `low` to `low + 4`. Action 1 advances, each step costs 1, and the end gives 10."""

    action_space = spaces.Discrete(2)

    def __init__(self, low=0):
        self.low, self.observation_space = low, spaces.Discrete(5, start=low)

    def observe(self):
        return self.low + self.position

    def get_info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.step_count = 0
        return self.observe(), self.get_info()

    def step(self, action):
        self.position = max(0, self.position + (1 if action == 1 else -1))
        self.step_count += 1
        terminated = self.position == 4
        reward = 10 if terminated else -1
        return self.observe(), reward, terminated, self.step_count == 30, self.get_info()


class Slope(Chain):
    """A Dict observation whose keys are not sorted. Action 1 is correct if x > goal."""

    def __init__(self):
        self.observation_space = spaces.Dict({"x": spaces.Discrete(4), "goal": spaces.Discrete(4)})

    def observe(self):
        self.x, self.goal = self.np_random.choice(4, 2, replace=False).tolist()
        return {"x": self.x, "goal": self.goal}

    def step(self, action):
        reward = float(action == (self.x > self.goal))
        return self.observe(), reward, True, False, {}


SLOPE_Q = {(x, g): [1.0 + (x < g), 1.0 + (x > g)] for x in range(4) for g in range(4) if x != g}


def test_unnamed_features_follow_the_order_with_the_higher_return():
    assert open_environment(Slope).feature_names == ["goal", "x"]
    swapped = {(goal, x): values for (x, goal), values in SLOPE_Q.items()}
    for q, names in ((SLOPE_Q, ["x", "goal"]), (swapped, ["goal", "x"])):
        table = rulepress.read(q, env=Slope)
        assert table.states.names == names
        assert rulepress.evaluate(table, episodes=20).value == 1
        assert rulepress.evaluate(rulepress.extract(q), Slope, episodes=20).value == 1


def test_undecidable_feature_order_names_the_option():
    with pytest.raises(InputError, match="feature_names='goal,x' or feature_names='x,goal'"):
        rulepress.read(dict.fromkeys(SLOPE_Q, (2.0, 1.0)), env=Slope)


def test_shared_goal_table(shared):
    path = shared / "worlds"
    table = rulepress.read(path / "goal.pkl", env=f"{path / 'tasks.py'}:GoalEnv")
    assert rulepress.evaluate(table).value == pytest.approx(7.7, abs=0.15)


def test_table_at_random_level_is_reported():
    with pytest.warns(RulepressWarning, match="no better than random play"):
        rules = rulepress.extract(np.tile([2.0, 1.0], (5, 1)), env=Chain, episodes=20)
    assert rules.result.returns.to_dict()["beats_random"] is False
    rules = rulepress.extract(np.tile([1.0, 2.0], (5, 1)), env=Chain, episodes=20)
    assert rules.result.returns.beats_random


def test_inner_time_limit_stays_active():
    repeated = RepeatAction(gymnasium.make("MountainCar-v0"), 4)
    evaluation = rulepress.evaluate(COAST, repeated, episodes=2)
    assert (evaluation.value, evaluation.unfinished) == (-200, 1)
    assert rulepress.evaluate(COAST, repeated, episodes=2, max_steps=10).value == -40

    class TimeoutPenalty(gymnasium.Wrapper):
        def step(self, action):
            observation, reward, terminated, truncated, info = super().step(action)
            return observation, reward - 50 * truncated, terminated, truncated, info

    penalized = TimeoutPenalty(gymnasium.make("MountainCar-v0"))
    assert rulepress.evaluate(COAST, penalized, episodes=2).value == -250
    assert rulepress.evaluate(COAST, penalized, episodes=2, max_steps=300).value == -350


class ConfigurableChain(Chain, EzPickle):
    def __init__(self):
        Chain.__init__(self)
        EzPickle.__init__(self)
        self.scale = 1

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, self.scale * reward, *rest


def test_ezpickle_instance_keeps_its_attributes():
    instance = ConfigurableChain()
    instance.scale = 3
    wrapped = gymnasium.wrappers.TransformReward(instance, float)
    assert rulepress.evaluate(lambda _: 1, wrapped, episodes=2).value == 21
    copier = pickle.loads(pickle.dumps(open_environment(instance).factory))
    assert copier().scale == 3
    assert not hasattr(instance, "position")


def test_subclass_with_other_spaces_is_a_user_environment():
    class TimedCar(MountainCarEnv):
        def __init__(self):
            super().__init__()
            self.observation_space = spaces.Box(-2, 2, (3,))

        def reset(self, **options):
            return np.append(super().reset(**options)[0], 0), {}

    env = open_environment(TimedCar)
    assert (env.feature_names, env.actions) == (["x0", "x1", "x2"], (0, 1, 2))


@pytest.mark.parametrize("source", ["FrozenLake-v1", FrozenLakeEnv])
def test_random_constructor_gives_one_map(source):
    env = open_environment(source, env_args={"map_name": None})
    copies = (env, env, pickle.loads(pickle.dumps(env)))
    assert len({copy.create_instance().desc.tobytes() for copy in copies}) == 1


def test_random_map_is_the_same_in_separate_commands():
    envs = (open_environment("FrozenLake-v1", env_args={"map_name": None}) for _ in range(2))
    assert len({env.prototype.desc.tobytes() for env in envs}) == 1


def test_own_truncation_counts_as_unfinished():
    results = [rulepress.evaluate(lambda _, a=action: a, Chain, episodes=3) for action in (0, 1)]
    assert [(result.value, result.unfinished) for result in results] == [(-30, 1), (7, 0)]


class MaskedChain(Chain):
    """Action 0 is illegal at even positions, and action 2 at odd ones. Both go back."""

    action_space = spaces.Discrete(3)

    def get_info(self):
        return {"action_mask": np.array([self.position % 2, 1, 1 - self.position % 2], np.int8)}

    def step(self, action):
        assert self.get_info()["action_mask"][action]
        return super().step(action)


def test_action_masks_are_respected():
    table = rulepress.learn(MaskedChain, steps=3000)
    assert np.isnan(table.q[[0, 2], 0]).all() and np.isnan(table.q[[1, 3], 2]).all()
    for keep_return in (False, True):
        rules = rulepress.extract(table, episodes=5, keep_return=keep_return)
        evaluation = rulepress.evaluate(rules, MaskedChain, episodes=5)
        assert (evaluation.value, evaluation.undecided) == (7, 0)
    evaluation = rulepress.evaluate(lambda _: 2, MaskedChain, episodes=1)
    assert (evaluation.value, evaluation.undecided) == (-30, 0)
    evaluation = rulepress.evaluate(lambda _: 0, MaskedChain, episodes=1)
    assert (evaluation.value, evaluation.undecided) == (-30, 0.5)
    assert rulepress.evaluate(lambda _: [0, 1, 2], MaskedChain, episodes=1).undecided == 0
    assert rulepress.distill(lambda _: [0, 1, 0], MaskedChain, effort=0.01, episodes=5).matches


def test_table_with_illegal_best_actions_raises():
    with pytest.raises(InputError, match="best action is illegal"):
        rulepress.extract(np.tile([3.0, 2.0, 1.0], (5, 1)), env=MaskedChain, episodes=5)


class BufferedChain(Chain):
    """Writes every observation into the same array, inside a new dict."""

    def __init__(self):
        self.observation_space = spaces.Dict(cell=spaces.MultiDiscrete([5, 1]))
        self.buffer = np.zeros(2, np.int64)

    def observe(self):
        self.buffer[0] = self.position
        return {"cell": self.buffer}


def test_reused_observation_arrays_are_copied(monkeypatch):
    table = rulepress.learn(BufferedChain, steps=3000)
    assert table.states.levels[0].tolist() == [0, 1, 2, 3]
    q = {(position, 0): [1.0, 2.0] for position in (0, 1, 3)}
    # The episodes alternate between positions 1 and 2, and end at 1.
    table = rulepress.read(q, env=BufferedChain, max_steps=29)
    monkeypatch.setattr("rulepress.distillation.return_search.sampled.MAX_MISSING_FRACTION", 1)
    objective = SampledObjective(table, ReturnEvaluator(table.environment, 2), 0)
    assert objective.table.states.levels[0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("low", "row_count"), [(1, 5), (1, 6), (-2, 5)])
def test_array_for_a_space_with_an_offset(low, row_count, tmp_path):
    options = {"env": Chain, "env_args": {"low": low}}
    table = rulepress.read(np.tile([1.0, 2.0], (row_count, 1)), **options)
    assert table.states.levels[0].tolist() == list(range(low, low + 5))
    rulepress.learn(output=tmp_path / "q.npy", steps=3000, **options)
    assert rulepress.evaluate(rulepress.read(tmp_path / "q.npy", **options), episodes=2).value == 7


def test_array_for_actions_with_an_offset():
    rules = rulepress.extract(
        np.tile([1.0, 2.0], (2, 8, 1)),
        env="user_environments:Corridor",
        feature_names="lamp,position",
        episodes=5,
    )
    assert rules.create_policy("user_environments:Corridor")({"position": 0, "lamp": 1}) == 2


def test_unnamed_environment_takes_feature_names():
    class PairChain(Chain):
        def __init__(self):
            self.observation_space = spaces.MultiDiscrete([2, 5])

        def observe(self):
            return np.array([0, self.position])

    q = np.tile([1.0, 2.0], (2, 5, 1))
    q[1] = 2, 1
    rules = rulepress.extract(q, env=PairChain, feature_names="mode,cell", episodes=5)
    assert (rules.used_names, rules.result.mean_return) == ({"mode"}, 7)
    assert rulepress.evaluate(rules, PairChain, episodes=2).value == 7
    assert rulepress.read(q[0], env=Chain, feature_names="cell").states.names == ["cell"]


def test_created_policy_drives_gymnasium(taxi_rules):
    env = gymnasium.make("Taxi-v4")
    policy, total = rulepress.load(taxi_rules).create_policy(env), 0
    observation, done = env.reset(seed=3)[0], False
    while not done:
        action = policy(observation)
        assert env.action_space.contains(action)
        observation, reward, terminated, truncated, _ = env.step(action)
        total, done = total + reward, terminated or truncated
    assert total == rulepress.evaluate(taxi_rules, env, episodes=1, seed=3).value > 0


def test_stochastic_callable_is_sampled():
    rng = np.random.default_rng(0)
    evaluation = rulepress.evaluate(lambda _: rng.integers(4), "FrozenLake-v1")
    assert evaluation.episodes == 1000
    assert evaluation.value == pytest.approx(0.0139, abs=0.011)


def test_recorded_environment_needs_no_options(cli, tmp_path):
    arguments = {"env_args": {"is_slippery": False}, "max_steps": 50, "discount": 0.9}
    q = rulepress.learn("FrozenLake-v1", env_args=arguments["env_args"]).q
    path = tmp_path / "lake.rules"
    rulepress.distill(lambda state: q[state], "FrozenLake-v1", output=path, effort=0, **arguments)
    for options in ([], ["--env", "FrozenLake-v1"]):
        metrics = json.loads(cli("evaluate", path, "--json", *options).out)
        assert (metrics["return"], metrics["max_steps"]) == (pytest.approx(0.9**5), 50)
    assert rulepress.evaluate(path, env_args={"is_slippery": True}).value < 0.3


@pytest.mark.parametrize(
    "record",
    [
        "env='planted:Lake-v1'",
        "constructor='planted:Lake'",
        "env='FrozenLake-v1', decoder='planted:decode'",
        "env='GymV26Environment-v0', env_args={'env_id': 'planted:Lake-v1'}",
    ],
)
def test_recorded_user_code_is_not_imported(record, write, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write(f"open({str(tmp_path / 'imported')!r}, 'w').close()", "planted.py")
    rules = parse_rules(f"rulepress 2\nenvironment {record}\nfeature row: int\nelse left\n")
    for function in (rulepress.evaluate, rulepress.RuleSet.create_policy):
        with pytest.raises(InputError, match="never imports code"):
            function(rules)
    assert not (tmp_path / "imported").exists()


def test_verify_against_an_all_zero_table_is_an_input_error(cli, write, tmp_path):
    np.save(tmp_path / "q.npy", np.zeros((5, 2)))
    result = cli(
        "verify", write("rulepress 1\nfeature x0: int\nelse 0\n", "r.rules"), tmp_path / "q.npy"
    )
    assert (result.code, "every row of the table is zero" in result.err) == (2, True)


def test_mujoco_instances_print_and_write_nothing(capfd, tmp_path, monkeypatch):
    pytest.importorskip("mujoco")
    monkeypatch.chdir(tmp_path)
    open_environment("HalfCheetah-v5").create_instance()
    assert (tuple(capfd.readouterr()), list(tmp_path.iterdir())) == (("", ""), [])


def test_walker_episode_does_not_depend_on_earlier_ones():
    pytest.importorskip("Box2D")
    evaluator = ReturnEvaluator(open_environment("BipedalWalker-v3", max_steps=150))
    first, second = (
        evaluator.run_episodes(lambda batch: np.sin(9 * np.array(batch.observations)[:, :4]), seeds)
        for seeds in ([1, 2, 3], [3, 2, 1])
    )
    assert first.returns.tolist() == second.returns[::-1].tolist()
