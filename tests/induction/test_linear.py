"""Linear lists, and `extract` on logged continuous actions."""

import json

import numpy as np
import pandas as pd
import pytest

import rulepress
from rulepress.induction.linear.regression import fit_condition, fit_stepwise

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (1500, 3))
TORQUE = np.where(X[:, 0] > 0.4, -6 * X[:, 1] - 1.5 * X[:, 2], 0.8 * X[:, 2] + 0.25).clip(-2, 2)


def get_rule_lines(rules):
    lines = (line.partition("#")[0].strip() for line in str(rules).splitlines())
    return [line for line in lines if line.startswith(("if", "else", "output"))]


def test_stepwise_fit_equals_least_squares_on_its_support():
    z = np.c_[np.ones(1500), X, X[:, 0] + X[:, 1] + 0.2 * RNG.normal(size=1500)]
    y = X[:, 0] + X[:, 1] + 0.01 * RNG.normal(size=1500)
    expected = [0, *np.linalg.lstsq(X[:, :2], y)[0], 0, 0]
    assert np.allclose(fit_stepwise(z, y, np.full(5, 0.05)), expected)


def test_condition_finds_a_sparse_plane():
    z, gains = np.c_[np.ones(1500), X], np.sign(X[:, 0] - 2 * X[:, 2] - 0.3)
    form = fit_condition(z, gains, np.full(4, 5.0))[1]
    assert np.allclose(form / form[1], [-0.3, 1, 0, -2], atol=0.05)


def test_clipped_piecewise_controller_is_recovered_from_a_log(cli, tmp_path):
    frame = pd.DataFrame(X, columns=["cos_theta", "sin_theta", "velocity"])
    frame = frame.assign(action=TORQUE, reward=-(X[:, 0] ** 2), episode=np.arange(1500) // 50)
    frame.to_csv(log := tmp_path / "log.csv", index=False)
    metrics = json.loads(cli("extract", log, "-o", tmp_path / "r.rules", "--json").out)
    assert (metrics["symbols"], metrics["exact"]) == (11, True)
    assert get_rule_lines(rulepress.load(tmp_path / "r.rules")) == [
        "output u: float from -2 to 2",
        "if cos_theta > 0.4 then u = -6 * sin_theta - 1.5 * velocity",
        "else u = 0.8 * velocity + 0.25",
    ]
    assert cli("verify", tmp_path / "r.rules", log).code == 0
    frame.assign(action=TORQUE + 0.1).to_csv(log, index=False)
    assert not rulepress.verify(tmp_path / "r.rules", log)
    assert rulepress.verify(tmp_path / "r.rules", log, max_error=0.11)


def test_buffer_with_vector_actions_noise_and_a_product():
    actions = np.c_[3 * X[:, 0] * X[:, 1], X[:, 2] - 0.5] + 0.01 * RNG.normal(size=(1500, 2))
    rules = rulepress.extract({"observations": X, "actions": actions, "rewards": X[:, 0]})
    assert (len(rules), len(rules.outputs)) == (1, 2)
    assert rules.symbols <= 9
    assert np.allclose(rules.predict([2, 2, 2]), [12, 1.5], atol=0.1)


def test_environment_gives_names_bounds_and_a_return():
    log = {"observations": X, "actions": TORQUE[:, None], "rewards": X[:, 0]}
    rules = rulepress.extract(log, env="Pendulum-v1", episodes=2, max_rules=1)
    assert (len(rules), get_rule_lines(rules)[0]) == (1, "output torque: float from -2 to 2")
    assert rules.result.mean_return == rulepress.evaluate(rules, episodes=2).value
    with pytest.raises(rulepress.InputError, match="is for discrete actions"):
        rulepress.extract(log, "patterns")


def test_fractional_actions_of_a_grid_controller_stay_discrete():
    x, y = np.mgrid[:40, :40].reshape(2, -1) / 10
    table = rulepress.read(pd.DataFrame({"x": x, "y": y, "action": x}))
    assert (len(table.actions), table.outputs) == (40, ())


@pytest.mark.parametrize(
    "formula",
    ["0.5 * x - 2 * v * abs(v)", "3 * abs(x - goal) + v", "2 * x * v * goal", "min(x * v, goal)"],
)
def test_composed_term_is_recovered_and_extrapolates(formula):
    rng = np.random.default_rng(0)

    def create_log(scale):
        states = pd.DataFrame(
            rng.uniform(-scale, scale, (1500, 4)), columns=["x", "v", "goal", "z"]
        )
        return states, eval(formula, {"min": np.minimum}, dict(states.items()))

    states, actions = create_log(1)
    rules = rulepress.extract(states.assign(action=actions + rng.normal(0, 0.01, len(actions))))
    assert len(rules) == 1 and rules.symbols <= 8
    states, actions = create_log(3)
    low, high = rules.outputs[0].low, rules.outputs[0].high
    assert np.allclose(rules.predict(states), actions.clip(low, high), rtol=0.02, atol=0.1)
