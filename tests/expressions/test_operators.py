"""Every entry of the operator table computes the same numbers in each backend."""

import itertools

import numpy as np
import pytest
from compiled import CompiledExport
from helpers import load_python_export
from programs import predict_in_javascript

import rulepress
from rulepress.expressions.nodes import Name, Operation
from rulepress.expressions.operators import OPERATORS, Operator
from rulepress.expressions.printer import format_expression
from rulepress.rules.loader import parse_rules

NUMBERS = [-7, -2.5, -1, -0.1, 0.1, 0.3, 1, 3, 1e15 + 0.5, 1e-9]
ARITHMETIC = [o for o in OPERATORS.values() if o.result_kind == "number" and not o.is_internal]


@pytest.mark.parametrize("operator", ARITHMETIC, ids=lambda operator: operator.name)
def test_backends_agree_with_the_ufunc(tmp_path, operator):
    names = "abc"[: min(operator.arity[1], 3)]
    text = format_expression(Operation(operator.name, tuple(map(Name, names))))
    rules = parse_rules(
        f"rulepress 2\nfeature a, b, c, expected: float\nif {text} == expected then 1\nelse 0"
    )
    states = [
        {"a": a, "b": b, "c": 0.5, "expected": float(operator.ufunc(*[a, b, 0.5][: len(names)]))}
        for a, b in itertools.product(NUMBERS, repeat=2)
    ]
    assert set(map(load_python_export(rules)["act"], states)) == {1}
    assert set(map(CompiledExport(rules, tmp_path).predict, states)) == {1}
    assert set(predict_in_javascript(rules, states)) == {1}


@pytest.mark.parametrize("bits", [4, 30, 52, 60])
def test_integer_division_matches_numpy(bits):
    random = np.random.default_rng(bits)
    a = random.integers(1 - 2**bits, 2**bits, 10_000).astype(np.float64)
    b = random.integers(1, 2 ** random.integers(1, bits, 10_000) + 1) * np.sign(a[::-1] + 0.5)
    assert np.array_equal(OPERATORS["//"].ufunc(a, b), np.floor_divide(a, b))
    assert np.array_equal(OPERATORS["%"].ufunc(a, b), np.mod(a, b))


def test_one_table_entry_adds_an_operator(monkeypatch, tmp_path):
    code = "({0} * {0})"
    monkeypatch.setitem(
        OPERATORS, "square", Operator("square", np.square, *[code] * 3, arity=(1, 1))
    )
    rules = parse_rules("rulepress 2\nfeature x: float\nif square(x + 1) > 8 then 1\nelse 0")
    state = {"x": 2}
    assert rules.predict(state) == load_python_export(rules)["act"](state) == 1
    assert (
        [CompiledExport(rules, tmp_path).predict(state)]
        == predict_in_javascript(rules, [state])
        == [1]
    )
    assert rulepress.prove(rules, "square(x + 1) > 9 and action == 0")
