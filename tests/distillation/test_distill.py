"""`distill`, with teachers that need no network."""

import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from user_environments import (
    Corridor,
    PointClassificationEnv,
    classify_point,
    decode_lamp,
    push_with_velocity,
)

import rulepress
from rulepress.data.features import Feature
from rulepress.distillation.feature_encoder import FeatureEncoder
from rulepress.distillation.population import ListPopulation, PackedLists
from rulepress.distillation.selection import ScoredList, Target
from rulepress.distillation.tuning import compute_metrics
from rulepress.distillation.variation import RandomVariation, remove_terms
from rulepress.envs.factory import open_environment
from rulepress.evaluation.returns import ReturnEvaluator
from rulepress.expressions.parser import parse_expression
from rulepress.induction.linear.basis import Basis, list_inputs
from rulepress.induction.linear.conversion import round_list, to_rule_set
from rulepress.induction.linear.model import LinearList, LinearRule
from rulepress.rules.loader import parse_rules

QUICK = {"effort": 0.002, "episodes": 50}
FEATURES = tuple(Feature(name, "float") for name in "abc")
TERMS = ("abs(a)", "b * c", "min(a, b, c * c)", "a * max(b, -c)", "abs(2 * a + b - c)")
BASIS = Basis(list_inputs(FEATURES), tuple(map(parse_expression, TERMS)))
ENVIRONMENTS = [open_environment(name) for name in ("Acrobot-v1", "Pendulum-v1")]


class Switches(PointClassificationEnv):
    """One step: set each switch from the point."""

    def __init__(self, is_binary):
        self.action_space = spaces.MultiBinary(2) if is_binary else spaces.MultiDiscrete([2, 3])

    def select_action(self, point):
        is_binary = isinstance(self.action_space, spaces.MultiBinary)
        return [int(point[0] > 0.3), int(point[1] < 0) if is_binary else round(point[1] + 1)]

    def step(self, action):
        assert self.action_space.contains(action)
        return self.point, np.mean(action == self.select_action(self.point)), True, False, {}


@given(st.integers(0, 10_000), st.sampled_from(ENVIRONMENTS))
def test_kernel_agrees_with_the_rule_text(seed, env):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(200, 3)) * 10.0 ** rng.integers(-3, 4, 3)
    variation = RandomVariation(env, BASIS, z := BASIS.expand(x), rng)
    lists = [LinearList((variation.sample_rule(z[:0]),))]
    for size in (2, 2, 4):
        lists.append(round_list(variation.mutate_list(lists[-1], size), z, 0.01))
    for index, rule_list in enumerate(lists):
        actions = PackedLists(lists, BASIS).select_actions(np.full(len(x), index), x)
        rules = to_rule_set(
            rule_list, BASIS, FEATURES, () if env.outputs else (0, 1, 2), env.outputs
        )
        expected = actions[:, 0].clip(-2, 2) if env.outputs else actions
        assert np.allclose(parse_rules(str(rules)).predict(x), expected)
        assert rules.symbols <= rule_list.count_symbols(BASIS) or not index


def test_removed_term_is_compensated_by_a_correlated_one():
    x = np.random.default_rng(0).normal(size=(500, 3))
    x[:, 1] = 2 * x[:, 0] + 0.01 * x[:, 1]
    z, weights = BASIS.expand(x)[:, :6], np.array([[0, 0.1, 0.2, 0.3, 0, 0]])
    rule_list = LinearList((LinearRule(z[:0], weights),))
    metrics = compute_metrics(rule_list, z, ENVIRONMENTS[1].outputs)
    smaller = remove_terms(rule_list, metrics, np.ones_like(weights), 1)
    assert np.allclose(smaller.weights, [[0, 0, 0.25, 0.3, 0, 0]], atol=0.002)


