"""Every export decides as `predict` does, and gives no action where `predict` refuses a state."""

import itertools
import math
import random

import numpy as np
import pytest
from compiled import CompiledExport
from helpers import load_python_export
from programs import predict_compiled, predict_in_javascript, predict_or_none

import rulepress
from rulepress.rules.loader import parse_rules

HEADER = """rulepress 2
feature x, y, c0, c1, risk_left, risk_stay, risk_right: int
feature speed: float
feature word: {left, stay, Other}
actions left, stay, right
action left: dx = -1
action stay: dx = 0
action right: dx = 1
define far = x > 1
define ratio = x / (y + 1)
define good = x + action.dx == 1 and not far
define step = y * action.dx
"""
STATE_CONDITIONS = [
    "x < 1", "far", "x <= y + 1", "x == x", "y in {0, 2}", "x not in {1, 2}", "word == Other",
    "speed > 0.25", "(x < 0 or y > 1)", "x % 2 == 1", "x // 2 < y", "abs(x - y) == 1", "c[x] == 1",
    "(y != 0 and x / y > 0.5)", "(y == 0 or x % y == 0)", "ratio > 0.4", "[x, y][c0] > 0",
    "[far, speed][x > y] > 0.1", "min(x, y, 1) * max(x, 0) >= 1", "sign(speed) == -x", "0 < y",
]  # fmt: skip
ACTION_CONDITIONS = [
    "good", "word == action", "action != stay", "risk[action] == 0", "[x, y, step][action] > 0",
    "action.dx > x", "(action.dx == 0 or y // action.dx > 0)", "c[action] == 0",
]  # fmt: skip
CONSEQUENTS = {
    "first": ["left", "stay", "right", "action"],
    "specific": ["1", "2.5", "-1", "0.1"],
    "preference": ["best action", "worst action", "best left", "worst stay", "left better than right",
                   "right better than left", "stay better than left"],
}  # fmt: skip


def create_rules(select, generator):
    lines = [f"select {select}"]
    if generator.random() < 0.5:
        lines.append(f"legal {generator.choice(ACTION_CONDITIONS[:-1])} or far")
    for _ in range(5):
        conditions = generator.sample(STATE_CONDITIONS + ACTION_CONDITIONS, generator.randint(1, 3))
        lines.append(f"if {' and '.join(conditions)} then {generator.choice(CONSEQUENTS[select])}")
    if select == "first":
        lines += ["else stay", "key y, speed, word"]
        lines += ["except (1, 0.3, Other) then right", "except (0, 0.1, stay) then left"]
    return parse_rules(HEADER + "\n".join(lines))


def create_states(generator, count):
    return [
        {name: generator.randint(-1, 2) for name in ("x", "y")}
        | {n: generator.randint(0, 1) for n in ("c0", "c1", "risk_left", "risk_stay", "risk_right")}
        | {"speed": generator.choice([-1, 0.1, 0.3, float(np.float32(0.3))])}
        | {"word": generator.choice(["left", "stay", "Other", "new"])}
        for _ in range(count)
    ]


def check_exports(rules, states, directory):
    expected = [predict_or_none(rules, state) for state in states]
    assert list(map(load_python_export(rules)["act"], states)) == expected
    assert list(map(CompiledExport(rules, directory).predict, states)) == expected
    assert predict_in_javascript(rules, states) == expected
    return expected


@pytest.mark.parametrize(("select", "seed"), list(itertools.product(CONSEQUENTS, range(10))))
def test_random_rules(tmp_path, select, seed):
    generator = random.Random(f"{select} {seed}")
    rules, states = create_rules(select, generator), create_states(generator, 150)
    assert parse_rules(str(rules)) == rules
    expected = check_exports(rules, states, tmp_path)
    decided = [
        (s, action) for s, action in zip(states, expected, strict=True) if action is not None
    ]
    if select == "first":
        assert predict_compiled(rules, [s for s, _ in decided]) == [a for _, a in decided]
    if select == "specific":
        value = load_python_export(rules)["value"]
        for state, _ in decided:
            assert [value(state, a) for a in rules.actions] == rules.values(state).tolist()


