"""The default list: short under noise, exact with its exceptions, and summarized truthfully."""

import json
import sys
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rulepress
from rulepress.cli.results import print_rules
from rulepress.induction.language_cache import reuse_languages
from rulepress.induction.learners.lists import ListLearner
from rulepress.induction.problem import InductionProblem
from rulepress.induction.regret_list.sample import Sample

X, Y = np.indices((24, 24))
EXPECTED = (X > Y).astype(int)


@pytest.fixture(scope="module")
def noisy_table():
    rng = np.random.default_rng(0)
    q = np.eye(2)[EXPECTED] + rng.normal(3, 0.1, (24, 24, 2))
    q += 1.3 * np.eye(2)[1 - EXPECTED] * (rng.random((24, 24, 1)) < 0.1)
    return rulepress.Table.from_q(q, feature_names="x,y", action_names="wait,go")


@pytest.fixture(scope="module")
def noisy_rules(noisy_table):
    return rulepress.extract(noisy_table)


def test_noise_becomes_exceptions(noisy_table, noisy_rules):
    assert noisy_rules.symbols == 4
    assert len(noisy_rules.exceptions) == np.sum(noisy_table.q.argmax(axis=1) != EXPECTED.ravel())
    assert rulepress.verify(noisy_rules, noisy_table).exact
    assert noisy_rules.predict([[100, 99], [99, 100]]).tolist() == ["go", "wait"]
    summary = noisy_rules.generalization
    assert summary.has_structure and summary.held_out_states == 144
    assert summary.constant_value_share < 0.6 < 0.95 < summary.value_share < 1


def test_exceptions_can_be_left_out(noisy_table, noisy_rules):
    rules = rulepress.extract(noisy_table, exceptions=False)
    assert rules.rules == noisy_rules.rules
    assert not rules.exceptions and 0.85 < rules.result.agreement < 0.95


def test_an_exact_list_needs_no_exceptions(noisy_table):
    rules = rulepress.extract(noisy_table, exact=True, effort="low")
    assert rules.result.agreement == 1 and not rules.exceptions and rules.symbols > 50


def test_exceptions_survive_the_store(noisy_table, noisy_rules, tmp_path):
    rulepress.extract(noisy_table, store=tmp_path / "s.db")
    stored = rulepress.Store(tmp_path / "s.db").rules(1)[0]
    assert stored == noisy_rules and len(stored.exceptions) > 0


def test_comparisons_can_be_turned_off(noisy_table):
    rules = rulepress.extract(
        noisy_table, comparisons=False, constructed_features=False, max_conditions=1
    )
    conditions = [condition for rule in rules for condition in rule.conditions]
    assert max(len(rule.conditions) for rule in rules) == 1
    assert {type(condition.operands[1]).__name__ for condition in conditions} == {"Literal"}


def test_the_result_does_not_depend_on_the_core_count(noisy_table, noisy_rules, monkeypatch):
    monkeypatch.setattr("rulepress.induction.regret_list.path.MIN_THREADED_CELLS", 0)
    assert str(rulepress.extract(noisy_table, jobs=3)) == str(noisy_rules)


@pytest.mark.parametrize("as_labels", [False, True])
def test_a_table_of_noise_is_called_that(as_labels, cli, write):
    values = np.random.default_rng(1).normal(size=(576, 2))
    cells = values.argmax(axis=1)[:, None] if as_labels else values
    header = "x,y,action" if as_labels else "x,y,q_0,q_1"
    rows = (
        ",".join(map(str, (x, y, *row)))
        for x, y, row in zip(X.flat, Y.flat, cells.tolist(), strict=True)
    )
    result = cli("extract", write("\n".join([header, *rows])), "--json")
    metrics = json.loads(result.out)
    assert (metrics["symbols"], metrics["has_structure"], metrics["exact"]) == (1, False, True)
    assert metrics["value_share"] == metrics["constant_value_share"]
    assert "No structure found" in result.err and "Exact" not in result.err


def test_a_terminal_gets_the_count_of_the_exceptions(noisy_rules, capsys, monkeypatch):
    print_rules(noisy_rules)
    assert capsys.readouterr().out.count("\nexcept ") == len(noisy_rules.exceptions)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_rules(noisy_rules)
    output = capsys.readouterr().out
    assert "\nexcept " not in output and f"# and {len(noisy_rules.exceptions)} exceptions" in output


def test_an_exception_competes_with_a_rule():
    actions = np.where(X > 11, "go", "wait")
    actions[3, 5] = "go"  # a rule would take 5 symbols, and an exception takes 3
    rules = rulepress.extract({"x": X.ravel(), "y": Y.ravel(), "action": actions.ravel()})
    assert (rules.symbols, list(rules.exceptions)) == (4, [({"x": 3, "y": 5}, "go")])


def test_a_short_policy_with_rare_states_needs_no_exact_search(monkeypatch):
    """That search takes the longest to compile. The sample has few or none of the rare states."""
    monkeypatch.setattr(ListLearner, "_fit_exact", None)
    x, y, z = np.indices((50, 50, 40)).reshape(3, -1)
    actions = np.where((x == 7) & (z == 3) & (y < 9), "stop", np.where(x > y, "left", "right"))
    rules = rulepress.extract({"x": x, "y": y, "z": z, "action": actions})
    assert (rules.symbols, len(rules.exceptions), rules.generalization) == (11, 0, None)


def test_a_reused_language_changes_no_list(noisy_table):
    def fit_sizes():
        return [str(rulepress.extract(noisy_table, max_rules=size)) for size in (2, 4)]

    expected = fit_sizes()
    with reuse_languages():
        assert fit_sizes() == expected
        other = rulepress.extract({"x": range(200), "action": deque([0] * 99 + [1] * 101)})
    assert other.predict([[98], [99]]).tolist() == [0, 1]


def test_a_small_table_gets_rules_in_place_of_exceptions():
    x, y = np.indices((6, 6)).reshape(2, -1)
    actions = np.where((x > 3) | ((x == 1) & (y == 2)), "go", "wait")
    rules = rulepress.extract({"x": x, "y": y, "action": actions})
    assert not rules.exceptions and rules.result.agreement == 1 and rules.generalization is None


def test_visits_weigh_states():
    table = rulepress.Table.from_q(np.eye(2)[(X > 17).astype(int)] + 1)
    weighted = replace(table, weights=np.where(X.ravel() > 17, 100.0, 1))
    assert [rulepress.extract(t, max_rules=1).rules[0].subject for t in (table, weighted)] == [0, 1]


def test_variance_lowers_a_states_weight(noisy_table):
    variance = np.repeat([[0.0, 0.0], [100.0, 0.0], [np.nan, np.nan]], 192, axis=0)
    weights = Sample(InductionProblem.from_table(replace(noisy_table, variance=variance))).weights
    assert weights[0] > 50 * weights[200] and weights[200] == weights[400]


@settings(max_examples=12)
@given(st.integers(0, 2**16), st.integers(1, 25), st.sampled_from([(4, 5), (6, 5, 4)]))
def test_a_list_stays_within_its_symbol_limit(seed, max_symbols, shape):
    rng = np.random.default_rng(seed)
    q = np.indices(shape).T @ rng.normal(size=(len(shape), 3)) + rng.normal(size=3) * 3
    rules = rulepress.extract(rulepress.Table.from_q(q), max_symbols=max_symbols, effort="low")
    assert rules.symbols <= max_symbols and not rules.exceptions