@pytest.mark.parametrize(
    ("slack", "points", "expected"),
    [
        (None, {5: 90, 10: 96, 40: 100}, 10),
        (None, {5: 90, 10: 96, 14: 100}, 14),
        (None, {10: 100, 13: 101}, 10),
        (None, {10: 100, 13: 102}, 13),
        (None, {10: 100, 13: 110}, 13),
        (0, {10: 99, 40: 100, 43: 120}, 40),
        (None, {5: 30, 10: 59.5, 20: 60}, 10),
    ],
)
def test_selection_from_a_curve(slack, points, expected):
    lists = [ScoredList(["else"], *point) for point in points.items()]
    assert Target(100, 0, slack).select_list(lists).symbols == expected


@pytest.mark.parametrize(("short_return", "expected"), [(99, 6), (96, 13)])
def test_rule_is_added_only_to_reach_the_teacher(short_return, expected):
    lists = [ScoredList(["else"], 6, short_return), ScoredList(["if", "else"], 13, 120)]
    assert Target(100, 0, None).select_list(lists).symbols == expected


@pytest.mark.parametrize(("standard_error", "expected"), [(0.1, 10), (3, 22)])
def test_uncertain_match_is_penalised(standard_error, expected):
    lists = [ScoredList(["else"], 10, 96, standard_error), ScoredList(["else"], 22, 100, 0.1)]
    assert Target(100, 0, None).select_list(lists).symbols == expected


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "Pendulum-v1"])
def test_episode_kernel_agrees_with_the_rollout_loop(name):
    env, rng = open_environment(name, max_steps=60, discount=0.9), np.random.default_rng(0)
    evaluator, seeds = ReturnEvaluator(env, use_compiled_dynamics=True), np.arange(5)
    observations = evaluator.vector_env.reset(np.arange(50))[0]
    encoder = FeatureEncoder(env, observations)
    basis = Basis(encoder.inputs)
    variation = RandomVariation(env, basis, z := basis.expand(observations), rng)
    constant = LinearList((variation.sample_rule(z[:0]),))
    population = ListPopulation(
        [variation.mutate_list(constant, n) for n in (1, 2, 3)], basis, encoder
    )
    expected = evaluator.evaluate_population(population, seeds)
    returns, step_count = population.lists.run_compiled_episodes(env, evaluator.vector_env, seeds)
    assert np.allclose(returns, expected)
    assert step_count == evaluator.step_count


def test_continuous_actions_are_tuned_beyond_the_teacher():
    teacher = lambda observation: np.sign(observation[1:])  # noqa: E731
    result = rulepress.distill(teacher, "MountainCarContinuous-v0", effort=0.02, episodes=10)
    assert result.earned.value > 94 > result.teacher.value
    assert result.rules.symbols <= 8
    sizes = [point.rules.symbols for point in result.curve]
    assert (sizes[0], sizes) == (2, sorted(set(sizes)))


@pytest.mark.parametrize("is_binary", [True, False])
def test_multi_binary_and_multi_discrete_actions(is_binary):
    env = Switches(is_binary)
    result = rulepress.distill(env.select_action, env, effort=0.01, episodes=200, max_symbols=9)
    assert result.earned.value > 0.93
    assert result.rules.symbols <= 9
    assert result.rules.predict([0.9, -0.9, 0]) == [1, int(is_binary)]


def test_cart_pole_from_the_command_line(cli, tmp_path):
    arguments = [
        "distill",
        "--policy",
        "user_environments:balance_pole",
        "--env",
        "CartPole-v1",
        "--effort",
        0.05,
    ]
    result = cli(*arguments, "--episodes", 30, "-o", tmp_path / "r.rules", "--json")
    metrics = json.loads(result.out)
    assert (metrics["return"], metrics["teacher_return"], metrics["matches"]) == (500, 500, True)
    assert [point["rules"] for point in metrics["curve"]] == [1] + [2] * (len(metrics["curve"]) - 1)
    assert metrics["rules"] == 2
    assert (
        rulepress.evaluate(tmp_path / "r.rules", "CartPole-v1", episodes=30, seed=99).value == 500
    )


