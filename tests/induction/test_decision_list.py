import csv
import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import generate_tables, get_best_actions, list_states, load_python_export
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress._utils import parallel
from rulepress.expressions.nodes import count_conditions, iter_names
from rulepress.induction.decision_list import search, shortening
from rulepress.induction.decision_list.learner import learn_list
from rulepress.induction.list_errors import find_errors
from rulepress.induction.problem import InductionProblem


def format_lines(rules):
    return [rules.selector.format_rule(rule) for rule in rules.rules]


def extract_exact(source, **options):
    """Run the exact learner alone."""
    return rulepress.extract(source, exact=True, constructed_features=False, **options)


def learn(source, **options):
    problem = InductionProblem.from_table(rulepress.read(source))
    defaults = {"permissive": False, "max_rules": None, "effort": 0.2, "seed": 0, "restarts": 2}
    rules = learn_list(problem, **defaults | options)
    return rules, len(find_errors(rules, problem))


def create_grid(**sizes):
    return pd.MultiIndex.from_product(map(range, sizes.values()), names=sizes).to_frame(index=False)


@given(generate_tables())
def test_lists_are_exact(table):
    rules, best = extract_exact(table, effort=0.01), get_best_actions(table)
    for state, action in zip(list_states(table), rules.predict(list_states(table)), strict=True):
        assert action in best[tuple(state.values())]


@given(generate_tables())
def test_permissive_lists_keep_whole_sets(table):
    rules = extract_exact(table, permissive=True, effort=0.01)
    assert list(map(set, rules.predict(table))) == list(get_best_actions(table).values())
    assert rulepress.verify(rules, table, permissive=True)


def test_no_rule_or_condition_is_redundant(taxi):
    table, rules = rulepress.read(taxi), extract_exact(taxi)
    assert rules.symbols <= 126
    for index, rule in enumerate(rules.rules[:-1]):
        before, after = rules.rules[:index], rules.rules[index + 1 :]
        assert not rulepress.verify(replace(rules, rules=before + after), table)
        for dropped in rule.conditions:
            generalized = replace(
                rule, conditions=tuple(c for c in rule.conditions if c != dropped)
            )
            assert not rulepress.verify(replace(rules, rules=(*before, generalized, *after)), table)


def test_notes_count_the_states_that_each_rule_decides(taxi):
    assert sum(int(rule.note.split()[0]) for rule in extract_exact(taxi).rules) == 400


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("x == y", ["x == y", "x != y"]),
        ("x < y", ["x < y", "x >= y"]),
        ("x <= y + 3", ["x <= y + 3", "x > y + 3"]),
        ("x == 4", ["x == 4", "x != 4"]),
        ("y >= 7", ["y >= 7", "y <= 6"]),
    ],
)
def test_one_condition_is_found_as_it_was_written(policy, expected):
    frame = create_grid(x=12, y=12)
    rules = extract_exact(frame.assign(action=frame.eval(policy).map({True: "a", False: "b"})))
    assert format_lines(rules)[0] in (f"if {expected[0]} then a", f"if {expected[1]} then b")
    assert (len(rules), rules.conditions) == (2, 1)


def test_categories_merge_into_sets():
    frame = create_grid(colour=20, x=5)
    frame = frame.assign(
        action=np.minimum(frame.colour % 5, 2), colour="k" + frame.colour.astype(str)
    )
    rules = extract_exact(frame)
    assert (len(rules), rules.conditions) == (3, 8)


def test_continuous_thresholds_are_found_among_many_states():
    x = np.random.default_rng(0).normal(size=(40_000, 3))
    action = np.where(x[:, 0] > 0.3731, 0, np.where((x[:, 1] < -0.2) & (x[:, 2] > x[:, 0]), 1, 2))
    rules = extract_exact(pd.DataFrame(x, columns=list("abc")).assign(action=action))
    assert np.array_equal(rules.predict(x), action)
    assert (len(rules), rules.conditions) <= (3, 4)


