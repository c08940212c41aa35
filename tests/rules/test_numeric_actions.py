"""Rules with `output` lines: the text format, prediction, exports and environments."""

import ctypes
import json
import shutil
import subprocess

import gymnasium
import numpy as np
import pytest
from compiled import CompiledExport
from helpers import load_python_export

import rulepress
from rulepress.rules.loader import parse_rules

PENDULUM = """rulepress 2
feature cos_theta, sin_theta, velocity: float
output torque: float from -2 to 2

if cos_theta > 0.8 then torque = -22 * sin_theta - 4.6 * velocity
else torque = velocity
"""
MIXED = """rulepress 2
feature x, y: float
feature mode: {fast, slow}
output a: float from -1.5
output `b c`: int from 0 to 3
define gap = x - y

if mode == fast and x > 0 then a = 1 / y, `b c` = gap
if gap > 1 then a = abs(gap) * x, `b c` = mode == slow
else a = -7, `b c` = 2 * y + 0.5
"""
STATES = [
    {"x": x, "y": y, "mode": mode}
    for x in (-2.25, 0.5, 3.1)
    for y in (-4, 0.5, 0.7, 2)
    for mode in ("fast", "slow")
]
UNDEFINED_STATE = {"x": 1, "y": 0, "mode": "fast"}


def compute_reference(x, y, mode):
    if mode == "fast" and x > 0:
        a, b = 1 / y, x - y
    else:
        a, b = (abs(x - y) * x, mode == "slow") if x - y > 1 else (-7, 2 * y + 0.5)
    return [max(a, -1.5), int(min(max(b, 0), 3) + 0.5)]


EXPECTED = [compute_reference(**state) for state in STATES]


def test_text_round_trip_and_size():
    assert [str(parse_rules(text)) for text in (PENDULUM, MIXED)] == [PENDULUM, MIXED]
    assert parse_rules(PENDULUM).symbols == 9


def test_predict_and_explain():
    rules = parse_rules(PENDULUM)
    assert rules.predict([[0.9, 0.5, 0], [0, 1, 0.25]]).tolist() == [-2, 0.25]
    assert rules.predict([0, 1, 0.25]) == 0.25
    assert rules.explain([0.9, 0.5, 0]).endswith("action: torque = -2 (clipped from -11)")
    assert rules.explain([0, 1, 1]).startswith("rule 1 does not fire: cos_theta > 0.8 fails")
    assert parse_rules(MIXED).predict(STATES).tolist() == EXPECTED
    with pytest.raises(rulepress.InputError, match="divides by zero"):
        parse_rules(MIXED).predict(UNDEFINED_STATE)


def test_predict_command_writes_a_column_for_each_output(cli, write):
    result = cli("predict", write(MIXED, "r.rules"), write("x,y,mode,a\n3,2,fast,9\n"))
    assert result.out == "x,y,mode,input_a,a,b c\n3,2,fast,9,0.5,1.0\n"


def test_python_export():
    act = load_python_export(parse_rules(MIXED))["act"]
    assert [act(state) for state in [*STATES, UNDEFINED_STATE]] == [*EXPECTED, None]
    state = {"cos_theta": 0, "sin_theta": 1, "velocity": 5}
    assert repr(load_python_export(parse_rules(PENDULUM))["act"](state)) == "2.0"


def test_c_export(tmp_path):
    program, action = CompiledExport(parse_rules(MIXED), tmp_path), (ctypes.c_double * 2)()
    for state, expected in zip(STATES, EXPECTED, strict=True):
        assert program.library.rulepress_act(program._encode_state(state), action) == 0
        assert list(action) == expected
    assert program.library.rulepress_act(program._encode_state(UNDEFINED_STATE), action) == -1


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_javascript_export():
    call = (
        f"console.log(JSON.stringify({json.dumps([*STATES, UNDEFINED_STATE])}.map(rulepress.act)))"
    )
    source = rulepress.export(parse_rules(MIXED), "javascript") + call
    output = subprocess.run(["node"], input=source, text=True, capture_output=True, check=True)
    assert json.loads(output.stdout) == [*EXPECTED, None]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("else torque", "else torqe", "line 6: unknown output 'torqe'"),
        ("else torque = velocity", "else left", "a rule ends in torque = EXPRESSION"),
        ("else torque = velocity", "else torque = 1, torque = 2", "assigned twice"),
        ("output torque", "output torque, brake", "does not assign the output 'brake'"),
        ("output torque: float from -2 to 2", "", "declare the output first"),
        ("from -2 to 2", "from 2 to -2", "exceeds the upper bound"),
        ("float from -2 to 2", "int", "needs integer bounds"),
        ("\n\n", "\nactions a, b\n", "line 4 is for discrete actions"),
    ],
)
def test_invalid_file_names_the_cause(old, new, message):
    with pytest.raises(rulepress.InputError, match=message):
        parse_rules(PENDULUM.replace(old, new))


def test_evaluate_and_create_policy_agree_with_gymnasium():
    rules, env = parse_rules(PENDULUM), gymnasium.make("Pendulum-v1")
    policy, (observation, _), total = rules.create_policy("Pendulum-v1"), env.reset(seed=3), 0
    for _ in range(200):
        action = policy(observation)
        assert env.action_space.contains(action)
        observation, reward, *_ = env.step(action)
        total += reward
    assert rulepress.evaluate(rules, "Pendulum-v1", episodes=1, seed=3).value == pytest.approx(
        total
    )
    with pytest.raises(rulepress.InputError, match="which has discrete actions"):
        parse_rules(
            PENDULUM.replace("cos_theta", "cos1")
            .replace("sin_theta", "sin1")
            .replace("velocity", "velocity1")
        ).create_policy("Acrobot-v1")
    with pytest.raises(rulepress.InputError, match="must return 1 finite number"):
        rulepress.evaluate(lambda _: np.zeros(2), "Pendulum-v1", episodes=1)
