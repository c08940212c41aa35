"""The exports of PRISM, Storm, dtControl and SCOTS."""

import json
import re
from itertools import product

import numpy as np
import pytest
from helpers import get_best_actions

import rulepress

STATES = "# States\n(x,on)\n0:(1,true)\n1:(2,false)\n2:(3,false)\n"
EXPECTED = {(1, 1): {"go"}, (2, 0): {"unlabelled"}, (3, 0): {"stop"}}
DOT_STATES = (
    'digraph M {\nnode [label="",shape="box"];\n0 [label="0\\n(1,true)"];\n'
    '1 [label="1\\n(2,false)"];\n2 [label="2\\n(3,false)"];\n'
)
PRISM_EXPORTS = {
    "ids, colon": "0:go\n1:null\n2:stop\n",
    "ids, equals": "0=go\r\n1=\r\n2=stop\r\n",
    "states": "(1,true)=go\n(2,false)=\n(3,false)=stop\n(4,true)=?\n",
    "resaved as CSV": '"(1";"true)=go";\n;;\n(2; false)=\n(3\tfalse)=stop,\n',
    "adversary": "3 4\n0 1 0.5 go\n0 2 0.5 go\n1 1 1\n2 2 1 stop\n",
    "induced MDP": "# Transitions (MDP)\n3 3 4\n0 0 1 1/2 go\n0 0 2 1/2 go\n1 0 1 1\n2 0 2 1 stop\n",
    "Dot MDP": DOT_STATES
    + '0 -> n0_0  [arrowhead="none",label="0:go"];\nn0_0 -> 1 [label="1"];\n'
    + '1 -> n1_0  [arrowhead="none",label="0"];\n2 -> n2_0  [arrowhead="none",label="0:stop"];\n}\n',
    "Dot DTMC": DOT_STATES
    + '0 -> 1 [label="0.5:go"];\n0 -> 2 [label="0.5:go"];\n1 -> 1 [label="1"];\n'
    + '2 -> 2 [label="1:stop"];\n}\n',
}
RULE = "_" * 67


def format_storm_text(*lines):
    title = "Partially defined randomized scheduler:\n    model state:    choice(s)"
    return "\n".join([RULE, title, *lines, RULE, ""])


def format_storm_json(*choices):
    return json.dumps([{"c": choice, "s": {"x": x}} for x, choice in enumerate(choices)])


@pytest.mark.parametrize("name", PRISM_EXPORTS)
def test_prism_exports(write, name):
    write(STATES, "model.sta")
    table = rulepress.read(write(PRISM_EXPORTS[name], "model.strategy"))
    assert (table.states.names, get_best_actions(table)) == (["x", "on"], EXPECTED)


def test_prism_memory_is_the_last_feature(write):
    table = rulepress.read(write("0,0=east\n0,1=west\n"), states_file=write(STATES, "states"))
    assert table.states.names == ["x", "on", "m"]
    assert get_best_actions(table) == {(1, 1, 0): {"east"}, (1, 1, 1): {"west"}}


def test_prism_indices(write):
    table = rulepress.read(write("0=1\n1=-2\n2=0\n"), states_file=write(STATES, "states"))
    assert get_best_actions(table) == {(1, 1): {1}, (3, 0): {0}}
    assert "choice indices" in table.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "(0)=0.01:a+0.99:b\n(1)=1.0:a\n",
        format_storm_json(
            [{"labels": ["a"], "prob": 0.01}, {"labels": ["b"], "prob": 0.99}], [{"labels": ["a"]}]
        ),
        format_storm_text("0: [x=0]    1/100: (0 {a})   +    99/100: (1 {b})", "1: [x=1]    0 {a}"),
    ],
)
def test_a_randomized_strategy_keeps_the_most_probable_action(write, text):
    with pytest.warns(rulepress.RulepressWarning, match="randomized in 1 state"):
        assert get_best_actions(rulepress.read(write(text))) == {(0,): {"b"}, (1,): {"a"}}


def test_storm_origins_never_share_a_name(write):
    labels = ["send", "send1", *"abcdefghi", "send"]
    choices = [[{"origin": {"action-label": label, "id": i}}] for i, label in enumerate(labels)]
    actions = get_best_actions(
        rulepress.read(write(format_storm_json(*choices, "undefined", [{}])))
    )
    assert (len(actions), actions[1,], actions[11,]) == (12, {"send1_1"}, {"send_11"})