def test_a_table_learned_in_halves_is_exact(monkeypatch):
    monkeypatch.setattr(search, "WINDOW_SIZE", 128)
    monkeypatch.setattr(search, "MAX_PROBLEM_SIZE", 20_000)
    q = np.random.default_rng(0).random((12, 12, 8, 3))
    rules = extract_exact(q, effort=0.01)
    assert np.array_equal(rules.predict(np.argwhere(q[..., 0] >= 0)), q.argmax(axis=-1).ravel())


def test_more_numbered_states_than_candidate_conditions():
    q = np.random.default_rng(0).random((5000, 2))
    assert np.array_equal(extract_exact(q, effort=0.01).predict(np.arange(5000)), q.argmax(axis=1))


def test_ties_are_relative_to_the_best_value():
    q = [[100.0, 100 - 5e-5, -1e9], [100.0, 99.99, -1e9], [0.0, 0.0, 0.0], [0.0, -1.0, np.nan]]
    table = rulepress.Table.from_q(q)
    assert get_best_actions(table) == {(0,): {0, 1}, (1,): {0}, (3,): {0}}
    assert table.get_acceptable_actions(1e-3)[1].tolist() == [True, True, False]
    assert not table.get_acceptable_actions()[2].any()


def test_a_missing_entry_is_not_chosen_even_in_an_unvisited_state():
    rules = extract_exact([[2.0, 1.0], [np.nan, 0.0], [3.0, 1.0], [np.nan, -5.0]])
    assert rules.predict([0, 1, 2, 3]).tolist() == [0, 1, 0, 1]


def test_max_rules_loses_less_with_each_rule(taxi):
    table = rulepress.read(taxi)
    found = {n: extract_exact(table, max_rules=n, effort=0.2) for n in (1, 2, 4, 8, 100)}
    assert all(len(rules) <= n for n, rules in found.items())
    wrong = [rulepress.verify(rules, table).wrong for rules in found.values()]
    assert wrong[0] == 400 - table.get_acceptable_actions().sum(axis=0).max()
    assert wrong == sorted(set(wrong), reverse=True)
    assert wrong[-1] == 0


@given(generate_tables(), st.integers(1, 12))
def test_max_rules_holds(table, max_rules):
    assert len(extract_exact(table, max_rules=max_rules, effort=0.01)) <= max_rules


def test_the_result_does_not_depend_on_the_number_of_cores(taxi, taxi_rules, monkeypatch):
    monkeypatch.setattr(parallel, "get_core_count", lambda: 1)
    assert str(rulepress.extract(taxi)) == taxi_rules.read_text()


def test_more_effort_gives_a_shorter_list():
    q = np.random.default_rng(0).random((8, 8, 8, 3))
    assert extract_exact(q, effort="default").symbols < extract_exact(q, effort=0).symbols


@pytest.mark.parametrize(
    ("name", "peer"), [("wlan0", 76), ("cartpole", 4), ("consensus", 34), ("10rooms", 4)]
)
def test_real_controllers_through_the_export(shared, name, peer):
    path = shared / "controllers" / f"{name}.csv.gz"
    rules, allowed = rulepress.extract(path), {}
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file):
            action = row.pop("action")
            allowed.setdefault(tuple(row.items()), set()).add(action)
    act = load_python_export(rules)["act"]
    assert all(str(act(dict(state))) in actions for state, actions in allowed.items())
    assert len(rules) <= peer


def test_a_short_list_is_found_when_the_window_is_a_small_part(monkeypatch):
    monkeypatch.setattr(search, "WINDOW_SIZE", 2000)
    random = np.random.default_rng(1)
    states, chosen = random.integers(16, size=(40_000, 6)), np.zeros(40_000, int)
    for index in range(10):
        inside = states[:, random.choice(6, 3, False)] < random.integers(3, 12, 3)
        chosen[(inside == (index % 2 == 0)).all(axis=1)] = random.integers(4)
    table = rulepress.read(
        {tuple(s): {a: 1.0} for s, a in zip(states.tolist(), chosen.tolist(), strict=True)}
    )
    rules = extract_exact(table)
    assert rulepress.verify(rules, table).exact
    assert len(rules) <= 12


