"""The default list learner on degenerate tables, extreme magnitudes and tight size limits."""

import numpy as np
import pytest

import rulepress
from rulepress.rules.loader import parse_rules

LEGAL = "action != go or a > 5"  # 4 symbols
LONG_DEFINITION = "define margin = a - b + 0 * (a + b + a + b + a + b + a + b) + a // 29"


@pytest.fixture(params=[30, 150], ids=["unvalidated", "validated"])
def grid(request):
    """Two integer features, in distinct states."""
    return np.divmod(np.random.default_rng(0).permutation(900)[: request.param], 30)


def create_columns(features, best, actions=("go", "stop"), scale=1.0):
    noise = 0.05 * np.random.default_rng(1).normal(size=(len(actions), len(best)))
    return features | {
        f"q_{action}": scale * (1.5 + (best == index) + noise[index])
        for index, action in enumerate(actions)
    }


def test_constant_features_and_tied_values(grid):
    a, b = grid
    constants = {"c": 0 * a, "d": 0 * a + 0.5, "e": ["x"] * len(a)}
    rules = rulepress.extract(create_columns({"a": a, "b": b} | constants, a > b))
    assert (rules.symbols, rules.used_names) == (4, {"a", "b"})
    tied = {"a": a, "b": b, "q_go": 0 * a + 1.5, "q_stop": 0 * a + 1.5}
    assert rulepress.extract(tied).symbols == 1


@pytest.mark.parametrize("method", ["lists", "associations"])
def test_one_action(grid, method):
    a, b = grid
    rules = rulepress.extract({"a": a, "b": b, "action": ["go"] * len(a)}, method)
    assert rules.predict({"a": 99, "b": 99}) == "go"


@pytest.mark.parametrize("scale", [1e-300, 1e20, 1e300])
def test_features_and_values_of_extreme_magnitude(grid, scale):
    a, b = grid
    best = (a > 9) & (b > 9)
    rules = rulepress.extract(create_columns({"a": a * scale, "b": b * scale}, best, scale=scale))
    assert rules.symbols <= 7 and not rules.exceptions
    predicted = parse_rules(str(rules)).predict({"a": a * scale, "b": b * scale})
    assert np.array_equal(predicted == "stop", best)


def test_numeric_actions_in_any_order(grid):
    a, b = grid
    actions = (10, -3, 7, 2)
    rules = rulepress.extract(create_columns({"a": a, "b": b}, (a + b) % 4, actions))
    assert np.array_equal(rules.predict({"a": a, "b": b}), np.take(actions, (a + b) % 4))


def test_an_action_formula_among_300_actions(grid):
    a, b = grid
    rules = rulepress.extract(create_columns({"a": a, "b": b}, 10 * a, range(300)))
    assert rules.symbols <= 5 and rules.predict({"a": 17, "b": 0}) == 170


def test_more_action_columns_than_states():
    a = np.arange(30)
    table = rulepress.read(create_columns({"a": a}, a, [f"m{index}" for index in range(70)]))
    assert (len(table), len(table.actions)) == (30, 70)
    assert rulepress.extract(table).predict({"a": 7}) == "m7"


def test_max_symbols_counts_the_legality(grid):
    a, b = grid
    columns = create_columns({"a": a, "b": b}, a > b)
    assert rulepress.extract(columns, legal=LEGAL, max_symbols=7).symbols == 5
    assert rulepress.extract(columns, legal=LEGAL, max_symbols=8).symbols == 8
    with pytest.raises(rulepress.InputError, match="alone has 4 symbols; use at least 5"):
        rulepress.extract(columns, legal=LEGAL, max_symbols=4)


def test_max_rules_of_one(grid):
    a, b = grid
    assert len(rulepress.extract(create_columns({"a": a, "b": b}, a > b), max_rules=1)) == 1


@pytest.mark.parametrize("max_symbols", [1, 3, 6])
def test_max_symbols_counts_the_definitions(grid, max_symbols):
    a, b = grid
    columns = create_columns({"a": a, "b": b}, a > b + 3)
    rules = rulepress.extract(columns, knowledge=LONG_DEFINITION, max_symbols=max_symbols)
    assert rules.symbols == (5 if max_symbols == 6 else 1)
