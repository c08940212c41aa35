"""JSON Lines, printed Python objects, key:values lines, and header detection."""

import enum
import json
import re
from collections import OrderedDict, defaultdict, namedtuple
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import get_best_actions

import rulepress
from rulepress.io.formats import delimited

Q = np.random.default_rng(0).normal(size=(3, 4, 3)).round(4)
ARRAYS = {state: Q[state] for state in np.ndindex(3, 4)}
LISTS = {state: row.tolist() for state, row in ARRAYS.items()}
EXPECTED = {state: {int(row.argmax())} for state, row in ARRAYS.items()}
State = namedtuple("State", "x y")


def format_lines(format_line):
    return "".join(f"{format_line(x, y, row)}\n" for (x, y), row in LISTS.items())


KEY_VALUES = format_lines(lambda x, y, row: f"{x}_{y}:{row[0]},{row[1]},{row[2]}")
TEXTS = {
    "dict": str(LISTS),
    "assignment": f"Q = {LISTS}\n",
    "dict of arrays": str({state: row.astype("f4") for state, row in ARRAYS.items()}),
    "NumPy scalars": str({tuple(map(np.int64, s)): list(row) for s, row in ARRAYS.items()}),
    "named tuples": str({State(*state): row for state, row in LISTS.items()}),
    "defaultdict": str(defaultdict(lambda: [0] * 3, LISTS)),
    "nested defaultdict": str({s: defaultdict(float, enumerate(row)) for s, row in LISTS.items()}),
    "partial factory": str(defaultdict(partial(np.zeros, 3), ARRAYS)),
    "OrderedDict": str(OrderedDict(LISTS)),
    "items": str(list(LISTS.items())),
    "printed records": format_lines(lambda x, y, row: {"state": (x, y), "q_values": row}),
    "JSON records": format_lines(lambda x, y, row: json.dumps({"state": [x, y], "q_values": row})),
    "nested JSON records": format_lines(
        lambda x, y, row: json.dumps({"state": {"x": x, "y": y}, "q": dict(enumerate(row))})
    ),
    "JSON items": format_lines(lambda x, y, row: json.dumps({str((x, y)): row})),
    "JSON pairs": format_lines(lambda x, y, row: json.dumps([[x, y], row])),
    "JSON, an item a line": "{\n" + format_lines(lambda x, y, row: f'"{x}_{y}": {row},')[:-2] + "}",
    "key:values": KEY_VALUES,
    "key:values, title": "Q-table of run 7\n\n" + KEY_VALUES,
    "key:values, padded title": "Q-table,,\n" + KEY_VALUES.replace("-", "\u2212"),
    "key:values, quoted": re.sub(r"([^,\n]+)", r'"\1"', KEY_VALUES),
    "key:values, header": "state:q_0,q_1,q_2\n" + KEY_VALUES,
    "key:values, decimal commas": KEY_VALUES.replace(",", ";").replace(".", ","),
    "key: list": format_lines(lambda x, y, row: f"{x, y}: {row}"),
    "key: array": format_lines(lambda x, y, row: f"{x},{y}: {np.array(row)}"),
    "colon inside a CSV key": format_lines(lambda x, y, row: f"{x}:{y},{row[0]},{row[1]},{row[2]}"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_every_format_gives_the_same_table(write, name):
    for text in (TEXTS[name], "\ufeff" + TEXTS[name].replace("\n", "\r\n")):
        assert get_best_actions(rulepress.read(write(text, "table.txt"))) == EXPECTED


def test_printed_enum_members_and_infinities(write):
    action = enum.Enum("Action", "UP DOWN")
    text = str({(0, 1): {action.UP: -float("inf"), action.DOWN: -2.5}})
    assert get_best_actions(rulepress.read(write(text))) == {(0, 1): {"DOWN"}}


def test_quoted_cells_may_span_lines(write):
    states = [np.arange(40.0) + index for index in range(150)]
    frame = pd.DataFrame({"up": 0.5, "down": 1.5}, index=list(map(str, states)))
    expected = {tuple(state): {"down"} for state in states}
    assert get_best_actions(rulepress.read(write(frame.to_csv()))) == expected


def test_an_escaped_formula_is_restored(write):
    assert rulepress.read(write("x,action\n0,'-x\n1,'+x\n")).actions == ("-x", "+x")


@pytest.mark.parametrize(
    ("header", "states", "actions"),
    [
        ("stock,15,20,30,45", "012", (15, 20, 30, 45)),
        ("stock,45,30,20,15", "012", (45, 30, 20, 15)),
        ("stock,9.99,14.99,19.99,29.99", "012", (9.99, 14.99, 19.99, 29.99)),
        ("stock,1.5E+01,2E+01,3E+01,4.5E+01", "012", (15, 20, 30, 45)),
        ("speed,-5,-1,1,5", "012", (-5, -1, 1, 5)),
        ("weather,15,20,30,45", ["sun", "rain", "snow"], (15, 20, 30, 45)),
    ],
)
def test_numeric_action_names_are_a_header(write, header, states, actions):
    rows = (
        ",".join(map(str, [state, *row])) for state, row in zip(states, Q[:, :, 0], strict=True)
    )
    text = "\n".join([header, *rows])
    assert tuple(map(float, rulepress.read(write(text)).actions)) == actions
    assert len(rulepress.read(write(text.replace(",", ";").replace(".", ",")))) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,0.3,0.1,0.9\n1,0.2,0.5,0.1\n2,0.7,0.1,0.3\n", "line 1 could be the header"),
        ("15,20,45\n0.2,0.5,0.1\n0.7,0.1,0.3\n", "line 1 could be the header"),
        ("0:1,2,3\n1:3,2,1\n", "the colon could end the state or be part of it"),
        (KEY_VALUES + "9_9:0.5,1.5\n", "line 13 has 3 cells"),
        (
            "x,action\n0,up\n1,#DIV/0!\n",
            "line 3, column 'action': '#DIV/0!' is a spreadsheet error",
        ),
        ("{(0, 0): __import__('os').getcwd()}", "runs no code"),
        (str({(0, 0): np.arange(2000.0)}), "abbreviated to '...'"),
        ("{(0, 0): [1, 2], (0, 0): [2, 1]}", "occurs twice"),
        (TEXTS["dict"][:-30], "truncated or invalid"),
        (TEXTS["JSON records"][:-9], "line 12, column"),
        ('{"version":1.0,"type":"state->regressor","regressors":{}}', "UPPAAL Stratego"),
        ("Initial state:\n( P.idle ) x=0\nStrategy to win:\n", "UPPAAL TIGA"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0", ".xls"),
        ("x,action\n0,up\n".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_errors_name_the_cause(write, text, message):
    with pytest.raises(rulepress.InputError, match=re.escape(message)):
        rulepress.read(write(text))


@pytest.mark.parametrize(
    "states", [["1.1", "1.10", "1.2"], ["011", "11", "1"], ["10.0", "20.0", "40.0"]]
)
def test_both_csv_parsers_give_the_same_features(write, monkeypatch, states):
    path = write("x,action\n" + "".join(f"{x},{a}\n" for x, a in zip(states, "abc", strict=True)))
    expected = rulepress.read(path)
    monkeypatch.setattr(delimited, "MIN_DUCKDB_BYTES", 0)
    table = rulepress.read(path)
    assert (len(table), table.features) == (3, expected.features)
