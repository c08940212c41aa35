"""`prove` and `diff` agree with brute force, on domains with values beside every threshold."""

import itertools
import json
import math
import random
from dataclasses import replace

import numpy as np
import pytest
from random_rules import STATES, create_condition, create_rules, decide_all, evaluate_condition

import rulepress
from rulepress.expressions.nodes import Name, Operation
from rulepress.expressions.operators import OPERATORS
from rulepress.expressions.printer import format_expression
from rulepress.rules.loader import parse_rules

SELECTORS = ["first", "legal", "preference", "specific"]
ARITHMETIC = [o for o in OPERATORS.values() if o.result_kind == "number" and not o.is_internal]


def parse(text):
    return parse_rules(f"rulepress 2\n{text}")


def list_actions(decision):
    return decision if isinstance(decision, tuple) else (decision,)


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("seed", range(4))
def test_prove_matches_brute_force(selector, seed):
    generator = random.Random(seed)
    rules = create_rules(generator, selector)
    decisions = decide_all(rules)
    for _ in range(4):
        condition = " and ".join(create_condition(generator) for _ in range(3))
        action, operator = generator.choice("abc"), generator.choice(["==", "!="])
        violations = [
            state
            for state, decision, holds in zip(
                STATES, decisions, evaluate_condition(condition), strict=True
            )
            if holds and any((a == action) == (operator == "==") for a in list_actions(decision))
        ]
        result = rulepress.prove(rules, f"{condition} and action {operator} {action}")
        assert result.status == ("refuted" if violations else "proved")
        assert result.arithmetic == "float64"
        if violations:
            assert evaluate_condition(condition, [result.counterexample])[0]
            assert result.action == decide_all(rules, [result.counterexample])[0]


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("seed", range(4))
def test_diff_regions_cover_exactly_the_differences(monkeypatch, selector, seed):
    monkeypatch.setattr("rulepress.evaluation.smt.equivalence.MAX_REGION_CONDITIONS", 99)
    first = create_rules(random.Random(seed), selector)
    lines = str(first).splitlines()
    indices = [index for index, line in enumerate(lines) if line.startswith("if")]
    del lines[indices[seed % len(indices)]]
    second = parse_rules("\n".join(lines))
    pairs = zip(decide_all(first), decide_all(second), strict=True)
    is_different = np.array([set(list_actions(a)) != set(list_actions(b)) for a, b in pairs])
    result = rulepress.diff(first, second, max_regions=200)
    assert result.status == ("different" if is_different.any() else "equivalent")
    assert result.is_complete
    keys = [state for state, _ in first.exceptions]
    is_excepted = np.array([any(state | key == state for key in keys) for state in STATES])
    covered = np.zeros(len(STATES), bool)
    for region in result.regions:
        assert evaluate_condition(region.condition, [region.state])[0]
        covered |= evaluate_condition(region.condition) & ~(
            is_excepted & region.excludes_exceptions
        )
    assert np.array_equal(covered, is_different)


@pytest.mark.parametrize("operator", ARITHMETIC, ids=lambda operator: operator.name)
@pytest.mark.parametrize(("kind", "numbers"), [("int", [-7, 2]), ("float", [-0.3, 0.1])])
def test_each_operator_admits_its_float64_result(operator, kind, numbers):
    names = "ab"[: operator.arity[0]]
    text = format_expression(Operation(operator.name, tuple(map(Name, names))))
    rules = parse(f"feature a, b: {kind}\nelse 0")
    for a, b in itertools.product(numbers, repeat=2):
        expected = float(operator.ufunc(*np.array([a, b], float)[: len(names)]))
        assume = [f"a == {a}", f"b == {b}"]
        assert rulepress.prove(rules, f"{text} == {expected}", assume=assume).status == "refuted"
        if operator.smt:
            assert rulepress.prove(rules, f"{text} != {expected}", assume=assume)


@pytest.mark.parametrize(
    ("kind", "never", "is_possible"),
    [
        ("float", "0.1 < x < 0.10000000000000002", False),
        ("float", "0.1 < x < 0.10000000000000003", True),
        ("float", "x - y < 0 and x >= y", False),
        ("float", "abs(x - y) != abs(y - x)", False),
        ("float", "y > 0 and x + y < x", False),
        ("float", "x + 1 == x", True),
        ("float", "x > 0 and x * 0.1 == 0", True),
        ("float", "not x * 2 - y * 2 <= 0 and x == y", True),
        ("float from -9 to 9", "not x * 2 - y * 2 <= 0 and x == y", False),
        ("float", "x == 0.1 and x + 0.2 != 0.3", True),
        ("int", "x + 2 == x + 1", True),
        ("int", "x - y < 0 and x >= y", False),
        ("int", "x > 1e16", False),
        ("int", "x % 5 + 5 * (x // 5) != x and 0 < x < 1000", False),
    ],
)
def test_rounding_and_overflow_are_modelled(kind, never, is_possible):
    result = rulepress.prove(parse(f"feature x, y: {kind}\nelse 0"), never)
    assert (result.status, result.arithmetic) == ("refuted" if is_possible else "proved", "float64")
    if is_possible:
        assert eval(never, {name: float(value) for name, value in result.counterexample.items()})


