"""Exceptions: their minimal key, their text, and their lookup in every executor."""

import re

import numpy as np
import pytest
from compiled import CompiledExport
from helpers import generate_tables, list_states, load_python_export
from hypothesis import given, settings
from programs import predict_compiled, predict_in_javascript

import rulepress
from rulepress.data.columns import Column
from rulepress.data.features import States
from rulepress.rules.exception_keys import add_exceptions
from rulepress.rules.loader import parse_rules
from rulepress.rules.rule import Rule

TEXT = """\
rulepress 2
feature x, y: int
feature color: {red, "a, b"}
actions up, down

if x < 0 then up
else down

except (-1, 0, red) then down
except (3, 0, "a, b") then up
"""


def create_rules(columns, rows):
    """Return rules that give `a`, except for `b` in `rows`."""
    states, indices = States.from_columns([Column.from_values(n, v) for n, v in columns.items()])
    rules = rulepress.RuleSet(states.features, ("a", "b"), (Rule((), "a"),))
    return add_exceptions(rules, states, indices[rows], np.ones(len(rows), int))


def test_text_round_trips_and_overrides_the_list():
    rules = parse_rules(TEXT)
    assert str(rules) == TEXT
    assert (len(rules), len(rules.exceptions), rules.symbols) == (2, 2, 4)
    assert next(iter(rules.exceptions)) == ({"x": -1, "y": 0, "color": "red"}, "down")
    states = [(-1, 0, "RED"), (-1, 1, "red"), (3, 0, "a, b"), (3, 0, "red")]
    assert rules.predict(states).tolist() == ["down", "up", "up", "down"]
    assert rules.explain(states[2]).splitlines() == [
        'an exception applies: except (3, 0, "a, b") then up',
        "action: up",
    ]


def test_an_illegal_exception_is_skipped():
    rules = parse_rules(TEXT + "legal action == down or x < 0")
    assert rules.predict((3, 0, "a, b")) == "down"
    assert "exception is skipped" in rules.explain((3, 0, "a, b"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("except (1, 2) then up", "line 11: an exception has the form 'except (x, y, color) then"),
        ("except (1, red, red) then up", "line 11: 'red' is not a number"),
        ("except (1, 1e999, red) then up", "line 11: the number '1e999' is too large"),
        ("except (1, 2, red) then upp", "line 11: 'upp' is not on the 'actions' line"),
        ("except (1, 2, red) then", "line 11: it ends too early"),
        ("except (-1.0, 0, red) then up", "line 11: line 9 gives this state another action"),
        ("key x, z", "line 11: unknown feature 'z'"),
    ],
)
def test_an_error_names_its_line(line, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        parse_rules(TEXT + line)


def test_the_key_omits_identifiers_and_redundant_features():
    x, y = np.divmod(np.arange(100), 10)
    columns = {"user": [f"user{i}" for i in range(100)], "x": x, "y": y, "sum": x + y, "z": 0 * x}
    rules = create_rules(columns, [12, 57])
    assert rules.exceptions.key_names == ["x", "y"]
    assert "user1" not in str(rules) + rulepress.export(rules, "c")
    assert np.flatnonzero(parse_rules(str(rules)).predict(columns) == "b").tolist() == [12, 57]


def test_a_needed_identifier_lists_only_its_exceptions():
    rules = create_rules({"user": [f"user{i}" for i in range(100)], "x": [0] * 100}, [42])
    assert set(re.findall(r"user\d+", str(rules) + rulepress.export(rules, "c"))) == {"user42"}


@pytest.mark.parametrize("table_type", [np.float64, np.float32])
@pytest.mark.parametrize("state_type", [np.float64, np.float32])
def test_float32_states_match(tmp_path, table_type, state_type):
    speeds = np.arange(30) / 10
    rules = parse_rules(str(create_rules({"speed": speeds.astype(table_type)}, [1, 7])))
    assert "except (0.7) then b" in str(rules)
    states = [{"speed": speed} for speed in speeds.astype(state_type).tolist()]
    expected = ["b" if index in (1, 7) else "a" for index in range(30)]
    assert rules.predict(speeds.astype(state_type)).tolist() == expected
    assert predict_compiled(rules, states) == predict_in_javascript(rules, states) == expected
    assert list(map(load_python_export(rules)["act"], states)) == expected
    CompiledExport(rules, tmp_path).assert_matches_predict(states)


def test_a_state_that_equals_an_exception_in_float32_keeps_its_action():
    values = [1.0, 1 + 2.0**-52, 2.5]
    assert create_rules({"x": values}, [1]).predict(values).tolist() == ["a", "b", "a"]


@settings(max_examples=15)
@given(generate_tables())
def test_exceptions_make_any_list_exact(tmp_path, table):
    acceptable = table.get_acceptable_actions()
    rules = rulepress.RuleSet(table.features, table.actions, (Rule((), table.actions[0]),))
    rows = np.flatnonzero(~acceptable[:, 0])
    rules = add_exceptions(rules, table.states, rows, acceptable[rows].argmax(axis=1))
    loaded, states = parse_rules(str(rules)), list_states(table)
    assert loaded == rules
    expected = [table.actions[index] for index in acceptable.argmax(axis=1)]
    assert loaded.predict(states).tolist() == predict_compiled(loaded, states) == expected
    assert list(map(load_python_export(loaded)["act"], states)) == expected
    CompiledExport(loaded, tmp_path).assert_matches_predict(states)


def test_sets_of_actions():
    states, _ = States.from_columns([Column("x", np.arange(3))])
    rules = rulepress.RuleSet(states.features, ("a", "b"), (Rule((), ("a",)),))
    rules = add_exceptions(rules, states, np.array([2]), np.array([[True, True]]))
    assert str(rules).endswith("except (2) then {a, b}\n")