def test_storm_text_with_memory_booleans_and_origins(write):
    text = format_storm_text(
        "0: [!on\t& x=-1]    m=0        go {go}      model state' = 1: -> (m' = 1)",
        "                   m=1        stop (robot: [stop] x<3 -> 1;)    model state' = 0: -> (m' = 1)",
        " 1: [on\t& x=2]    m=0        undefined.",
        "                   m=1        go {go}      model state' = 1: -> (m' = 1)",
        "Skipped 3 deterministic states with unique choice.",
    )
    table = rulepress.read(write(text))
    assert table.states.names == ["on", "x", "m"]
    assert get_best_actions(table) == {(0, -1, 0): {"go"}, (0, -1, 1): {"stop"}, (1, 2, 1): {"go"}}


def test_dtcontrol_config_names_features_categories_and_actions(write):
    config = {
        "x_column_names": ["level", "mode"],
        "x_column_types": {"categorical": [1]},
        "x_category_names": {"mode": ["day", "night", "unused"]},
        "y_category_names": {"1": ["off", "on"]},
    }
    write(json.dumps(config), "tank_config.json")
    path = write("#PERMISSIVE\n#BEGIN 2 2\n0.5,1,2,0.0\n1.5,0,3,1.0\n", "tank.csv")
    table = rulepress.read(path)
    assert table.states.names == ["level", "mode"]
    assert get_best_actions(table) == {(0.5, "night"): {"2|off"}, (1.5, "day"): {"3|on"}}
    write(json.dumps(config | {"y_category_names": {"1": ["off"]}}), "tank_config.json")
    with pytest.raises(
        rulepress.InputError, match=r"tank_config\.json: .* no name for the value 1"
    ):
        rulepress.read(path)


@pytest.mark.parametrize("width", [1, 0.08])
def test_scots_rules_hold_in_every_point_of_a_cell(write, width):
    def format_grid(*vectors):
        return "".join(
            f"#VECTOR:{name}\n#BEGIN:{len(values)}\n{'\n'.join(map(str, values))}\n#END\n"
            for name, values in zip(("ETA", "LOWER_LEFT", "UPPER_RIGHT"), vectors, strict=True)
        )

    actions = np.random.default_rng(0).integers(3, size=(5, 5))
    cells = "".join(f"{x + 5 * y} {actions[x, y]}\n" for x, y in np.ndindex(5, 5))
    grids = format_grid([width] * 2, [0, 0], [4 * width] * 2) + format_grid([1], [0], [2])
    path = write(f"#SCOTS:v0.2\n{grids}#MATRIX:DATA\n#BEGIN:25 3\n{cells}#END\n")
    rules = rulepress.extract(path, effort="low")
    for offset in product((-0.499, 0, 0.499), repeat=2):
        points = (np.array(list(np.ndindex(5, 5))) + offset) * width
        assert rules.predict(points).tolist() == actions.ravel().tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0=go\n1=go\n7=stop\n", "the state '7' is not in"),
        ("(1,true)=go\n(2,true)=go\n(3,true\n", "line 3: '(3,true' is not a choice"),
        ("3 4 4\n0 0 1 1 go\n0 1 2 1 stop\n1 0 1 1\n2 0 2 1\n", "a PRISM model, not a strategy"),
        ("2 2\n0 1 1 go\n1 1 1 stop\n", "so their ids differ"),
        ("3 3\n0 1 1 go\n1 1 1 stop\n", "declares 3 transitions but has 2"),
        ("3 3\n0 1 1\n1 1 1\n2 2 1\n", "no transition in this PRISM model has an action label"),
        (STATES, "PRISM's list of states"),
        ('[{"c": [{"index": 0}], "s": 0}]', "--buildstateval"),
        (format_storm_text("     0    1"), "--buildstateval"),
        (format_storm_json([{"index": 4}]), "--buildchoiceorig"),
        (format_storm_text("0: [x=0]    0 {a}")[:-69], "truncated"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_errors_name_the_cause(write, text, message):
    write(STATES, "model.sta")
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.read(write(text, "model.strategy"))
