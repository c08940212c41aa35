"""Terms, thresholds and the ConditionSet."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import generate_tables
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress._utils.bitsets import unpack_bits
from rulepress.expressions.nodes import count_symbols
from rulepress.expressions.parser import parse_expression
from rulepress.induction.conditions.candidates import create_candidate_conditions
from rulepress.induction.conditions.frequent import create_frequent_conditions
from rulepress.induction.conditions.terms import Terms, bind_all_features
from rulepress.induction.conditions.thresholds import find_threshold
from rulepress.induction.problem import InductionProblem
from rulepress.induction.registry import create_learner
from rulepress.rules.loader import parse_rules

METHODS = {
    "lists": {},
    "associations": {"min_support": 1},
    "patterns": {"max_error": 0},
    "clusters": {"k": 60, "value_tolerance": 0},
}


def create_q_table(columns, actions):
    q = 1 + np.eye(2)[np.asarray(actions, int)]
    return rulepress.read(pd.DataFrame(columns).assign(q_a=q[:, 0], q_b=q[:, 1]))


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (30, 40, 35),
        (float(np.float32(0.2)), float(np.float32(0.3)), 0.25),
        (0.31, 0.37, 0.34),
        (0.3, 0.4, 0.35),
        (-0.5, 7, 0),
        (17, 130, 100),
        (0, 0.1, 0.05),
        (-1e-17, 0.1, 0.05),
        (-0.2, 0, -0.1),
    ],
)
def test_threshold_is_the_shortest_decimal_between_values(low, high, expected):
    assert find_threshold(low, high) == expected


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True)
)
def test_threshold_separates_any_values(pair):
    low, high = sorted(pair)
    assert low <= find_threshold(low, high) < high


@given(st.floats(1e-3, 1e6), st.floats(3e-7, 1))
def test_threshold_separates_values_rounded_to_float32(low, relative_gap):
    high = low * (1 + relative_gap)
    assert float(np.float32(low)) < find_threshold(low, high) < float(np.float32(high))


@given(generate_tables(), st.booleans())
def test_expressions_match_bitsets_and_symbol_counts(table, frequent):
    problem = InductionProblem.from_table(table)
    terms = Terms.from_states(problem.states, problem.symbol_table)
    if frequent:
        conditions = create_frequent_conditions(terms, 1, comparisons=True)
    else:
        conditions = create_candidate_conditions(terms)
    conditions = conditions.take(np.arange(0, len(conditions), 1 + len(conditions) // 40))
    context = bind_all_features(problem.symbol_table, problem.states)
    for index, expression in enumerate(conditions.expressions):
        evaluate_condition = unpack_bits(conditions.bitsets[index], len(problem))
        assert np.array_equal(context.evaluate(expression), evaluate_condition)
        excess = conditions.symbol_counts[index] - count_symbols(expression)
        assert excess == 0 or (excess == 1 and not terms.is_integer.all())


@pytest.mark.parametrize("method", METHODS)
def test_float32_states_get_the_action_of_the_table(method):
    speed = np.arange(30) / 10
    rules = rulepress.extract(
        create_q_table({"speed": speed}, speed == 0.7), method, **METHODS[method]
    )
    assert "speed ==" not in str(rules)
    for states in (speed, speed.astype(np.float32), speed + 0.02, speed - 0.02):
        assert (rules.predict(states[:, None]) == "b").tolist() == (speed == 0.7).tolist()


def test_extreme_value_of_a_scale_gets_a_threshold():
    rules = rulepress.extract(create_q_table({"x": [10.0, 20.0, 30.0, 40.0]}, [0, 0, 0, 1]))
    assert rules.predict([[31], [39], [41], [9]]).tolist() == ["a", "b", "b", "a"]


@pytest.mark.parametrize("method", METHODS)
def test_rules_hold_in_every_point_of_a_grid_cell(method):
    x, y = np.indices((6, 5)).reshape(2, -1)
    centers, width = np.column_stack([2.2 + 0.08 * x, -0.2 + 0.08 * y]), 0.08
    table = create_q_table({"x": centers[:, 0], "y": centers[:, 1]}, x > y)
    features = tuple(replace(feature, cell_width=width) for feature in table.features)
    table = replace(table, states=replace(table.states, features=features))
    rules = rulepress.extract(table, method, **METHODS[method])
    expected = rules.predict(centers).tolist()
    assert set(expected) >= {"a", "b"}
    for corner in np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]):
        assert rules.predict(centers + corner * 0.4999 * width).tolist() == expected


def test_scots_controller_is_exact_in_cell_corners(shared):
    table = rulepress.read(shared / "controllers/native/cartpole.scs")
    rules = parse_rules(str(rulepress.extract(table)))
    centers = np.column_stack([column.cells for column in table.states.to_columns()])
    widths = np.array([feature.cell_width for feature in table.features])
    for corner in np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]):
        actions = rules.predict(centers + corner * 0.4999 * widths).tolist()
        assert table.allowed[range(len(table)), list(map(table.actions.index, actions))].all()


@pytest.mark.parametrize("method", ["lists", "associations", "patterns"])
@pytest.mark.parametrize("text", ["(x + y) % 2", "(x + y) % 2 == 0"])
def test_every_learner_tests_extra_terms(method, text):
    x, y = np.indices((9, 9)).reshape(2, -1)
    problem = InductionProblem.from_table(create_q_table({"x": x, "y": y}, (x + y) % 2))
    term = problem.symbol_table.check_expression(parse_expression(text))
    rules = create_learner(method).fit(replace(problem, extra_terms=(term,)))
    assert len(rules) <= 4
    assert parse_rules(str(rules)).predict([[20, 31], [21, 31]]).tolist() == ["b", "a"]
