import csv

import numpy as np
import pandas as pd
import pytest

import rulepress

RULES = """rulepress 1
feature count: int
feature speed: float
if count > 1500 then stop
if speed > 1.25 then slow
else go
"""
STATES = pd.DataFrame({"count": [2500, 1200, 7], "speed": [0.5, 1.5, -2.5]})


def get_actions(result):
    assert result.code == 0, result.err
    return [row[-1] for row in csv.reader(result.out.splitlines())][-3:]


def test_predict_adds_a_column(cli, taxi_rules, write):
    states = write("Title\nnote;ROW;col;passenger;destination\n=1+1;0;0;taxi;R\n\n007;4,0;3;B;G\n")
    result = cli("predict", taxi_rules, states)
    assert list(csv.reader(result.out.splitlines())) == [
        ["note", "ROW", "col", "passenger", "destination", "action"],
        ["'=1+1", "0", "0", "taxi", "R", "dropoff"],
        ["007", "4,0", "3", "B", "G", "pickup"],
    ]


def test_predict_keeps_an_action_column_that_was_there(cli, write):
    rules = write("rulepress 1\nfeature x: int\nif x > 0 then {a, b}\nelse {a}", "r.rules")
    result = cli("predict", rules, write("x,action\n1,c\n"))
    assert result.out == 'x,input_action,action\n1,c,"{a, b}"\n'


def test_predict_does_not_take_an_index_for_a_feature(cli, write):
    rules = write("rulepress 1\nfeature x0, x1: int\nif x0 <= 1 then a\nelse b", "r.rules")
    assert cli("predict", rules, write(",0,1\n0,3,0\n")).out.endswith("0,3,0,b\n")
    assert cli("predict", rules, write(",other,x1\n0,3,0\n")).code == 2


@pytest.mark.parametrize("cell", ["+A1", "-A1*2", "@A1"])
def test_predict_escapes_formulas_but_not_numbers(cli, write, cell):
    result = cli("predict", write(RULES, "r.rules"), write(f"count,speed,{cell}\n1,-1.5,{cell}\n"))
    assert result.out == f"count,speed,'{cell},action\n1,-1.5,'{cell},go\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffcount;speed\r\n2500;0,5\r\n1200;1,5\r\n7;-2,5\r\n;\r\n",
        "sep=;\ncount;speed\n2.500;0,5\n1.200;1,5\n7;-2,5\n",
        'count,speed\n"2,500",0.5\n"1,200",1.5\n7,-2.5\n',
        "Count \tSPEED\n2 500\t0,5\n1 200\t1,5\n7\t\u22122,5\n",
        "count,speed\r2500,0.5\r1200,1.5\r7,-2.5\r",
    ],
)
def test_predict_reads_other_locales(cli, write, text):
    assert get_actions(cli("predict", write(RULES, "r.rules"), write(text))) == [
        "stop",
        "slow",
        "go",
    ]


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("s.xlsx", lambda path: STATES.to_excel(path, index=False)),
        ("s.jsonl", lambda path: STATES.to_json(path, orient="records", lines=True)),
        ("s.npy", lambda path: np.save(path, STATES.to_numpy())),
    ],
)
def test_predict_reads_other_formats(cli, write, tmp_path, name, save):
    save(tmp_path / name)
    rules = write(RULES, "r.rules")
    assert get_actions(cli("predict", rules, tmp_path / name)) == ["stop", "slow", "go"]
    assert rulepress.predict(rules, tmp_path / name).tolist() == ["stop", "slow", "go"]