def test_a_real_number_proof_is_labelled(monkeypatch):
    monkeypatch.setattr("rulepress.evaluation.smt.solver.MAX_REFINEMENTS", 0)
    result = rulepress.prove(parse("feature x: float\nelse 0"), "x + 1 == x")
    assert (result.status, result.arithmetic) == ("proved", "real")
    assert "real numbers only" in str(result)


def test_exceptions_match_float32_values():
    rules = parse("feature x: float\nelse a\nexcept (0.7) then b")
    result = rulepress.prove(rules, "action == b and x != 0.7")
    assert result.counterexample == {"x": float(np.float32(0.7))}


def test_unlisted_categories_count_only_if_declared():
    text = "feature c: {{red, green{}}}\nif c == red then a\nif c == green then b\nelse d"
    assert rulepress.prove(parse(text.format("")), "action == d")
    assert rulepress.prove(parse(text.format(", ...")), "action == d").action == "d"


def test_an_undefined_state_has_no_action():
    rules = parse("feature gap: int\nif 1 / gap < 9 then brake\nelse brake")
    assert rulepress.prove(rules, "action != brake").counterexample == {"gap": 0}
    result = rulepress.prove(rules, "action != brake and gap > 0")
    assert result
    assert result.undefined_state == {"gap": 0}


def test_numeric_outputs_and_values():
    text = "feature v: float from -8 to 8\noutput u: float from -2 to 2\n"
    text += "if v > 0 then u = -3 * v\nelse u = {}"
    rules = parse(text.format("1"))
    assert rulepress.prove(rules, "abs(u) > 2 or v > 0 and action > 0").arithmetic == "float64"
    assert -2 <= rulepress.prove(rules, "u < -1").action["u"] < -1
    assert rulepress.diff(parse(text.format("2")), parse(text.format("5")))
    assert [r.condition for r in rulepress.diff(rules, parse(text.format("2"))).regions] == [
        "v <= 0"
    ]
    values = parse("feature x, y: int\nselect specific\nif x == 1 then 0.1\nif y == 1 then 0.2")
    assert rulepress.prove(values, "value < 0.1 or value > 0.2").arithmetic == "float64"
    assert rulepress.prove(values, "0.1 < value < 0.2").action == (0.1 + 0.2) / 2
    other = parse("feature x, y: int\nselect specific\nif x == 1 then 0.1\nif y == 1 then 0.3")
    assert rulepress.diff(values, other).is_complete


def test_diff_across_definitions_and_selectors():
    first = parse("feature x, g: int\ndefine d = g - x\nif d < 0 then left\nelse right")
    second = parse("feature g, x: int\ndefine d = x - g\nif d > 0 then left\nelse right")
    third = parse(
        "feature x, g: int\nselect preference\nif g < x then best left\nif g > x then best right"
    )
    assert rulepress.diff(first, second).arithmetic == "float64"
    (region,) = rulepress.diff(first, third).regions
    assert (region.state["x"], region.first, region.second) == (region.state["g"], "right", None)
    assert rulepress.diff(first, third, assume="d != 0")


def test_diff_weights_regions_by_a_table(write):
    table = write("x,left,right\n" + "".join(f"{x},{int(x < 4)},0.5\n" for x in range(10)))
    first = parse("feature x: int\nif x < 4 then left\nelse right")
    second = parse("feature x: int\nif x < 7 then left\nif x > 8 then left\nelse right")
    result = rulepress.diff(first, second, table)
    assert [
        (r.condition, round(r.weight, 9), r.first_agreement, r.second_agreement)
        for r in result.regions
    ] == [
        ("4 <= x < 7", 0.3, 1, 0),
        ("x > 8", 0.1, 1, 0),
    ]
    assert math.isclose(result.weight, 0.4)


