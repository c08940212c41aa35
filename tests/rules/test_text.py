import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import generate_tables, list_states, load_python_export
from hypothesis import given
from hypothesis import strategies as st

import rulepress
from rulepress.expressions.nodes import Literal, Name, iter_nodes, make_operation
from rulepress.rules.loader import parse_rules

TEXT = """\
rulepress 1
feature x, goal_x: int
feature speed: float
feature passenger: {R, G, taxi}
define dx = goal_x - x
select first

if passenger == taxi and dx == 0 then dropoff    # 4 states
if dx < 0 and 0.5 * speed + x <= 2.5 then west
if passenger in {R, G} and -1 < speed <= 1 then "wait a bit"
else east
"""
STATES = [
    {"x": 1, "goal_x": 1, "speed": 9, "passenger": "taxi"},
    {"x": 2, "goal_x": 0, "speed": 1.0, "passenger": "taxi"},
    {"x": 2, "goal_x": 5, "speed": 1.0, "passenger": "G"},
    {"x": 99, "goal_x": 500, "speed": 1.0, "passenger": "never seen"},
]
ACTIONS = ["dropoff", "west", "wait a bit", "east"]


def test_rule_and_condition_counts():
    rules = parse_rules(TEXT)
    assert (len(rules), rules.conditions) == (4, 2 + 3 + 4 + 2)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        iter,
        pd.DataFrame,
        pl.DataFrame,
        lambda states: pd.DataFrame(states).iloc[:, ::-1].assign(other=1),
        lambda states: pd.DataFrame(states).to_dict("list"),
        lambda states: pd.DataFrame(states).to_numpy(),
        lambda states: [list(state.values()) for state in states],
    ],
)
def test_predict_takes_states_in_any_container(convert):
    states = [state | {"speed": float(state["speed"])} for state in STATES]
    assert parse_rules(TEXT).predict(convert(states)).tolist() == ACTIONS


def test_predict_needs_only_the_features_in_use():
    rules = parse_rules("rulepress 1\nfeature a, b: int\nif b > 0 then 1\nelse 0")
    assert rules.predict({"b": 3}) == 1
    assert rules.predict([]).tolist() == []
    with pytest.raises(rulepress.InputError, match="no column 'b'"):
        rules.predict({"a": 3})
    with pytest.raises(rulepress.InputError, match="row 2, column 'b': the cell is blank"):
        rules.predict(np.array([[0, 1], [0, np.nan]]))
    with pytest.raises(rulepress.InputError, match="3 unnamed columns"):
        rules.predict(np.zeros((2, 3)))


def test_explain_names_the_failed_conditions():
    assert parse_rules(TEXT).explain(STATES[2]).splitlines() == [
        "rule 1 does not fire: passenger == taxi fails (passenger = G)",
        "rule 2 does not fire: dx < 0 fails (dx = 3)",
        'rule 3 fires: if passenger in {R, G} and -1 < speed <= 1 then "wait a bit"',
        'action: "wait a bit"',
    ]


@given(generate_tables(), st.booleans())
def test_printing_and_parsing_changes_nothing(table, permissive):
    rules = rulepress.extract(table, effort=0.01, permissive=permissive)
    loaded = parse_rules(str(rules))
    assert loaded == rules
    assert str(loaded) == str(rules)


@given(generate_tables())
def test_the_export_agrees_with_predict_next_to_thresholds(table):
    rules = rulepress.extract(table, effort=0.01)
    thresholds = {
        n.value for c in rules.expressions for n in iter_nodes(c) if isinstance(n, Literal)
    }
    neighbors = [
        np.nextafter(c, c + d).item()
        for c in thresholds
        if not isinstance(c, str)
        for d in (-1, 0, 1)
    ]
    states = list_states(table)
    for feature in table.features:
        values = ["unseen"] if feature.kind == "category" else neighbors[:30]
        states += [state | {feature.name: value} for state in states[:5] for value in values]
    act = load_python_export(rules)["act"]
    assert [act(state) for state in states] == rules.predict(states).tolist()
    assert "import" not in rulepress.export(rules)


def test_the_export_reads_categories_as_predict_does():
    rules = parse_rules('rulepress 1\nfeature c: {red, "1"}\nif c in {red, "1"} then 1\nelse 0')
    states = [{"c": value} for value in (" red", 1.0, 1, "1", "2")]
    assert (
        list(map(load_python_export(rules)["act"], states))
        == rules.predict(states).tolist()
        == [1, 1, 1, 1, 0]
    )


def test_the_export_compares_narrow_floats_as_predict_does():
    rules = parse_rules("rulepress 1\nfeature x: float\nif x <= 0.1 then 1\nelse 0")
    state = {"x": np.float32(0.1)}
    assert load_python_export(rules)["act"](state) == rules.predict(state) == 0


numbers = st.recursive(
    st.sampled_from([Name("a"), Name("b"), Literal(2), Literal(-1.5), Literal(0)]),
    lambda inner: (
        st.builds(
            make_operation, st.sampled_from(["+", "-", "*", "min", "max", "<", "=="]), inner, inner
        )
        | st.builds(
            make_operation,
            st.sampled_from(["/", "//", "%"]),
            inner,
            st.sampled_from([Literal(3), Literal(-0.5)]),
        )
        | st.builds(make_operation, st.sampled_from(["abs", "sign"]), inner)
        | st.builds(
            make_operation,
            st.just("negate"),
            inner.filter(lambda node: not isinstance(node, Literal)),
        )
    ),
    max_leaves=6,
)
conditions = st.recursive(
    st.builds(make_operation, st.sampled_from(["<", "<=", "==", "!=", ">"]), numbers, numbers)
    | st.builds(
        make_operation,
        st.sampled_from(["in", "not in"]),
        numbers,
        st.just(Literal(1)),
        st.just(Literal(-2)),
    ),
    lambda inner: (
        st.builds(make_operation, st.sampled_from(["and", "or"]), inner, inner)
        | st.builds(make_operation, st.just("not"), inner)
    ),
    max_leaves=4,
)


