"""Each kind of constructed term is recovered, and holds outside the table's ranges."""

import numpy as np
import pytest

import rulepress
from rulepress.induction.definitions import define_repeated_terms
from rulepress.rules.loader import parse_rules

POLICIES = {
    "weighted sum": ("a b c", 12, "go, stop", "if 3 * a > 2 * b + c then go\nelse stop"),
    "count": (
        "p q r s t u v w z",
        2,
        "go, stop",
        "if p + q + r + s + t + u >= 3 then go\nelse stop",
    ),
    "product": ("a b c", 12, "go, stop", "if a * b > 4 * c then go\nelse stop"),
    "distance": ("a b c", 12, "go, stop", "if abs(a - b) <= c then go\nelse stop"),
    "remainder": ("s", 500, "go, stop", "if s % 17 <= 5 then go\nelse stop"),
    "middle digit": ("s", 500, "go, stop", "if s // 4 % 5 == 2 then go\nelse stop"),
    "formula": ("a b", 24, "0, 1, 2, 3, 4", "if action == (a + b) % 5 then action\nelse 0"),
    "named family": (
        "fee_bus fee_car fee_tram fee_walk",
        6,
        "bus, car, tram, walk",
        "if fee[action] == min(fee_bus, fee_car, fee_tram, fee_walk) then action\nelse bus",
    ),
    "family from data": (
        "a b c d e f g h i j",
        2,
        "v, w, x, y, z",
        "if [h, b, e, j, a][action] == 1 then action\nelse v",
    ),
}


def parse_policy(names, actions, text):
    return parse_rules(f"rulepress 2\nfeature {', '.join(names)}: int\nactions {actions}\n{text}")


def draw_states(names, level_count, count=900):
    states = np.random.default_rng(0).integers(level_count, size=(count, len(names)))
    return dict(zip(names, np.unique(states, axis=0).T, strict=True))


def create_table(reference, states):
    is_chosen = reference.predict(states)[:, None] == np.array(reference.actions)
    return rulepress.read(
        states | {f"q_{a}": is_chosen[:, i] + 1.5 for i, a in enumerate(reference.actions)}
    )


@pytest.mark.parametrize("kind", POLICIES)
def test_a_policy_is_recovered(kind):
    names, level_count, actions, text = POLICIES[kind]
    reference = parse_policy(names := names.split(), actions, text)
    rules = rulepress.extract(create_table(reference, draw_states(names, level_count)))
    assert not rules.exceptions and rules.symbols <= reference.symbols
    wider = draw_states(names, 2 if level_count == 2 else 3 * level_count)
    assert np.mean(rules.predict(wider) == reference.predict(wider)) >= 0.99


def test_a_flag_selects_between_features():
    text = "if [a, b][flag] % 4 == 1 then go\nelse stop"
    reference = parse_policy(["a", "b", "flag"], "go, stop", text)
    states = draw_states(["a", "b", "flag"], 24)
    states["flag"] = states["flag"] % 2
    rules = rulepress.extract(create_table(reference, states))
    assert not rules.exceptions and rules.symbols <= 13


def test_a_signed_square_is_recovered():
    text = "if 4 * x + v * abs(v) > 0 then left\nelse right"
    reference = parse_policy(["x", "v"], "left, right", text)
    x, v = np.indices((41, 21)).reshape(2, -1) - [[20], [10]]
    rules = rulepress.extract(create_table(reference, {"x": x, "v": v}))
    wider = {"x": 3 * x, "v": 2 * v}
    assert rules.symbols <= 8 and np.array_equal(rules.predict(wider), reference.predict(wider))


def test_action_attributes_give_one_rule_for_every_move():
    moves = [(dx, dy) for dx in range(-2, 3) for dy in range(-2, 3) if abs(dx * dy) == 2]
    knowledge = "".join(f"action m{i}: dx = {dx}, dy = {dy}\n" for i, (dx, dy) in enumerate(moves))

    def create_knight_table(radius):
        states = np.indices((2 * radius + 1,) * 2).reshape(2, -1).T - radius
        q = (states @ np.transpose(moves) > 0) + 1.0
        return rulepress.read(
            {"u": states[:, 0], "v": states[:, 1]} | {f"q_m{i}": q[:, i] for i in range(8)}
        )

    rules = rulepress.extract(create_knight_table(8), knowledge=knowledge)
    assert rulepress.verify(rules, create_knight_table(20)).exact


def test_a_pair_of_neighbors_becomes_one_rule_for_every_cell():
    """On a ring, play between two marks; otherwise in any empty cell."""
    rng = np.random.default_rng(0)
    boards = np.unique(rng.integers(3, size=(2500, 8)), axis=0)
    is_between = (np.roll(boards, 1, axis=1) == 1) & (np.roll(boards, -1, axis=1) == 1)
    q = (boards == 0) * (1 + 2 * is_between) + rng.normal(5, 0.05, boards.shape)
    columns = {
        f"{name}{i}": part[:, i] for name, part in (("c", boards), ("q_", q)) for i in range(8)
    }
    rules = rulepress.extract(columns, exceptions=False)
    assert len(rules) == 3 and rules.symbols <= 30
    boards = np.indices((3,) * 8).reshape(8, -1).T
    is_between = (np.roll(boards, 1, axis=1) == 1) & (np.roll(boards, -1, axis=1) == 1)
    values = (boards == 0) * (1 + is_between)
    assert np.array_equal(values[np.arange(len(boards)), rules.predict(boards)], values.max(axis=1))


def test_construction_can_be_turned_off():
    reference = parse_policy(["s"], "go, stop", "if s % 17 <= 5 then go\nelse stop")
    table = create_table(reference, {"s": np.arange(80)})
    assert "%" in str(rulepress.extract(table))
    assert "%" not in str(rulepress.extract(table, constructed_features=False))


def test_a_definition_wins_a_tie():
    reference = parse_policy(["a", "b"], "go, stop", "if a * b > 50 then go\nelse stop")
    table = create_table(reference, draw_states("ab", 20))
    assert "if area" in str(rulepress.extract(table, knowledge="define area = a * b"))


def test_a_comparison_is_found_among_many_features():
    states = draw_states([f"f{index}" for index in range(60)], 20, 1200)
    rules = rulepress.extract(states | {"action": np.where(states["f7"] > states["f41"], "a", "b")})
    assert (rules.symbols, len(rules.exceptions), rules.used_names) == (4, 0, {"f7", "f41"})


def test_repeated_terms_get_names_from_their_parts():
    rules = parse_policy(
        ["s", "s_mod_7", "x", "y"],
        "a, b",
        "if s % 7 > 4 then a\nif s % 7 < 2 and x - y > 0 then b\nif x - y <= 3 then a\nelse b",
    )
    named = define_repeated_terms(rules)
    assert str(named).splitlines()[3:] == [
        "define s_mod_7_2 = s % 7",
        "",
        "if s_mod_7_2 > 4 then a",
        "if s_mod_7_2 < 2 and x > y then b",
        "if x <= y + 3 then a",
        "else b",
    ]
    states = draw_states(["s", "s_mod_7", "x", "y"], 12)
    assert np.array_equal(named.predict(states), rules.predict(states))