@pytest.mark.parametrize("legal", [None, "x0 + action != 3"])
def test_segments_of_a_long_list_concatenate_into_an_exact_list(monkeypatch, legal):
    monkeypatch.setattr(shortening, "MIN_SEGMENT_LENGTH", 10)
    table = rulepress.read(np.random.default_rng(0).random((9, 9, 9, 3)), legal=legal)
    rules = extract_exact(table, restarts=3, effort=0.2)
    assert rulepress.verify(rules, table).exact
    assert rules.symbols < extract_exact(table, effort=0).symbols


def test_an_exception_replaces_a_rule_that_is_longer():
    frame = create_grid(x=9, y=20, z=40)
    frame = frame.assign(action=(frame.x > 4) ^ frame.eval("x == 2 and y == 7 and z == 31"))
    rules, error_count = learn(frame, exception_size=4)
    assert (rules.symbols, error_count) == (4, 1)
    rules, error_count = learn(frame, exception_size=12)
    assert (rules.symbols, error_count) == (11, 0)


@pytest.mark.parametrize("max_conditions", [1, 2, 3])
def test_max_conditions_holds(max_conditions):
    q = np.random.default_rng(0).random((5, 5, 5, 3))
    rules, error_count = learn(q, max_conditions=max_conditions, exception_size=10)
    assert max(sum(map(count_conditions, rule.conditions)) for rule in rules) <= max_conditions
    assert error_count < 125 - np.bincount(q.argmax(axis=-1).ravel()).max()


@pytest.mark.parametrize(("scale", "comparisons"), [(1, False), (10, True)])
def test_no_comparison_if_switched_off_or_of_unlike_features(scale, comparisons):
    frame = create_grid(x=6, y=6 * scale)
    rules, error_count = learn(frame.assign(action=frame.x < frame.y), comparisons=comparisons)
    assert error_count == 0
    assert all(len(set(iter_names(condition))) == 1 for condition in rules.expressions)


def test_a_comparison_is_found_among_more_pairs_than_the_limit():
    x = np.random.default_rng(0).integers(10, size=(600, 60))
    frame = pd.DataFrame(x).add_prefix("f").assign(action=x[:, 57] > x[:, 58])
    rules, error_count = learn(frame)
    assert (rules.symbols, error_count) == (4, 0)


@pytest.mark.parametrize("exception_size", [6, np.inf])
def test_factored_lists_are_shorter_and_load_unchanged(tmp_path, exception_size):
    q = np.random.default_rng(0).random((4, 4, 4, 3, 3, 3))
    plain, plain_errors = learn(q, exception_size=exception_size)
    rules, error_count = learn(q, exception_size=exception_size, define_conjunctions=True)
    assert rules.definitions
    assert error_count == 0 or exception_size < np.inf
    assert rules.symbols + 6 * error_count < plain.symbols + 6 * plain_errors
    (tmp_path / "factored.rules").write_text(str(rules))
    loaded, states = rulepress.load(tmp_path / "factored.rules"), np.argwhere(q[..., 0] >= 0)
    assert loaded.symbols == rules.symbols
    assert (loaded.predict(states) != q.argmax(axis=-1).ravel()).sum() == error_count
    repeated = np.tile(states, (400, 1))  # enough for the compiled kernels
    assert np.array_equal(loaded.predict(repeated), np.tile(loaded.predict(states), 400))
    act = load_python_export(rules)["act"]
    assert list(map(act, list_states(rulepress.read(q)))) == loaded.predict(states).tolist()