@given(conditions)
def test_any_expression_prints_back_and_means_what_python_means(condition):
    template = "rulepress 1\nfeature a, b: float\ndefine c = {}\nif c then 1\nelse 0"
    rules = parse_rules(
        template.format(parse_rules(template.format("a < b")).symbol_table.format(condition))
    )
    assert rules.definitions["c"] == condition
    states = [{"a": a, "b": b} for a in (-2, 0, 1, 2.5) for b in (-1.5, 0, 1)]
    assert list(map(load_python_export(rules)["act"], states)) == rules.predict(states).tolist()


def test_a_guard_prevents_a_division_by_zero():
    template = "rulepress 1\nfeature a, b: int\nif {} then 1\nelse 0"
    states = [[4, 0], [4, 2]]
    assert parse_rules(template.format("b != 0 and a / b > 1")).predict(states).tolist() == [0, 1]
    with pytest.raises(rulepress.InputError, match="'a / b' divides by zero where a = 4, b = 0"):
        parse_rules(template.format("a / b > 1")).predict(states)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dx < 0", "dy < 0", "line 9: unknown feature 'dy'"),
        ("== taxi", "== taxy", "line 8: 'taxy' is not a value of passenger; did you mean 'taxi'?"),
        ("== taxi", "= taxi", "line 8: column 14"),
        ("== taxi", "< 3", "line 8: 'passenger' is text"),
        ("dx == 0", "dx", "line 8: 'dx' is not a condition"),
        ("dx == 0", 'dx == "0"', "line 8: 'dx' is a number"),
        ("then west", "than west", "line 9: column 38: found 'than'"),
        ("then west", "then", "line 9: it ends too early"),
        ("then west", "then go west", "line 9: a rule ends in one action"),
        ("then west", 'then "west', "a quote is not closed"),
        ("else east", "", "line 10: the list must end with an 'else'"),
        ("else east", "else east\nif x > 0 then west", "line 12: this rule comes after the 'else'"),
        ("select first", "actions east, wset", "line 8: 'dropoff' is not on the 'actions' line"),
        ("select first", "select frist", "line 6: unknown selector 'frist'; did you mean 'first'?"),
        ("rulepress 1", "rulepress 7", "format 7"),
        ("rulepress 1", "x,y", "not a rules file"),
        ("speed: float", "speed: real", "line 3: a feature is int, float or a set"),
        ("speed: float", "speed, x: float", "line 3: the feature 'x' is declared twice"),
        ("goal_x - x", "dx + 1", "line 5: the definitions form a cycle: dx -> dx"),
        ("goal_x - x", "eval(x)", "line 5: column 13: unknown function 'eval'"),
        ("goal_x - x", "-" * 5000 + "x", "line 5: too many levels in one expression"),
        ("goal_x - x", "1e999", "line 5: the number '1e999' is too large"),
    ],
    ids=lambda value: value[:24],
)
def test_an_error_names_its_line(old, new, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        parse_rules(TEXT.replace(old, new))


def test_a_file_saved_on_windows_loads(write):
    assert rulepress.load(write("\ufeff" + TEXT.replace("\n", "\r\n"), "w.rules")) == parse_rules(
        TEXT
    )


@given(
    st.integers(0, len(TEXT)), st.integers(0, 6), st.text("\"'`(){}[]#=-.,\\ \nax1\0", max_size=3)
)
def test_any_edit_loads_or_is_refused(index, removed, inserted):
    try:
        rules = parse_rules(TEXT[:index] + inserted + TEXT[index + removed :])
    except rulepress.InputError:
        return
    assert parse_rules(str(rules)) == rules


def test_feature_domains_round_trip():
    lines = [
        "feature x, y: int from 0 to 4",
        "feature to: float from -2.5",
        "feature from: float to 1e-09",
        "feature id: {a, ...}",
    ]
    rules = parse_rules(
        "\n".join(["rulepress 2", *lines, "if id == a and to < x then 1", "else 0"])
    )
    assert str(rules).splitlines()[1:5] == lines
    assert rules.features[0].bounds == (0, 4)
    assert rules.predict({"x": 99, "to": -7, "id": "a"}) == 1


def test_pruned_categories_are_marked_as_incomplete():
    categories = ", ".join(f"c{index}" for index in range(20))
    rules = parse_rules(f"rulepress 2\nfeature id: {{{categories}}}\nif id == c3 then 1\nelse 0")
    assert "feature id: {c3, ...}" in str(rules)
    assert parse_rules(str(rules)) == rules


@pytest.mark.parametrize(
    ("declaration", "message"),
    [("int from 2 to 1", "exceeds"), ("int to 0.5", "integers"), ("text from 0", "only an int")],
)
def test_invalid_bounds_are_refused(declaration, message):
    with pytest.raises(rulepress.InputError, match=f"line 2: .*{message}"):
        parse_rules(f"rulepress 2\nfeature x: {declaration}\nelse 0")