@pytest.mark.parametrize("selector", ["first", "legal"])
@pytest.mark.parametrize("seed", range(3))
def test_diff_of_moved_and_repeated_rules_matches_brute_force(selector, seed):
    generator = random.Random(seed)
    first = create_rules(generator, selector)
    decisions, indices = decide_all(first), range(len(first) - 1)
    for is_repeated in (False, True) * 2:
        listed, (source, target) = list(first.rules), generator.sample(indices, 2)
        listed.insert(target, listed[source] if is_repeated else listed.pop(source))
        second = replace(first, rules=tuple(listed))
        expected = "equivalent" if decide_all(second) == decisions else "different"
        assert rulepress.diff(first, second, max_regions=1).status == expected


def test_diff_takes_reading_options(cli, write):
    table = write("x,left,right\n0,1.5,2.5\n1,1.5,2.5\n")
    first, second = (write(f"rulepress 2\nfeature x: int\nelse {a}", a) for a in ("left", "right"))
    assert rulepress.diff(first, second, table).regions[0].first_agreement == 0
    assert rulepress.diff(first, second, table, minimize=True).regions[0].first_agreement == 1
    assert rulepress.diff(first, second, table, tolerance=0.5).regions[0].first_agreement == 1
    assert cli("diff", first, second, table, "--minimize").code == 1
    assert "--minimize needs a table" in cli("diff", first, second, "--minimize").err


def test_a_long_region_is_named_by_its_rules(write):
    names = [f"f{index}" for index in range(15)]
    text = f"feature {', '.join(names)}: int\n" + "".join(f"if {n} > 0 then a\n" for n in names)
    first, second = parse(text + "else b"), parse(text + "if f0 < -3 then c\nelse b")
    table = write(f"{','.join(names)},action\n-9,{'0,' * 14}b\n-9,{'1,' * 14}a\n")
    result = rulepress.diff(first, second, table)
    assert [(r.condition, r.rules, r.weight) for r in result.regions] == [
        ("f0 < -3", (16, 16), 0.5)
    ]
    assert result.is_complete


def test_diff_weights_regions_by_an_environment():
    header = "feature row, col: int\nactions left, down, right, up\n"
    first = parse(header + "if col < 2 then right\nif row < 3 then down\nelse right")
    second = parse(header + "if col < 2 then right\nif row < 2 then down\nelse right")
    options = {"env": "FrozenLake-v1", "env_args": {"is_slippery": False}}
    for episodes in (None, 2):
        result = rulepress.diff(first, second, episodes=episodes, **options)
        assert (result.first_return, result.second_return) == (1, 0)
        assert math.isclose(result.regions[0].weight, (1 / 6 + 1 / 5) / 2)


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (["--never", "gap < 2 and action == go"], 0, "Proved"),
        (["--never", "gap < 3 and action == go"], 1, "gap=2"),
        (["--never", "action == go", "--assume", "gap < 9", "--assume", "gap < 1"], 0, "Proved"),
        (["--never", "action == go", "--timeout", "0"], 3, "Unknown"),
        (["--never", "gap < 2 and sped > 1"], 2, "column 13: unknown feature 'sped'"),
        (["--never", "action == 'goo'"], 2, "column 12: 'goo' is not a value of action"),
        (["--never", "gap < < 2"], 2, "column 7"),
        (["--never", "gap <"], 2, "column 6"),
        (["--never", "1 / gap > 2"], 2, "divides by zero where gap = 0"),
        (["--never", "gap > 0", "--assume", "gap < 0"], 2, "no state satisfies --assume"),
        (["--never", "gap > 0", "--never", "gap < 0"], 2, "once"),
    ],
)
def test_exit_codes(cli, write, arguments, code, text):
    path = write("rulepress 2\nfeature gap: int from 0\nif gap < 2 then brake\nelse go", "a.rules")
    result = cli("prove", path, *arguments)
    assert (result.code, text in result.out + result.err) == (code, True)


def test_json_counterexamples_can_be_explained(cli, write):
    text = 'rulepress 2\nfeature x: float\nfeature sky: {{clear, "a b"}}\n'
    text += 'if x < {} and sky == "a b" then a\nelse b'
    first, second = write(text.format(0.3), "a.rules"), write(text.format(0.4), "b.rules")
    assert cli("diff", first, first).code == 0
    assert cli("diff", first, second, "--timeout", "0").code == 3
    for arguments in (["diff", first, second], ["prove", second, "--never", "action == a"]):
        result = cli(*arguments, "--json")
        state = json.loads(result.out)["counterexample"]
        assert result.code == 1
        assert "action: a" in cli("explain", second, *(f"{k}={v}" for k, v in state.items())).out