@pytest.mark.parametrize("rule_count", [1, 120])
def test_a_number_that_is_not_finite_gives_no_action(tmp_path, rule_count):
    lines = "".join(f"if x <= {index + 0.5} then go\n" for index in range(rule_count))
    rules = parse_rules(f"rulepress 1\nfeature x, unused: float\n{lines}else stop")
    states = [{"x": x, "unused": math.nan} for x in (0, 1e300, math.nan, math.inf, -math.inf)]
    assert check_exports(rules, states, tmp_path) == ["go", "stop", None, None, None]


def test_an_inexact_integer_gives_no_action(tmp_path):
    rules = parse_rules("rulepress 1\nfeature x: int\nif x % 2 == 1 then odd\nelse even")
    states = [{"x": x} for x in (2**53 - 1, 2**53 - 2, 2**53 + 1, -(2**53) - 1)]
    assert check_exports(rules, states, tmp_path) == ["odd", "even", None, None]


def test_only_a_rule_that_is_reached_can_be_undefined(tmp_path):
    lines = "if x == 5 then a\nif x / y > 1 then b\nif c[x] == 0 then c\nelse d"
    rules = parse_rules(f"rulepress 1\nfeature x, y, c0, c1: int\n{lines}")
    pairs = [(5, 0), (4, 0), (4, 2), (-1, 1), (1, 1)]
    states = [{"x": x, "y": y, "c0": 1, "c1": 0} for x, y in pairs]
    assert check_exports(rules, states, tmp_path) == ["a", None, "b", None, "c"]


@pytest.mark.parametrize("operator", [">", ">=", "<", "!="])
@pytest.mark.parametrize(
    "term", ["{}", "min(1, {})", "max({}, 1)", "sign({})", "{} % 2", "{} // 2"]
)
def test_an_overflow_has_one_meaning(term, operator):
    condition = f"{term.format('(x * x - x * x)')} {operator} 0"
    rules = parse_rules(f"rulepress 2\nfeature x: float\nif {condition} then 1\nelse 0")
    states, expected = [{"x": 1e200}], [int(operator == "!=")]
    assert rules.predict(states).tolist() == predict_compiled(rules, states) == expected
    assert [load_python_export(rules)["act"](states[0])] == expected


def test_missing_blank_and_respelled_inputs():
    rules = parse_rules(
        "rulepress 1\nfeature light: {Red, Green}\nfeature x: int\n"
        "if light == Red and x > 0 then stop\nelse go"
    )
    states = [{"light": text, "x": 1} for text in ("Red", "red", " RED", "blue", "", None)]
    states += [{"light": "Red"}, {"light": "Red", "x": None}, {"light": "Red", "x": "many"}]
    expected = ["stop", "stop", "stop", "go", None, None, None, None, None]
    assert [predict_or_none(rules, state) for state in states] == expected
    assert list(map(load_python_export(rules)["act"], states)) == expected
    assert predict_in_javascript(rules, states) == expected
    assert rulepress.explain(rules, states[1]).endswith("action: stop")


def test_exceptions_with_sets_of_actions(tmp_path):
    lines = "if x < 3 then {a}\nelse {a, b}\nexcept (1) then {b, c}\nexcept (7) then {c}"
    rules = parse_rules(f"rulepress 2\nfeature x: int\nactions a, b, c\n{lines}")
    expected = [("a",), ("b", "c"), ("a", "b"), ("c",)]
    assert check_exports(rules, [{"x": x} for x in (0, 1, 5, 7)], tmp_path) == expected


def test_text_cannot_close_a_script_element():
    text = "</script><!--\u2028"
    rules = rulepress.extract({(text, 0): [1.0, 0.0], ("b", 0): [0.0, 1.0]})
    assert "</" not in rulepress.export(rules, "javascript")


@pytest.mark.parametrize(
    "term",
    [
        "9007199254740992 + 1",
        "sign(x) * 9007199254740992 + (x > 0)",
        "min(x * 1e20, 9007199254740992) + 1",
        "large + sign(x)",
        "[large, x][x < 0] - -1",
        "(3002399751580331 * 3) // sign(x)",
    ],
)
def test_integer_subexpressions_round_as_float64(tmp_path, term):
    header = "rulepress 2\nfeature x: int\ndefine large = 9007199254740992\n"
    rules = parse_rules(f"{header}if {term} > 9007199254740992 * x then exact\nelse rounded")
    assert check_exports(rules, [{"x": 1}], tmp_path) == ["rounded"]
