"""The public interface of a RuleSet: size, metadata, single states and released files."""

import json
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rulepress
from rulepress.rules.loader import parse_rules

RELEASED = Path(__file__).parents[1] / "fixtures" / "released"
HEADER = "rulepress 2\nfeature x, y, c0, c1: int\nfeature legal: {red, define}\nactions a, b\n"
SIZES = {
    "if x < -1 then a\nelse b": 4,
    "if 1 < x <= 4.5e-07 and abs(y) in {1, 2} then {a, b}\nelse {b}": 10,
    'define d = min(x, y, 2)\nif d > 0 and legal == "define" then a\nelse b': 11,
    "action a: dx = -1\naction b: dx = 1\nlegal c[action] != action.dx\nelse action": 12,
    "select preference\nif [x, y][action] > 0 then best action\nelse a better than b": 10,
    "select specific\nif x == 1 then -2.5\nelse 0": 4,
}
PAIR = parse_rules("rulepress 2\nfeature x, y: int\nif x < y then less\nelse other")


@pytest.mark.parametrize(("body", "expected"), SIZES.items())
def test_symbols(body, expected):
    assert parse_rules(HEADER + body).symbols == expected


def test_symbols_match_the_reference_counter(shared):
    count = runpy.run_path(shared / "reference_policies" / "policies.py")["count_symbols"]
    table = {(x, y): [x > y, x == 1, 0.5] for x in range(4) for y in range(4)}
    mined = rulepress.extract(table, "associations", keep="all", preferences="best,worst,better")
    for rules in (mined, *(parse_rules(HEADER + body) for body in SIZES)):
        assert rules.symbols == count(str(rules))


@pytest.mark.parametrize("select", ["first", "specific", "preference"])
def test_released_files_decide_as_they_did(select):
    expected = json.loads((RELEASED / "select_predictions.json").read_text())
    rules = rulepress.load(RELEASED / f"select_{select}.rules")
    assert rules.select == select
    assert rules.predict(expected["states"]).tolist() == expected["actions"][select]
    assert list(parse_rules(str(rules))) == list(rules)


def test_metadata_round_trips():
    metadata = {
        "table": {"zeros": "untried", "feature_names": ["a\nif", "#b"], "tolerance": 1e-9},
        "environment": {"id": "Lake-v1", "arguments": {"size": (4, 4), "seed": None}, "lambda": -1},
    }
    rules = replace(PAIR, metadata=metadata)
    assert parse_rules(str(rules)).metadata == metadata
    assert len(str(rules).splitlines()) == len(str(PAIR).splitlines()) + 2


@pytest.mark.parametrize("entries", ["id=print(1)", "id=", "1", "id=x", "a=1) + f(b=2", "**[1]"])
def test_metadata_holds_only_literals(entries):
    with pytest.raises(rulepress.InputError, match="line 2: expected name=value"):
        parse_rules(f"rulepress 2\nenvironment {entries}\nelse a")


@pytest.mark.parametrize(
    "state", [(1, 2), [1, 2], np.array([1.0, 2.0]), ["1", "2"], pd.Series({"y": 2, "x": 1})]
)
def test_predict_takes_a_single_state(state):
    assert PAIR.predict(state) == "less"
    assert isinstance(PAIR.predict(state), str)


def test_an_ambiguous_flat_list_is_a_batch():
    rules = parse_rules("rulepress 2\nfeature x: int\nif x < 2 then low\nelse high")
    assert rules.predict([1, 2]).tolist() == ["low", "high"]
    assert rules.predict([1]).tolist() == ["low"]
    assert [rules.predict(x) for x in (1, np.int8(2), np.array(3.0))] == ["low", "high", "high"]
    assert PAIR.predict(["(1, 2)", "(2, 1)"]).tolist() == ["less", "other"]


def test_only_needed_categories_are_written():
    users = ", ".join(f"user{index}" for index in range(40))
    rules = parse_rules(
        f"rulepress 1\nfeature session, owner: {{{users}, Bob, BOB}}\nfeature light: {{red, green}}\n"
        "if owner == Bob and light == red then a\nelse b"
    )
    assert str(rules).splitlines()[1:4] == [
        "feature session: text",
        "feature owner: {Bob, BOB, ...}",
        "feature light: {red, green}",
    ]
    assert all("user1" not in rulepress.export(rules, to) for to in ("c", "python", "javascript"))
    states = [("user1", owner, "red") for owner in ("Bob", "BOB", "user2")]
    assert parse_rules(str(rules)).predict(states).tolist() == ["a", "b", "b"]


def test_float32_states_give_the_action_of_the_table():
    speeds = np.arange(30) / 10
    frame = pd.DataFrame({"speed": speeds, "action": np.where(speeds == 0.7, "brake", "coast")})
    predicted = rulepress.extract(frame).predict(speeds.astype(np.float32))
    assert predicted.tolist() == frame["action"].tolist()
