"""Exported productions decide in the real kernel as `predict` does."""

import random
from itertools import product

import numpy as np
import pytest
from helpers import generate_tables, list_states
from hypothesis import given, settings
from hypothesis import strategies as st

import rulepress
from rulepress.expressions.operators import OPERATORS, is_function
from rulepress.productions.kernel import Soar
from rulepress.productions.nodes import format_symbol
from rulepress.productions.parser import parse_productions
from rulepress.rules.loader import parse_rules

HEAD = """rulepress 1
feature x0, x1, x2: int
feature y: float
feature c, d: {R, G, "1"}
actions up, "go left", down
action up: dx = 1, side = R
action "go left": dx = -2, side = G
action down: dx = 0.5, side = 1
"""


def assert_matches_predict(rules, states, directory):
    path = directory / "rules.soar"
    rulepress.export(rules, "soar", path)
    with Soar() as soar:
        assert "arning" not in soar.execute(f"source {{{path}}}")
        for state, expected in zip(states, rules.predict(states).tolist(), strict=True):
            soar.set_inputs(state)
            output = soar.run_decision()
            if not rules.actions:
                assert output["value"] == [pytest.approx(expected, abs=1e-6)]
            else:
                expected = (
                    expected if isinstance(expected, tuple) else [expected] * (expected is not None)
                )
                assert sorted(output.get("action", []), key=str) == sorted(expected, key=str), state


class RuleGenerator:
    """Generates random rules that cover the whole expression language."""

    def __init__(self, seed):
        self.choose = random.Random(seed).choice
        self.numbers = ["x0", "x1", "y", "2", "-1", "0.1", "action.dx", "x[action]"]
        self.conditions = ["c == R", "c != d", 'd in {G, "1"}', "action == up", "action.side == c"]

    def generate_number(self, depth):
        if not depth:
            return self.choose(self.numbers)
        a, b = self.generate_number(depth - 1), self.generate_number(self.choose(range(depth)))
        divisor = self.choose(["3", "-2", "0.1", f"(abs({b}) + 0.3)", f"(-1 - abs({b}))"])
        return self.choose(
            [
                f"({a} {self.choose('+-*')} {b})",
                f"({a} {self.choose(['/', '//', '%'])} {divisor})",
                f"{self.choose(['abs', 'sign', '-'])}({a})",
                f"{self.choose(['min', 'max'])}({a}, {b}, -0.5)",
                f"x[{a} > 0]",
                f"(({self.generate_condition(depth - 1)}) + 0)",
            ]
        )

    def generate_condition(self, depth):
        a, b = self.generate_number(depth), self.generate_number(self.choose(range(depth + 1)))
        options = [f"{a} {sign} {b}" for sign in ("==", "!=", "<", "<=", ">", ">=")]
        options += [
            f"{a} {self.choose(['in', 'not in'])} {{0, 1, 0.5}}",
            self.choose(self.conditions),
        ]
        if depth:
            p, q = self.generate_condition(depth - 1), self.generate_condition(depth - 1)
            options += [f"({p} or {q})", f"not ({p} and {q})", f"(x2 != 0 and {a} / x2 > 0)"]
        return self.choose(options)

    def generate_rules(self, select):
        lines = [
            f"define n = {self.generate_number(2)}",
            f"define t = {self.generate_condition(1)}",
            "define e = c",
        ]
        self.numbers += ["n", "t"]
        self.conditions += ["t", "e == d"]
        lines += [
            f"select {select}",
            self.choose(["", f"legal {self.generate_condition(0)} or x2 > 0"]),
        ]
        actions = ["up", '"go left"', "down"]
        for _ in range(6):
            consequent = {
                "first": self.choose([*actions, "action"]),
                "specific": self.choose(["0.1", "0.2", "0.3", "-1"]),
                "preference": self.choose(
                    [
                        f"{self.choose(['best', 'worst'])} {self.choose([*actions, 'action'])}",
                        f"{self.choose(actions)} better than {self.choose(actions)}",
                    ]
                ),
            }[select]
            conditions = [
                self.generate_condition(self.choose([0, 1, 2]))
                for _ in range(self.choose([1, 2, 3]))
            ]
            lines.append(f"if {' and '.join(conditions)} then {consequent}")
        if select == "first":
            lines += ["if x0 > 0 then {down, up}", "else down"]
        return parse_rules(HEAD + "\n".join(lines))

    def generate_state(self):
        integers = {
            f"x{index}": self.choose([int, float])(self.choose(range(-2, 4))) for index in range(3)
        }
        texts = {name: self.choose(["R", "G", "1", "unseen"]) for name in "cd"}
        return integers | texts | {"y": self.choose([0.1, 0.3, 1, -0.0, 0.5, -2.7, 1 + 2**-52])}


