"""The compiled kernels decide as NumPy does."""

import numpy as np
import pandas as pd
import pytest
from helpers import generate_tables, list_states
from hypothesis import given, settings
from programs import predict_compiled

import rulepress
from rulepress.rules.loader import parse_rules

RULES = parse_rules("""rulepress 1
feature a, b, unused, c: float
define gap = a - c
define near = abs(gap) < 2
if a < b + 1 and a >= c - 2 and b in {0, 1, 3} and c in {1, 2} then 0
if near and a not in {2, 3} and b != c then 1
if a + 0.5 * b > c and (a == 1 or not b <= 2) then 2
if 2 <= gap then 3
else 4
""")


@settings(max_examples=30)
@given(generate_tables())
def test_learned_lists(table):
    rules, states = rulepress.extract(table, effort=0), list_states(table)
    assert predict_compiled(rules, states) == rules.predict(states).tolist()


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x.astype(np.float32) / 2,
        lambda x: x.astype(np.int8),
        lambda x: np.asfortranarray(x / 2),
        lambda x: x[::-2],
        lambda x: pd.DataFrame(x, columns=["c", "b", "unused", "a"]),
    ],
)
def test_every_kind_of_condition_and_of_array(convert):
    states = convert(np.random.default_rng(0).integers(-1, 7, (45_001, 4)))
    actual = predict_compiled(RULES, states)
    assert actual == RULES.predict(states).tolist()
    assert set(actual) == set(range(5))


@pytest.mark.parametrize("outlier", [3, 8191, -8191, 8192, -8192, 1e-30, 40_000, 2**32 + 1, 0.5])
def test_integer_comparisons_equal_float_comparisons(outlier):
    conditions = [
        f"a {operator} {right}"
        for operator in ("==", "<", "<=", ">", "!=")
        for right in ("1.5", "-2", "8191", "70000", "b + 1", "b - 16382", "b + 1e-20", "b + 70000")
    ]
    states = np.random.default_rng(0).integers(-3, 4, (30_000, 3)).astype(np.float64)
    states[:, 2] = np.arange(len(states)) % len(conditions)
    states[-len(conditions) :, :2] = outlier, -min(outlier, 8191)
    lines = [f"if c == {index} and {text} then 1" for index, text in enumerate(conditions)]
    rules = parse_rules("\n".join(["rulepress 2", "feature a, b, c: float", *lines, "else 0"]))
    assert predict_compiled(rules, states) == rules.predict(states).tolist()


def test_a_large_integer_among_many_states_is_refused():
    rules = parse_rules("rulepress 2\nfeature x: int\nif x % 2 == 1 then 1\nelse 0")
    states = np.ones((120_000, 1), np.int64)
    states[70_000] = 2**53 + 1
    with pytest.raises(rulepress.InputError, match=r"row 70001.*too large"):
        rules.predict(states)


def test_a_blank_in_a_used_feature_is_refused():
    states = np.ones((120_000, 4))
    states[5, 2] = np.nan
    assert len(RULES.predict(states)) == len(states)
    for column in (0, 1):
        states[100_000, column] = np.inf
        with pytest.raises(rulepress.InputError, match="row 100001, column"):
            RULES.predict(states)
        states[100_000, column] = 1


@pytest.mark.parametrize(
    "text",
    ["x,y\n1,2\n3, 4\n", "title\r\nx,y\r\n1,2\r\n3, 4", "x,y\n1,2,\n\n3, 4\n", "x;y\n1;2\n3; 4\n"],
)
def test_plain_and_irregular_files_are_written_back_alike(cli, write, text):
    rules = write('rulepress 1\nfeature x: int\nif x < 2 then "a,b"\nelse c\n', "r.rules")
    assert cli("predict", rules, write(text)).out == 'x,y,action\n1,2,"a,b"\n3, 4,c\n'