def test_tuning_beats_the_teacher_reproducibly():
    first, second = (
        rulepress.distill(push_with_velocity, "MountainCar-v0", effort=0.1, episodes=100)
        for _ in "12"
    )
    assert str(first.rules) == str(second.rules)
    assert len(first.rules) == 2
    assert first.earned.value > -110 > first.teacher.value


def test_a_weighted_pair_is_found_in_any_environment():
    result = rulepress.distill(
        classify_point, PointClassificationEnv, slack=0.02, effort=0.03, episodes=500
    )
    assert (len(result.rules), result.rules.used_names) == (2, {"x0", "x2"})
    assert result.earned.value > 0.96


def test_categorical_features_and_named_actions():
    class LampCorridor(Corridor):
        def step(self, action):
            reward = float(action == 1 + self.observation["lamp"])
            return self._get_observation(), reward, False, False, {}

        def _get_observation(self):
            self.observation = super()._get_observation()
            return self.observation

    result = rulepress.distill(
        lambda observation: ["back", "on"][observation["lamp"]], LampCorridor,
        decoder=decode_lamp, max_steps=5,
        effort=0.01, episodes=20,
    )  # fmt: skip
    assert (result.earned.value, result.rules.used_names) == (5, {"lamp"})


def test_with_a_model_the_teacher_is_tabulated():
    table = rulepress.learn("CliffWalking-v1")
    result = rulepress.distill(lambda state: table.q[state], "CliffWalking-v1", effort="low")
    assert (result.earned.value, result.earned.exact, result.matches) == (-13, True, True)
    assert [len(point.rules) for point in result.curve] == [1, 2, 3]


def test_missing_match_is_reported():
    result = rulepress.distill(classify_point, PointClassificationEnv, max_rules=1, **QUICK)
    assert not result.matches
    assert "No list matched" in str(result)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (
            "user_environments:raise_error",
            "the policy raised ZeroDivisionError at user_environments.py, line",
        ),
        ("user_environments:balanse_pole", "did you mean 'balance_pole'"),
        ("absent.zip", "no such model"),
        ("user_environments:np", "cannot be called"),
        (lambda observation: 2, "returned '2' for the observation"),
        (lambda observation: -1, "returned '-1'"),
        (lambda observation: 0.5, "returned '0.5'"),
        (lambda observation: None, "returned 'None'"),
        (lambda observation: [1.0, np.nan], "or 2 action values"),
        (lambda observation: [1, 2, 3], "or 2 action values"),
    ],
)
def test_invalid_policy_raises(policy, message):
    with pytest.raises(rulepress.InputError) as error:
        rulepress.distill(policy, "CartPole-v1", **QUICK)
    assert message in str(error.value)


@pytest.mark.parametrize("action", [0, 1])
def test_constant_teacher_gives_one_rule_and_is_not_a_match(action):
    with pytest.warns(rulepress.RulepressWarning, match="no better than random play"):
        result = rulepress.distill(lambda _: action, "CartPole-v1", effort=0.01, episodes=20)
    assert (len(result.rules), result.matches, result.teacher_beats_random) == (1, False, False)
    assert result.random.value > 15 > result.teacher.value


def test_command_fails_for_a_teacher_at_random_level(cli):
    arguments = [
        "--policy",
        "user_environments:push_right",
        "--env",
        "MountainCar-v0",
        "--effort",
        0.01,
    ]
    result = cli("distill", *arguments, "--episodes", 5, "--json")
    assert (result.code, json.loads(result.out)["matches"]) == (1, False)
    assert "normalised observations" in result.err


def test_result_does_not_depend_on_jobs():
    options = {
        "env_args": {"g": 9.0},
        "max_steps": 10,
        "effort": 0.001,
        "episodes": 4,
        "max_rules": 1,
    }
    serial, parallel = (
        rulepress.distill(lambda state: -state[2:], "Pendulum-v1", jobs=jobs, **options)
        for jobs in (1, 2)
    )
    assert (serial.rules, serial.earned) == (parallel.rules, parallel.earned)