@pytest.mark.parametrize("select", ["first", "specific", "preference"])
def test_random_rules(select, tmp_path):
    for seed in range(25):
        generator = RuleGenerator(seed)
        assert_matches_predict(
            generator.generate_rules(select),
            [generator.generate_state() for _ in range(40)],
            tmp_path,
        )


@settings(max_examples=25)
@given(generate_tables(), st.booleans())
def test_names_with_special_characters(tmp_path, table, permissive):
    rules = rulepress.extract(table, effort=0, permissive=permissive)
    assert_matches_predict(rules, list_states(table), tmp_path)


@given(st.text('ab1|\\{}"#;<>^ .\n\r\t-$[é', max_size=6))
def test_text_stays_text(text):
    source = f"sp {{copy (state <s> ^io <io>) (<io> ^input-link.{format_symbol(text)} {format_symbol(text)} "
    source += f"^output-link <out>) --> (<out> ^said {format_symbol(text)})}}"
    with Soar() as soar:
        soar.execute(source)
        soar.set_inputs({text: text})
        assert soar.run_decision() == {"said": [text]}
    if "\r" not in text:
        assert parse_productions(source)[0].actions[0].value == text


def test_a_name_cannot_run_a_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "x| 1) --> (halt)}\noutput log made\nsp {y (state <s> ^|"
    table = rulepress.Table.from_q(np.eye(2), feature_names=[name], action_names=[name, "} {"])
    assert_matches_predict(rulepress.extract(table), list_states(table), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["rules.soar"]
    with pytest.raises(rulepress.InputError, match="Soar cannot hold"):
        rulepress.export(rulepress.extract(table.rename(["a\0b"])), "soar")


def test_values_and_long_chains(tmp_path):
    head = "rulepress 1\nfeature x: int\ndefine d0 = x\n"
    chain = "".join(f"define d{n + 1} = max(d{n}, -9) % 7 + 1\n" for n in range(40))
    ties = "".join(f"if x != {n} then {n / 7}\n" for n in range(110))
    rules = parse_rules(f"{head}{chain}select specific\n{ties}if d40 > 3 and x < 5 then -1")
    assert_matches_predict(rules, [{"x": x} for x in range(-2, 9)], tmp_path)


def test_an_idle_agent_keeps_deciding(tmp_path, taxi, taxi_rules):
    states = list_states(rulepress.read(taxi))
    assert_matches_predict(rulepress.load(taxi_rules), states[:1] * 300 + states, tmp_path)


@pytest.mark.parametrize("select", ["first", "specific"])
def test_wide_rules_and_sums(tmp_path, select):
    names = [f"x{index}" for index in range(50)]
    bounds, total = " and ".join(f"{name} < 0.99" for name in names), " + ".join(names)
    head = f"rulepress 1\nfeature {', '.join(names)}: float\nselect {select}\n"
    rules = parse_rules(f"{head}if {bounds} then 1\nif {total} > 25 then 2\nelse 3")
    rows = np.random.default_rng(0).random((30, 50)).tolist()
    assert_matches_predict(rules, [dict(zip(names, row, strict=True)) for row in rows], tmp_path)


def assert_rejects_as_predict(rules, states, directory):
    """Return the number of states that `predict` refuses, after checking them and the others."""
    valid, invalid = [], []
    for state in states:
        try:
            rules.predict([state])
            valid.append(state)
        except rulepress.InputError:
            invalid.append(state)
    assert_matches_predict(rules, valid, directory)
    with Soar() as soar:
        soar.execute(rulepress.export(rules, "soar"))
        for state in invalid:
            soar.set_inputs(valid[0])  # an earlier answer must be retracted
            soar.run_decision()
            soar.set_inputs(state)
            assert soar.run_decision() == {}, state
    return len(invalid)


@pytest.mark.parametrize(
    "body",
    [
        "actions a, b\nif y / n > 0 then a\nif x[i] > 0 and c == Red then a\nelse b",
        "actions a, b\nselect preference\nif y // n > 0 then best a\nif x[i] > 0 or c == Red then worst a",
        "actions a, b\nselect specific\nif y % n > 0 then 1\nif x[i] > 0 and c == Red then 2",
        "define r = y / n\nselect specific\nif r > 0 then 1\nif x[i] > 0 and c == Red then 2",
    ],
)
def test_invalid_input_gives_no_action(body, tmp_path):
    rules = parse_rules(
        f"rulepress 2\nfeature x0, x1, i, n: int\nfeature y: float\nfeature c: {{Red, G}}\n{body}"
    )
    state = {"x0": 1, "x1": 0, "i": 0, "n": 2, "y": -1.5, "c": "Red"}
    changes = [
        ("y", np.nan), ("y", np.inf), ("y", "text"), ("n", 0), ("i", -1), ("i", 2), ("i", 0.5),
        ("c", ""), ("x1", 2**53 + 1),
    ]  # fmt: skip
    invalid = [state | {name: value} for name, value in changes]
    invalid += [{name: state[name] for name in state if name != missing} for missing in state]
    valid = [state, state | {"i": 1}, state | {"c": "red"}, state | {"c": "unseen"}]
    assert assert_rejects_as_predict(rules, valid + invalid, tmp_path) == len(invalid)


def test_a_guarded_or_unreached_division_is_valid(tmp_path):
    rules = parse_rules(
        "rulepress 2\nfeature x, y: int\nactions a, b\n"
        "if x == 0 then b\nif y != 0 and x / y > 1 then a\nif y / x > 1 then a\nelse b"
    )
    states = [{"x": x, "y": y} for x in range(3) for y in range(4)]
    assert assert_rejects_as_predict(rules, states, tmp_path) == 0


@pytest.mark.parametrize("legality", ["", "legal action != c or x < 2"])
def test_exceptions(legality, tmp_path):
    rules = parse_rules(
        "rulepress 2\nfeature x: int\nfeature y: float\nfeature light: {Red, Green}\n"
        f"actions a, b, c\n{legality}\nif x < 1 then a\nelse b\n"
        "except (0, 0.7, Red) then b\nexcept (1, 0.7, Red) then c\nexcept (2, 1, Green) then c\n"
        "except (1, 0.1, Green) then {a, c}"
    )
    states = [
        {"x": x, "y": y, "light": light}
        for x in (0, 1, 2.0)
        for y in (0.1, 0.7, float(np.float32(0.7)), 0.71, 1)
        for light in ("Red", "red", "Green")
    ]
    assert {"c", ("a", "c")} <= set(rules.predict(states).tolist())
    assert_matches_predict(rules, states, tmp_path)


@pytest.mark.parametrize("name", list(filter(is_function, OPERATORS)))
def test_every_function(name, tmp_path):
    call = f"{name}({', '.join('xyz'[: OPERATORS[name].arity[1]])})"
    rules = parse_rules(
        f"rulepress 2\nfeature x, y, z: int\nactions a, b\ndefine d = {call}\nif d > 0 then a\nelse b"
    )
    states = [dict(zip("xyz", row, strict=True)) for row in product((-2, 0, 1), repeat=3)]
    assert_matches_predict(rules, states, tmp_path)


def test_lookups_by_member_list_and_action_name(tmp_path):
    rules = parse_rules(
        "rulepress 2\nfeature danger_up, danger_down, x, flag: int\nactions up, down\n"
        "define twice = 2 * x\nif [x, twice][flag] > 1 and danger[action] == 0 then action\nelse down"
    )
    names = [feature.name for feature in rules.features]
    states = [dict(zip(names, row, strict=True)) for row in product(range(3), repeat=4)]
    assert assert_rejects_as_predict(rules, states, tmp_path) > 0
